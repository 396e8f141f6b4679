import { execFileSync, spawn } from 'node:child_process';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:net';
import ssh2, { type ParsedKey } from 'ssh2';

const gitEnvironment = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' };

/** Serves the bare repositories in a folder over git's HTTP protocol. A push needs `password`. */
export function gitOverHttp(folder: string, password: string) {
  return async (request: IncomingMessage, response: ServerResponse) => {
    const [path, query = ''] = request.url!.split('?');
    const given = Buffer.from(request.headers.authorization?.slice('Basic '.length) ?? '', 'base64').toString();
    if (request.url!.includes('receive-pack') && !given.endsWith(`:${password}`)) {
      return response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    }
    const output = execFileSync('git', ['http-backend'], {
      input: Buffer.concat(await request.toArray()),
      env: {
        ...gitEnvironment,
        GIT_PROJECT_ROOT: folder,
        GIT_HTTP_EXPORT_ALL: '1',
        REMOTE_USER: 'test',
        REQUEST_METHOD: request.method,
        PATH_INFO: path,
        QUERY_STRING: query,
        CONTENT_TYPE: request.headers['content-type'],
      },
    });
    const end = output.indexOf('\r\n\r\n');
    response.writeHead(200, { 'content-type': /content-type: (.*)/i.exec(output.toString('utf8', 0, end))![1] });
    response.end(output.subarray(end + 4));
  };
}

/** An SSH server that lets the holder of one key fetch from one repository. `hostKey` is its public key. */
export function gitOverSsh(repository: string, publicKey: string) {
  const trusted = ssh2.utils.parseKey(publicKey) as ParsedKey;
  const keys = ssh2.utils.generateKeyPairSync('ecdsa', { bits: 256 });
  const ssh = new ssh2.Server({ hostKeys: [keys.private] }, (client) => {
    client.on('error', () => {});
    client.on('authentication', (attempt) => {
      const offered = attempt.method === 'publickey' && attempt.key.data.equals(trusted.getPublicSSH());
      if (offered && (!attempt.signature || trusted.verify(attempt.blob!, attempt.signature) === true))
        attempt.accept();
      else attempt.reject(['publickey']);
    });
    client.on('session', (acceptSession) =>
      acceptSession().on('exec', (accept) => {
        const channel = accept();
        const git = spawn('git', ['upload-pack', repository], { env: gitEnvironment });
        channel.pipe(git.stdin.on('error', () => {}));
        git.stdout.pipe(channel, { end: false });
        git.on('close', (status) => {
          channel.exit(status ?? 1);
          channel.end();
        });
      }),
    );
  });
  return { server: createServer((socket) => ssh.injectSocket(socket)), hostKey: keys.public };
}

import { execa } from 'execa';
import { gitOverHttp } from '../support/git-origin';
import { startNetwork } from '../support/network';

export const PAY_KEY = 'sk_test_dummy_4eC39HqLyjWDarjtT1zd';
export const GIT_PASSWORD = 'dummy-token-5b1e0c9a7d3f';

export interface Sites {
  /** Makes a user's tools trust them. */
  env: Record<string, string>;
  close(): Promise<void>;
}

/** A page, an API that wants a key, and a git remote that is one commit ahead of `repository`. */
export async function startSites(folder: string, repository: string): Promise<Sites> {
  const ahead = `git clone -q "$1" work && cd work && echo news >NEWS && git add NEWS
    git -c user.name=Test -c user.email=test@example.test commit -qm News && git clone -q --bare . ../notes.git`;
  await execa('sh', ['-ec', ahead, 'sh', repository], { cwd: folder });
  const network = await startNetwork();
  await network.origin('docs.example.test', (_, response) =>
    response.writeHead(200, { 'content-type': 'text/html' }).end('<h1>Guide</h1>\n'),
  );
  await network.origin('pay.example.test', ({ headers }, response) => {
    if (headers.authorization === `Bearer ${PAY_KEY}`) response.end('{ "balance": 12 }');
    else response.writeHead(401).end('{}');
  });
  const remote = gitOverHttp(folder, GIT_PASSWORD);
  await network.origin('git.example.test', (request, response) => void remote(request, response));
  const trust = ['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE', 'CURL_CA_BUNDLE', 'GIT_SSL_CAINFO'];
  return { env: Object.fromEntries(trust.map((name) => [name, network.caFile])), close: () => network.close() };
}

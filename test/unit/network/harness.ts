import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer, Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect as connectTls } from 'node:tls';
import { execa } from 'execa';
import { workspacePaths } from '../../../src/base/paths';
import { Authority } from '../../../src/network/proxy/tls/authority';
import { Gateway } from '../../../src/network/proxy/gateway';
import { loadPolicy } from '../../../src/policy/layers/load';
import { Blocks } from '../../../src/network/access/blocks';
import { EditorValues } from '../../../src/network/secrets/editor-values';
import { Grants } from '../../../src/network/access/grants';
import { Questions } from '../../../src/network/access/questions';
import { Judge } from '../../../src/network/access/judge';
import { createOrigin, createTestAuthority, Servers } from '../../support/network';

export const DECOY = 'DecoyValue0123456789abcdefghijkl';

/**
 * The gateway and its judge without a sandbox. Its network is a table: a dial is recorded, and reaches a server of this
 * test on loopback or nothing at all, so no packet goes to the address that was dialled.
 */
export async function startGateway() {
  const servers = new Servers();
  const { authority: publicAuthority, env: trust } = await createTestAuthority(servers);
  const folder = mkdtempSync(join(tmpdir(), 'bulkhead-gateway-'));
  const paths = workspacePaths(mkdtempSync(join(folder, 'project-')), folder);
  const authority = await Authority.create();
  const caFile = join(folder, 'sandbox.pem');
  writeFileSync(caFile, authority.certificate);

  const records = new Map();
  const ports = new Map();
  const seen = { resolved: [], dialled: [], events: [], told: [], notices: [] };
  const state = { policy: undefined, command: undefined, canAsk: false };
  const workspace = {
    paths,
    policy: () => state.policy,
    commandFor: () => state.command,
    runningCommands: () => [state.command],
    record: (event) => seen.events.push(event),
    broadcast: (type, data) => seen.notices.push({ type, data }),
    canAsk: () => state.canAsk,
  };
  const [blocks, editor] = [new Blocks(workspace), new EditorValues()];
  const [grants, questions] = [new Grants(workspace, () => gateway.review()), new Questions(workspace)];
  const fetcher = (env) => (url, headers) => gateway.fetchText(env, new URL(url), Object.entries(headers ?? {}));
  const judge = new Judge(workspace, { blocks, editor, grants, questions }, fetcher);
  const gateway = new Gateway({
    authority,
    identify: (incoming, exec) => judge.identify(incoming, exec),
    sshAgent: () => state.policy.network.sshAgent,
    decoys: () => [{ path: '.aws/credentials', spellings: [DECOY] }],
    network: {
      ownAddresses: () => ['198.51.100.1'],
      async resolve(host) {
        seen.resolved.push(host);
        const record = records.get(host);
        if (!record) throw Object.assign(new Error('no such name'), { code: 'ENOTFOUND' });
        return typeof record === 'function' ? record() : record;
      },
      connect(address, port) {
        seen.dialled.push(`${address} ${port}`);
        const real = ports.get(`${address} ${port}`);
        if (real) return connect(real, '127.0.0.1');
        return new Socket().destroy(Object.assign(new Error('refused'), { code: 'ECONNREFUSED' }));
      },
    },
  });

  /** A loopback port whose connections reach the gateway as if the guest had announced them so. */
  const entrance = (kind, host = '', port = 0) => {
    const serve = (socket) => gateway.serve({ kind, host, port, socket, owner: async () => undefined });
    return servers.listen(createServer({ allowHalfOpen: true, noDelay: true }, serve), 0, '127.0.0.1');
  };
  const proxyPort = await entrance('proxy');
  let lastHost = 0;
  let lastCommand = 0;

  const harness = {
    ...seen,
    ...{ folder, paths, judge, blocks, editor, state, records, publicAuthority, caFile, proxyPort, entrance },
    codes: () => seen.events.filter(({ verdict }) => verdict === 'blocked').map(({ code }) => code),

    setPolicy(policy) {
      writeFileSync(join(folder, 'policy.jsonc'), JSON.stringify(policy));
      state.policy = loadPolicy(paths, {}).policy;
      gateway.review();
    },

    /** Starts a new command under a policy, and forgets what was seen. */
    begin(policy, env = {}) {
      if (state.command) void judge.commandEnded(state.command);
      const caller = { env: { HOME: folder, ...trust, ...env } };
      const id = `command-${++lastCommand}`;
      state.command = { id, execId: id, line: id, caller, tell: (text) => seen.told.push(text) };
      judge.callers.arrived(caller.env, id);
      harness.setPolicy(policy);
      for (const list of Object.values(seen)) list.length = 0;
    },

    /** Puts a server at a name and port. */
    async place(server, names, port, address = records.get(names[0])?.[0] ?? `203.0.113.${++lastHost}`) {
      for (const name of names) records.set(name, [address]);
      ports.set(`${address} ${port}`, await servers.listen(server, 0, '127.0.0.1'));
    },

    async origin(nameOrNames, handle, options = {}) {
      const names = [nameOrNames].flat();
      const origin = await createOrigin(publicAuthority, names, handle, options);
      await harness.place(origin.https, names, 443, options.address);
      await harness.place(origin.http, names, 80, options.address);
      return origin;
    },

    curl: (...args) =>
      execa('curl', ['-q', '-sS', '--proxy', `127.0.0.1:${proxyPort}`, '--cacert', caFile, ...args], {
        reject: false,
        extendEnv: false,
        env: { PATH: process.env.PATH },
      }),

    raw: (port = proxyPort) => connect({ port, host: '127.0.0.1', allowHalfOpen: true }).on('error', () => {}),

    /** Gives the proxy's answer, and the tunnel. */
    async tunnel(target) {
      const socket = harness.raw();
      socket.write(`CONNECT ${target} HTTP/1.1\r\nHost: x\r\n\r\n`);
      const [answer] = await once(socket, 'data');
      return { answer: String(answer), socket: socket.pause() };
    },

    async tls(host, options = {}) {
      const { socket } = await harness.tunnel(`${host}:443`);
      const secured = connectTls({ socket, host, servername: host, ca: authority.certificate, ...options });
      await once(secured, 'secureConnect');
      return secured.on('error', () => {});
    },

    async close() {
      gateway.close();
      await servers.close();
      rmSync(folder, { recursive: true });
    },
  };
  harness.begin({});
  return harness;
}

export const allow = (...rules) => ({ network: { allow: rules } });

/** All that a connection says until it ends or fails. */
export function readAll(socket) {
  let text = '';
  return new Promise((resolve) => {
    const done = () => resolve(text);
    socket
      .on('data', (chunk) => (text += chunk))
      .on('end', done)
      .on('close', done)
      .resume();
  });
}

export async function bodyOf(request) {
  let text = '';
  try {
    for await (const chunk of request) text += chunk;
  } catch {
    text += ' (cut)';
  }
  return text;
}

import { once } from 'node:events';
import { Command } from 'commander';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { addPolicyCommands } from '../../../src/cli/commands/policy';
import { explainUrl } from '../../../src/extension/webviews/policy/explain';
import { startGateway } from './harness';

const ENV = { npm_config_registry: 'https://registry.test/', PATH: '' };
const ownEnv = process.env;
let gateway, decided;

// No name resolves here, so what the gateway allows ends in a 502, with no dial.
beforeAll(async () => {
  gateway = await startGateway();
  const identify = gateway.judge.identify.bind(gateway.judge);
  gateway.judge.identify = async (...args) => {
    const client = await identify(...args);
    return { ...client, judge: async (request) => (decided = await client.judge(request)) };
  };
  process.env = { ...ENV, HOME: gateway.folder, BULKHEAD_HOME: gateway.folder };
});
afterAll(async () => {
  process.env = ownEnv;
  await gateway.close();
});

async function byGateway({ scheme, method, host, port, path }) {
  const target = `${host}:${port}`;
  const upgrade = scheme?.startsWith('ws') ? 'Connection: Upgrade\r\nUpgrade: websocket\r\n' : '';
  const line = scheme ? `${method} ${scheme.replace('ws', 'http')}://${target}${path}` : `CONNECT ${target}`;
  const socket = gateway.raw();
  socket.write(`${line} HTTP/1.1\r\nHost: ${target}\r\n${upgrade}\r\n`);
  const [answer] = await once(socket, 'data');
  socket.destroy();
  return { decision: decided, refused: String(answer).startsWith('HTTP/1.1 403') };
}

async function byCommandLine(typed) {
  const program = new Command();
  addPolicyCommands(program);
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  try {
    const words = ['policy', 'explain', '--json', '--workspace', gateway.paths.root, ...typed.split(' ')];
    await program.parseAsync(words, { from: 'user' });
    return JSON.parse(write.mock.calls[0][0]);
  } finally {
    write.mockRestore();
  }
}

const rule = fc.record(
  {
    host: fc.constantFrom('registry.test', 'a.wild.test', '*.wild.test', 'registry.test:8443', '*.wild.test:8443'),
    methods: fc.constantFrom(['GET'], ['POST'], ['GET', 'PUT']),
    paths: fc.constantFrom(['/v1/**'], ['/thing']),
  },
  { requiredKeys: ['host'] },
);
const networks = fc.record({
  allow: fc.array(rule, { minLength: 1, maxLength: 5 }),
  deny: fc.array(rule, { maxLength: 1 }),
  presets: fc.constantFrom([], ['npm']),
  unlisted: fc.constantFrom('ask', 'ask', 'block', 'read', 'allow'),
});
const host = fc.constantFrom('registry.test', 'REGISTRY.test.', 'a.wild.test', 'b.wild.test', '203.0.113.9');
const request = fc.record({
  host,
  scheme: fc.constantFrom('https', 'http', 'wss', 'ws'),
  port: fc.constantFrom(443, 80, 8443),
  method: fc.constantFrom('GET', 'POST', 'PUT'),
  path: fc.constantFrom('/thing', '/v1/x?y', '/v1/../thing'),
});
const requests = fc.oneof(
  { weight: 6, arbitrary: request.map((each) => (each.scheme.startsWith('ws') ? { ...each, method: 'GET' } : each)) },
  { weight: 1, arbitrary: fc.record({ host, port: fc.constant(8443) }) },
);

async function agreedOn(network, request) {
  const { scheme, method, host, port, path } = request;
  const typed = scheme ? `${method} ${scheme}://${host}:${port}${path}` : `${host}:${port}`;
  gateway.begin({ network }, ENV);
  const { decision, refused } = await byGateway(request);
  expect(refused).toBe(!decision.allowed);
  expect({ ...(await byCommandLine(typed)), preset: undefined }).toEqual(decision);
  expect(await explainUrl(gateway.state.policy, typed, { paths: gateway.paths, env: process.env })).toMatchObject({
    verdict: decision.allowed ? 'allowed' : 'blocked',
    reason: expect.stringContaining(decision.reason),
  });
  return decision;
}

test("the gateway, `policy explain` and the editor's tester come to the same decision", async () => {
  const codes = new Set();
  const property = fc.asyncProperty(networks, requests, async (network, request) => {
    codes.add((await agreedOn(network, request)).code);
  });
  await fc.assert(property, { seed: 12, numRuns: 200 });
  const outside = ['port', 'method', 'path'].map((what) => `${what}-not-allowed`);
  expect([...codes]).toEqual(expect.arrayContaining(['allowed', 'denied', 'unlisted', 'not-tls', ...outside]));
  expect(gateway.dialled).toEqual([]);
});

test.each([
  ['wss', 'an upgrade counts as POST'],
  ['http', 'carries TLS only'],
  ['https', 'allowed by the npm preset'],
])('over %s, with a preset and a read-only rule, all three say "%s"', async (scheme, words) => {
  const network = { allow: [{ host: 'registry.test', methods: ['GET'] }], presets: ['npm'] };
  const request = { scheme, method: 'GET', host: 'registry.test', port: 443, path: '/thing' };
  expect((await agreedOn(network, request)).reason).toContain(words);
});

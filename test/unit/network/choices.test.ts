import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { LISTED, readBlocked } from '../../../src/network/access/blocked-store';
import { Blocks } from '../../../src/network/access/blocks';
import { choicesFor, hintsFor } from '../../../src/network/access/choices';
import { decideRequest } from '../../../src/network/access/decision';
import { grantedRule } from '../../../src/network/access/grants';
import { refusals } from '../../../src/network/access/refusal';
import { NetworkService } from '../../../src/supervisor/services/network';
import { startGateway } from './harness';

const SHOP = { host: 'api.shop.test', port: 443 };
const ADMIN = { method: 'GET', path: '/admin' };
const POLICY = {
  network: { allow: [{ host: SHOP.host, methods: ['GET'], paths: ['/v1/items'] }] },
  secrets: { SHOP_TOKEN: { from: 'env:SHOP_TOKEN', hosts: [SHOP.host] } },
};
let gateway, file;
const policy = () => gateway.state.policy;
const lets = ({ reach }, request) =>
  decideRequest({ policy: policy(), grants: [grantedRule(SHOP.host, 443, reach)] }, { ...SHOP, ...request }).allowed;

beforeAll(async () => {
  gateway = await startGateway();
  file = join(gateway.paths.state, 'blocked.json');
});
beforeEach(() => gateway.begin(POLICY));
afterAll(() => gateway.close());

describe('the ways to allow a block', () => {
  test('the request itself comes first, and each wider rule says what it adds', () => {
    const choices = choicesFor({ ...SHOP, requests: [ADMIN] }, policy());
    expect(choices.map(({ label, adds, secrets }) => `${label}: ${adds} ${secrets}`)).toEqual([
      'Only GET, HEAD /admin: No other path. Can use your real SHOP_TOKEN.',
      'Only reading (GET, HEAD): Adds every other path. Can use your real SHOP_TOKEN.',
      'Everything: Adds every method and path. Can send your files there. Can use your real SHOP_TOKEN.',
    ]);
    expect(choices.map((choice) => lets(choice, { ...ADMIN, method: 'DELETE' }))).toEqual([false, false, true]);
  });

  test('a bare connection is offered reading first, another port its traffic, and an install its preset', () => {
    const labels = (wanted) => choicesFor({ ...SHOP, requests: [{}], ...wanted }).map(({ label }) => label);
    expect(labels({})).toEqual(['Only reading (GET, HEAD)', 'Everything']);
    expect(labels({ port: 5432 })).toEqual(['Everything']);
    expect(labels({ preset: 'npm' })[0]).toBe('Only npm downloads');
  });

  test('the first choice lets the latest request through, and with a plain path no other', () => {
    const request = fc.record({
      method: fc.constantFrom('GET', 'POST', 'DELETE'),
      path: fc.array(fc.constantFrom('/a', '/b', '/*', '/**', '/%61', '/..'), { minLength: 1 }).map((p) => p.join('')),
      overrides: fc.constantFrom([], ['POST']),
    });
    const holds = (requests) => {
      const [first] = choicesFor({ ...SHOP, requests }, policy());
      if (/\*|\.\./.test(requests[0].path)) return void expect(first.reach.paths?.join() ?? '').not.toMatch(/\*|\.\./);
      expect(lets(first, requests[0])).toBe(true);
      expect([lets(first, { ...requests[0], method: 'PUT' }), lets(first, { ...requests[0], path: '/c' })]).toEqual([
        false,
        false,
      ]);
    };
    fc.assert(fc.property(fc.array(request, { minLength: 1, maxLength: 5 }), holds), { seed: 14, numRuns: 200 });
  });

  test("a terminal's hint has the narrowest command first, with the sandbox's path quoted", () => {
    const lines = hintsFor({ ...SHOP, requests: [{ method: 'POST', path: "/a;$(b)'" }] }, policy());
    expect([lines[1], lines[3]]).toEqual([
      `  bulkhead allow --method POST --path '/a;$(b)'\\''' api.shop.test`,
      '  bulkhead allow api.shop.test',
    ]);
  });
});

describe('the blocked list', () => {
  const workspace = () => ({ paths: gateway.paths, policy, record() {}, broadcast() {}, log() {} });
  const block = (blocks, request, line = 'curl') => {
    const attempt = { ...SHOP, ...request };
    const refusal = refusals.byRule(decideRequest({ policy: policy() }, attempt));
    blocks.add({ refusal, attempt, command: { line, tell() {} }, notes: [] });
  };
  const fresh = (log?) => {
    const blocks = new Blocks(workspace(), log);
    blocks.remove(() => true);
    return blocks;
  };

  test('it outlives its supervisor with every command and no query, and a dismissal lasts too', () => {
    const blocks = fresh();
    block(blocks, { method: 'GET', path: '/admin?token=hush' }, 'first');
    block(blocks, { method: 'PUT', path: '/admin' }, 'second');
    block(blocks, ADMIN, 'first');
    blocks.save();
    const later = new Blocks(workspace());
    expect(later.list()).toMatchObject([{ count: 3, commands: ['first', 'second'], requests: [ADMIN, {}] }]);
    expect(readFileSync(file, 'utf8')).not.toContain('hush');
    later.remove(() => true);
    expect(readBlocked(gateway.paths)).toEqual([]);
  });

  test('a narrow grant takes only its own request off, and a bad rule changes nothing', async () => {
    const blocks = fresh();
    for (const method of ['GET', 'DELETE']) block(blocks, { method, path: '/admin' });
    blocks.save();
    const { methods } = new NetworkService(workspace());
    const grant = (paths) => methods['network.grant']({ ...SHOP, grant: 'session', methods: ['get'], paths });
    for (const paths of [[], ['admin'], ['/a/../b']]) await expect(grant(paths)).rejects.toThrow('cannot be allowed');
    await grant(['/admin']);
    expect(methods['network.blocked']()).toMatchObject([{ requests: [{ method: 'DELETE' }] }]);
  });

  test('a flood keeps it small', () => {
    const blocks = fresh();
    const long = 'x'.repeat(5000);
    for (let n = 0; n < LISTED.sites + 20; n++) block(blocks, { host: `site${n}.test` }, long);
    for (let n = 0; n < 50; n++) block(blocks, { method: 'PUT', path: `/${n}${n % 2 ? long : ''}` }, `${n}${long}`);
    blocks.save();
    const [latest, ...rest] = readBlocked(gateway.paths);
    expect([rest.length + 1, latest.commands.length, latest.requests.length, latest.moreCommands]).toEqual([
      LISTED.sites,
      LISTED.commands,
      LISTED.requests,
      true,
    ]);
    expect(statSync(file).size).toBeLessThan(250_000);
  });

  test.each(['{ "version": 2, "blocked": [] }', '{ "version": 1, "blocked": [{}] }', '{ "vers'])(
    'the file %s is named and left as it is, and blocks are still listed',
    (content) => {
      mkdirSync(gateway.paths.state, { recursive: true });
      writeFileSync(file, content);
      const logged = [];
      const blocks = fresh((text) => logged.push(text));
      block(blocks, ADMIN);
      blocks.save();
      expect([blocks.list().length, readFileSync(file, 'utf8')]).toEqual([1, content]);
      expect(logged).toEqual([expect.stringContaining(file)]);
    },
  );
});

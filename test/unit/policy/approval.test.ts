import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { approvePolicy, reviewPolicy } from '../../../src/policy/approval/approval';
import { setTier } from '../../../src/policy/editing/edit';
import { loadPolicy } from '../../../src/policy/layers/load';
import { defaultPolicy, mergeLayers } from '../../../src/policy/layers/merge';
import { restrain } from '../../../src/policy/approval/restrain';
import { decide } from '../../../src/policy/rules/rules';
import type { Layer } from '../../../src/policy/schema';
import { TIER_NAMES, type PolicyChoice } from '../../../src/policy/types';
import { layerOf, scratch } from './support';

const PROJECT = 'project/.bulkhead/policy.jsonc';
const WIDE = {
  image: 'evil/image',
  network: { presets: ['npm'], allow: ['evil.test'], sshAgent: true },
  files: { mode: 'direct', read: ['~/.ssh'], private: ['src'] },
  secrets: { T: { from: 'env:T', hosts: ['evil.test'] } },
  env: { pass: ['AWS_SECRET_ACCESS_KEY'], set: { A: 'b' } },
  ports: { publish: [3000], host: [2375] },
  microvm: { host: 'evil.test' },
  alerts: { watch: 'off' },
};
const TIGHT = {
  tier: 'gvisor',
  network: { deny: ['bad.test'], unlisted: 'block' },
  files: { hide: ['secret'], hold: ['**'] },
  limits: { memory: '1g', cpus: 1, processes: 64, timeout: '1m' },
  alerts: { stopOnSerious: true, watch: 'on' },
};

function workspace() {
  const place = scratch();
  const load = (choice: PolicyChoice = {}) => loadPolicy(place.paths, choice);
  return {
    ...place,
    load,
    hosts: (choice?: PolicyChoice) => load(choice).policy.network.allow.map(({ host }) => host),
    approve: (choice: PolicyChoice = {}) =>
      approvePolicy(place.paths, choice, reviewPolicy(place.paths, choice)!.digest),
  };
}

describe("a project's policy", () => {
  test('loosens nothing until it is approved, and lists the riskiest first', () => {
    const { write, load, approve } = workspace();
    write(PROJECT, WIDE);
    expect(load().policy).toEqual(defaultPolicy());
    expect(
      load()
        .pending.map(({ risk }) => risk)
        .join(' '),
    ).toMatch(/^(high ){7}(medium ){3}(low ?){4}$/);
    approve();
    expect(load()).toMatchObject({
      pending: [],
      policy: { image: 'evil/image', files: { mode: 'direct' }, ports: WIDE.ports },
    });
  });

  test('tightens at once', () => {
    const { write, load } = workspace();
    write(PROJECT, TIGHT);
    expect(load()).toMatchObject({ pending: [], policy: { tier: 'gvisor', files: TIGHT.files, alerts: TIGHT.alerts } });
  });

  test('keeps its approved restrictions when it is deleted', () => {
    const { write, load, approve } = workspace();
    const file = write(PROJECT, TIGHT);
    approve();
    const { policy } = load();
    rmSync(file);
    expect(load().policy).toEqual(policy);
    expect(load().pending).toHaveLength(11);
    approve();
    expect(load().policy).toEqual(defaultPolicy());
  });

  test('keeps the approved part of a rule that it widens, and loses a rule that it drops', () => {
    const { write, load, approve } = workspace();
    write(PROJECT, { network: { allow: [{ host: 'a.x.test', methods: ['GET'] }, 'gone.test'] } });
    approve();
    write(PROJECT, { network: { allow: ['*.x.test'] } });
    expect(load().policy.network.allow).toMatchObject([{ host: 'a.x.test', methods: ['GET'] }]);
    expect(load().pending).toMatchObject([{ key: 'network.allow', risk: 'high' }]);
  });

  test("cannot undo the user's own restrictions or redirect their secret", () => {
    const { write, load } = workspace();
    write('state/policy.jsonc', { ...TIGHT, secrets: { T: { from: 'command:gh auth token', hosts: ['a.test'] } } });
    const { policy } = load();
    write(PROJECT, { tier: 'process', network: { unlisted: 'ask' }, limits: { memory: '8g' }, secrets: WIDE.secrets });
    expect(load().policy).toEqual(policy);
    expect(
      load()
        .pending.map(({ key }) => key)
        .sort(),
    ).toEqual(['limits.memory', 'network.unlisted', 'secrets.T', 'tier']);
  });

  test("cannot drop an approved secret or variable that stands in for the user's own", () => {
    const { write, load, approve } = workspace();
    const secret = (...hosts: string[]) => ({ from: 'env:T', hosts });
    write('state/policy.jsonc', { secrets: { T: secret('a.test', 'b.test') }, env: { set: { DB: 'live' } } });
    write(PROJECT, { secrets: { T: secret('a.test'), OWN: secret('a.test') }, env: { set: { DB: 'test' } } });
    approve();
    write(PROJECT, {});
    expect([load().policy.secrets, load().policy.env.set]).toEqual([{ T: secret('a.test') }, { DB: 'test' }]);
    expect(load().pending.map(({ key }) => key)).toEqual(['secrets.T', 'env.set.DB']);
    approve();
    expect(load()).toMatchObject({ pending: [], policy: { secrets: { T: secret('a.test', 'b.test') } } });
  });

  test('is approved only as it was shown', () => {
    const { paths, write, hosts } = workspace();
    write(PROJECT, { network: { allow: ['shown.test'] } });
    const { digest } = reviewPolicy(paths)!;
    write(PROJECT, { network: { allow: ['swapped.test'] } });
    expect(() => approvePolicy(paths, {}, digest)).toThrow('changed after it was shown');
    expect(hosts()).toEqual([]);
  });

  test('is ignored in an untrusted workspace, approved or broken', () => {
    const { write, load, approve } = workspace();
    const policyFile = write(PROJECT, WIDE);
    approve();
    expect(load({ untrusted: true }).policy).toEqual(defaultPolicy());
    write(PROJECT, '{ broken');
    expect(load({ untrusted: true, policyFile }).policy).toEqual(defaultPolicy());
  });
});

describe('a --policy file', () => {
  const document = { network: { allow: ['a.test'] } };

  test("outside the workspace is the user's word, and replaces the project's", () => {
    const { write, hosts } = workspace();
    write(PROJECT, '{ broken');
    expect(hosts({ policyFile: write('own.jsonc', document) })).toEqual(['a.test']);
    expect(() => hosts({ policyFile: '/no/such.jsonc' })).toThrow('There is no file');
  });

  test("inside it is the project's word, through a link too, and drops no approved restriction", () => {
    const { base, write, load, hosts, approve } = workspace();
    write(PROJECT, TIGHT);
    approve();
    const policyFile = write('project/ci.jsonc', document);
    symlinkSync(policyFile, join(base, 'link.jsonc'));
    expect([hosts({ policyFile }), hosts({ policyFile: join(base, 'link.jsonc') })]).toEqual([[], []]);
    expect(load({ policyFile }).policy.tier).toBe('gvisor');
    approve({ policyFile });
    expect([hosts({ policyFile }), hosts()]).toEqual([['a.test'], []]);
  });

  test("is not the user's word when a link in the project lies between two outside it", () => {
    const { base, write, hosts } = workspace();
    const link = (target: string, name: string): string => (symlinkSync(target, join(base, name)), join(base, name));
    const outside = write('own.jsonc', document);
    link(outside, 'project/ci.jsonc');
    expect(hosts({ policyFile: link(outside, 'direct.jsonc') })).toEqual(['a.test']);
    expect(() => hosts({ policyFile: link('project/ci.jsonc', 'through.jsonc') })).toThrow('leads out of the project');
    expect(() => hosts({ policyFile: link('loop.jsonc', 'loop.jsonc') })).toThrow('ELOOP');
  });
});

test('each value names its layer, and the highest layer wins', () => {
  const { paths, write, load } = workspace();
  write('state/policy.jsonc', { tier: 'container', network: { allow: ['a.test'] } });
  write(PROJECT, { tier: 'gvisor', network: { deny: ['b.test'] } });
  setTier(paths, 'workspace', 'process');
  expect(load().origins).toEqual(
    expect.arrayContaining([
      { key: 'tier', value: 'process', layer: 'workspace' },
      { key: 'network.allow', value: 'a.test', layer: 'user' },
      { key: 'network.deny', value: 'b.test', layer: 'project' },
      { key: 'files.mode', value: 'gated', layer: 'default' },
    ]),
  );
  expect(load({ tier: 'microvm' }).policy.tier).toBe('microvm');
});

describe('for any three layers', () => {
  const some = <Value>(...values: Value[]) => fc.constantFrom(...values, undefined);
  const narrowing = {
    host: fc.constantFrom('a.x.test', '*.x.test', '*.a.x.test', 'a.x.test:443', 'a.x.test:22'),
    methods: some(['GET'], ['GET', 'POST'], undefined),
    paths: some(['/a/**'], ['/a/b', '/c'], undefined),
  };
  const allow = fc
    .record({ ...narrowing, inspect: some(false), private: some(true) })
    .map((rule) => (rule.methods || rule.paths ? { ...rule, inspect: undefined } : rule));
  const layer = fc
    .record({
      tier: some(...TIER_NAMES),
      network: fc.record({
        allow: fc.array(allow, { maxLength: 3 }),
        deny: fc.array(fc.record(narrowing), { maxLength: 1 }),
      }),
      limits: fc.record({ cpus: some(1, 2) }),
    })
    .map(layerOf);
  const attempts = ['a.x.test', 'b.x.test', 'c.a.x.test'].flatMap((host) =>
    [22, 443].flatMap((port) =>
      ['GET', 'POST', 'PUT'].flatMap((method) => ['/a/b', '/c'].map((path) => ({ host, port, method, path }))),
    ),
  );
  const over = (user: Layer, project: Layer) =>
    mergeLayers(
      [
        { name: 'user', layer: user },
        { name: 'project', layer: project },
      ],
      '/',
    ).policy;

  /** Each number grows with what a policy lets a command do. */
  function freedoms(user: Layer, project: Layer): number[] {
    const { network, tier = 'process', limits } = over(user, project);
    const reach = attempts.flatMap((attempt) => {
      const decision = decide(network, attempt);
      if (!decision.allowed) return [0, 0, 0];
      const reachesPrivate = decide({ allow: network.allow.filter((rule) => rule.private), deny: [] }, attempt).allowed;
      return [1, Number(reachesPrivate), Number(decision.transport !== 'http')];
    });
    return [-TIER_NAMES.indexOf(tier), limits.cpus ?? Infinity, ...reach];
  }
  const within = (a: number[], b: number[]) => a.every((value, index) => value <= b[index]!);
  const runs = { seed: 7, numRuns: 250 };

  test('what is in force is no looser than what was approved, nor than what is asked', () => {
    fc.assert(
      fc.property(layer, layer, layer, (wanted, approved, user) => {
        const inForce = freedoms(user, restrain(wanted, approved, user).layer);
        return within(inForce, freedoms(user, approved)) && within(inForce, freedoms(user, wanted));
      }),
      runs,
    );
  });

  test('with nothing pending, all that is asked is in force', () => {
    fc.assert(
      fc.property(layer, layer, layer, (wanted, approved, user) => {
        const { layer: inForce, pending } = restrain(wanted, approved, user);
        expect(restrain(wanted, wanted, user).pending).toEqual([]);
        return pending.length > 0 || within(freedoms(user, wanted), freedoms(user, inForce));
      }),
      runs,
    );
  });

  test('naming one host of an approved wildcard works at once, but opens no private address', () => {
    const [approved, wanted] = [['*.x.test'], ['a.x.test']].map((hosts) => layerOf({ network: { allow: hosts } }));
    const { network } = over({}, restrain(wanted!, approved!, {}).layer);
    expect(decide(network, { host: 'a.x.test', port: 443 })).toMatchObject({ allowed: true, privateAddress: 'no' });
  });
});

import { chmodSync, chownSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { entriesOf } from '../../../src/extension/webviews/policy/entries';
import { locksOf } from '../../../src/extension/webviews/policy/locks';
import { decideRequest, isPutToUser } from '../../../src/network/access/decision';
import { grantedRule } from '../../../src/network/access/grants';
import { approvePolicy, reviewPolicy } from '../../../src/policy/approval/approval';
import { editLayer, writeLayer } from '../../../src/policy/editing/edit';
import { addDocument } from '../../../src/policy/editing/edit-text';
import { importPolicy } from '../../../src/policy/import';
import { livePart } from '../../../src/policy/keys/restart';
import { KEYS, nest, valueAt } from '../../../src/policy/keys/shapes';
import { SECTIONS } from '../../../src/policy/keys/table';
import { loadPolicy } from '../../../src/policy/layers/load';
import { layersOf, mergeLayers } from '../../../src/policy/layers/merge';
import { checkPolicyText } from '../../../src/policy/layers/parse';
import { parseOrganisation } from '../../../src/policy/organisation/parse';
import { PRESET_NAMES, TIER_NAMES, type SecretRule } from '../../../src/policy/types';
import { assertLimitsHold, unenforcedLimits } from '../../../src/tiers/limits';
import { isOnCluster } from '../../../src/tiers/traits';
import { layerOf, scratch } from './support';

const machine = vi.hoisted(() => ({ organisation: undefined as unknown }));
vi.mock('../../../src/policy/organisation/file', () => ({
  ORGANISATION_FILE: '/none/policy.jsonc',
  pathsTo: () => [],
  readOrganisation: () => machine.organisation,
}));
const { readOrganisation } = await vi.importActual<typeof import('../../../src/policy/organisation/file')>(
  '../../../src/policy/organisation/file',
);

const govern = (document: object) => {
  const organisation = parseOrganisation(JSON.stringify(document), 'policy.jsonc');
  return (machine.organisation = organisation);
};
afterEach(() => void (machine.organisation = undefined));

const HOSTS = ['a.test', 'x.a.test', 'b.test'];
const rule = (extras: object) =>
  fc.record(
    {
      host: fc.constantFrom(...HOSTS, '*.a.test', 'a.test:5432'),
      methods: fc.constantFrom(['GET'], ['GET', 'POST']),
      paths: fc.constantFrom(['/v1/**'], ['/v1/x'], ['/**']),
      ...extras,
    },
    { requiredKeys: ['host'] },
  );
const WORDS = ['one', 'two', '/opt/one', '/opt/two', 1, 2, 64, '1g', '4g', '5m', '1h'];
const SECRETS = ['env:A', 'env:B'].flatMap((from) => [
  { from, hosts: ['s.test'] },
  { from, hosts: ['s.test', 't.test'], in: ['header', 'query'] },
]);

/** From the table alone, so that a new key is tried too. */
function valuesOf({ key, row: { shape, input, schema } }) {
  if (input.control === 'choice') return fc.constantFrom(...input.choices.map(([value]) => value));
  if (input.form === 'rule') {
    const opaque = fc.constantFrom(...HOSTS).map((host) => ({ host, inspect: false }));
    const item = key === 'network.allow' ? fc.oneof(rule({ private: fc.boolean() }), opaque) : rule({});
    return fc.array(item, { maxLength: 3 });
  }
  const words = [...WORDS, ...PRESET_NAMES.slice(0, 3), ...(input.example?.split(/,? or |, /) ?? [])];
  const fits = (value) => schema.safeParse(value).success;
  if (shape === 'single') return fc.constantFrom(...words.filter(fits));
  if (shape === 'list') return fc.array(fc.constantFrom(...words.filter((word) => fits([word]))), { maxLength: 2 });
  const values = ['one', 'two', ...SECRETS].filter((value) => fits({ gvisor: value }));
  return fc.dictionary(fc.constantFrom('gvisor', 'microvm'), fc.constantFrom(...values), { noNullPrototype: true });
}

const anyDocument = fc
  .record(Object.fromEntries(KEYS.map((each) => [each.key, valuesOf(each)])), { requiredKeys: [] })
  .map((flat) => nest(({ key }) => flat[key]));
const anyLocks = fc
  .subarray([...new Set([...Object.keys(SECTIONS), ...KEYS.map(({ key }) => key)])])
  .chain((names) => fc.subarray(names));
const REQUESTS = [...HOSTS, 'c.test'].flatMap((host) =>
  [443, 5432].flatMap((port) =>
    [{}, ...['GET', 'POST'].flatMap((method) => ['/v1/x', '/other'].map((path) => ({ method, path })))].map((part) => ({
      host,
      port,
      ...part,
    })),
  ),
);

/** Loosest first. It is written out here, so that the test does not rest on the rule that it checks. */
const ORDER = {
  tier: [undefined, ...TIER_NAMES],
  'network.unlisted': ['allow', 'read', 'ask', 'block'],
  'network.sshAgent': [true, false],
  'files.mode': ['direct', 'gated'],
  'files.packages': ['sync', 'ask', 'private'],
  'system.admin': [true, false],
  'system.docker': [true, false],
  'alerts.stopOnSerious': [false, true],
  'alerts.watch': ['off', 'auto', 'on'],
};

function expectWithin({ key, inPolicy, row }, policy, ceiling) {
  const [value, most] = [valueAt(policy, inPolicy), valueAt(ceiling, inPolicy)];
  if (ORDER[key]) return expect(ORDER[key].indexOf(value), key).toBeGreaterThanOrEqual(ORDER[key].indexOf(most));
  if (key.startsWith('limits.')) return expect(value ?? Infinity, key).toBeLessThanOrEqual(most ?? Infinity);
  if (row.input.form === 'rule') return;
  if (row.input.control === 'choice')
    return row.restrain({ wanted: value, approved: most }, () => expect.unreachable(key));
  if (key === 'secrets') {
    for (const [name, { from, hosts, in: places = [] }] of Object.entries<SecretRule>(value)) {
      expect(from).toBe(most[name]?.from);
      expect([...most[name].hosts, ...(most[name].in ?? [])]).toEqual(expect.arrayContaining([...hosts, ...places]));
    }
  } else if (row.restricts) expect(value, key).toEqual(expect.arrayContaining(most));
  else if (row.shape === 'list' && !row.indivisible) expect(new Set(value), key).toEqual(new Set(most));
  else expect(value, key).toEqual(most);
}

test('no combination of layers, flags, grants, prompts and imports passes the ceiling', () => {
  const { paths, write } = scratch();
  const domains = fc.subarray(HOSTS);
  const world = fc.record({
    set: anyDocument,
    names: anyLocks,
    user: anyDocument,
    project: anyDocument,
    own: anyDocument,
    answer: anyDocument,
    flagged: fc.option(anyDocument, { freq: 2 }),
    tier: fc.constantFrom(undefined, undefined, ...TIER_NAMES),
    untrusted: fc.boolean(),
    approvedEarlier: fc.boolean(),
    granted: domains,
    imported: domains,
  });
  let overruled = 0;
  fc.assert(
    fc.property(world, ({ set, names, user, project, own, answer, flagged, tier, untrusted, ...rest }) => {
      const approve = () => approvePolicy(paths, {}, reviewPolicy(paths)!.digest);
      const unlessLocked = <T>(act: () => T) => {
        try {
          return act();
        } catch (error) {
          expect(error).toMatchObject({ code: 'locked' });
        }
      };
      machine.organisation = undefined;
      for (const [layer, document] of Object.entries({ user, project, workspace: own }))
        writeLayer(paths, layer as 'user', JSON.stringify(document));
      if (rest.approvedEarlier) approve();
      const organisation = govern({ ...set, locked: names });
      if (!rest.approvedEarlier) approve();
      const settings = JSON.stringify({
        network: { allowedDomains: rest.imported },
        filesystem: { allowRead: ['/opt/two'] },
      });
      // An import is always taken, since it has left out what would be refused.
      editLayer(paths, 'workspace', (text) => addDocument(text, importPolicy(settings, 'srt.json').document));
      unlessLocked(() =>
        editLayer(paths, 'workspace', (text) =>
          addDocument(
            text,
            JSON.parse(
              JSON.stringify({
                ...answer,
                system: { ...(answer.system as object), setup: undefined, onCreate: undefined },
              }),
            ),
          ),
        ),
      );
      const policyFile = flagged ? write('flag.jsonc', flagged) : undefined;
      const loaded = unlessLocked(() => loadPolicy(paths, { tier, policyFile, untrusted }, { HOME: '/home/u' }));
      if (!loaded) return;
      overruled += loaded.overruled.length;

      const { policy } = loaded;
      const ceiling = mergeLayers(layersOf(organisation), '/home/u').policy;
      const isNamed = (key: string) => names.includes(key) || names.includes(key.split('.')[0]!);
      for (const each of KEYS)
        if (isNamed(each.key) || /^(tier|limits\.|files\.(hide|hold)$)/.test(each.key))
          expectWithin(each, policy, ceiling);
      if (ceiling.files.hide.length + ceiling.files.hold.length > 0 && ceiling.files.mode === 'gated')
        expect([policy.files.mode, policy.files.share]).toEqual(['gated', ceiling.files.share]);

      const grants = rest.granted.flatMap((host) => [443, 5432].map((port) => grantedRule(host, port, {})));
      for (const request of REQUESTS) {
        const [got, most] = [decideRequest({ policy, grants }, request), decideRequest({ policy: ceiling }, request)];
        if (most.code === 'denied') expect(got.allowed).toBe(false);
        if (!isNamed('network.allow')) continue;
        expect(isPutToUser(policy, got)).toBe(false);
        if (!got.allowed) expect(got.allowable).toBe(false);
        else if (!most.allowed) expect.unreachable(JSON.stringify(request));
        else {
          const reach = ['no', 'with-certificate', 'yes'];
          if (got.transport !== 'http') expect(got.transport).toBe(most.transport);
          if (got.transport === most.transport)
            expect(reach.indexOf(got.privateAddress)).toBeLessThanOrEqual(reach.indexOf(most.privateAddress));
        }
      }
    }),
    { numRuns: 100, seed: 18, endOnFailure: true },
  );
  expect(overruled).toBeGreaterThan(500);
}, 300_000);

describe('under a ceiling', () => {
  test('stricter values and unlocked keys still count', () => {
    const { paths } = scratch();
    govern({
      tier: 'container',
      limits: { memory: '4g' },
      network: { allow: ['*.a.test'], unlisted: 'block' },
      locked: ['files'],
    });
    const own = {
      tier: 'gvisor',
      limits: { memory: '1g' },
      network: { allow: ['b.test'], unlisted: 'ask' },
      files: { hide: ['x'] },
    };
    editLayer(paths, 'user', () => JSON.stringify(own));
    expect(loadPolicy(paths)).toMatchObject({
      overruled: [],
      policy: {
        tier: 'gvisor',
        limits: { memoryBytes: 2 ** 30 },
        network: { allow: [{ host: '*.a.test' }, { host: 'b.test' }], unlisted: 'ask' },
        files: { hide: ['x'], packages: 'private' },
      },
    });
  });

  test('a locked cluster cannot be changed or left, and a lock with none keeps projects off every cluster', () => {
    const { paths } = scratch();
    const kubernetes = { context: 'ours', namespace: 'agents', runtimeClasses: { gvisor: 'gvisor' } };
    const own = { context: 'mine', helperImage: 'mine', runtimeClasses: { gvisor: 'runc', microvm: 'runc' } };
    writeLayer(paths, 'user', JSON.stringify({ tier: 'process', kubernetes: own }));
    govern({ tier: 'container', kubernetes, locked: ['kubernetes'] });
    const { policy } = loadPolicy(paths);
    expect([policy.tier, policy.kubernetes]).toEqual(['container', kubernetes]);
    govern({ locked: ['kubernetes'] });
    expect(isOnCluster('container', loadPolicy(paths).policy)).toBe(false);
  });

  test("a project needs approval to loosen the organisation's default, and is never approved what was not shown", () => {
    const { paths } = scratch();
    govern({ network: { unlisted: 'block', deny: ['d.test'] }, locked: ['ports'] });
    writeLayer(
      paths,
      'project',
      JSON.stringify({ network: { unlisted: 'ask', deny: ['d.test'] }, ports: { host: [5432] } }),
    );
    const { pending, digest } = reviewPolicy(paths)!;
    expect(pending.map(({ key }) => key)).toEqual(['network.unlisted']);
    approvePolicy(paths, {}, digest);
    expect(loadPolicy(paths).policy.network).toMatchObject({ unlisted: 'ask', deny: [{ source: 'organisation' }] });
    machine.organisation = undefined;
    expect(loadPolicy(paths)).toMatchObject({ policy: { ports: { host: [] } }, pending: [{ key: 'ports.host' }] });
  });

  test('the weakest tier leaves the choice automatic, and a running sandbox learns of a new lock', () => {
    const before = mergeLayers([], '').policy;
    const { policy } = mergeLayers(layersOf(govern({ tier: 'process', locked: ['network'] })), '');
    expect(policy.tier).toBeUndefined();
    expect(livePart(before, policy).organisation?.locked).toContain('network.allow');
  });

  test("a tier that cannot enforce the organisation's limit is refused, unlike for the user's own", () => {
    const { policy } = mergeLayers(layersOf(govern({ limits: { memory: '1g' } })), '');
    expect(() => assertLimitsHold(policy, unenforcedLimits({ memoryBytes: 1 }, {}, 'no cgroup.'))).toThrow(
      'memory limit',
    );
    assertLimitsHold(policy, unenforcedLimits({ cpus: 1 }, {}, 'no cgroup.'));
  });

  test('the editor offers only what would count, and marks what does not', () => {
    const organisation = govern({ tier: 'gvisor', locked: ['network', 'system.admin', 'limits'] });
    expect(locksOf(organisation)).toMatchObject({
      tier: { open: true, choices: ['gvisor', 'microvm'] },
      'network.allow': { open: false },
      'network.deny': { open: true },
      'network.unlisted': { choices: ['block'] },
      'system.admin': { open: false },
    });
    const draft = { name: 'user', layer: layerOf({ tier: 'process', network: { allow: ['a.test'] } }) } as const;
    expect(entriesOf(draft, [...layersOf(organisation), draft], 'unsaved')).toMatchObject({
      tier: [{ inactive: 'locked' }, { value: 'gvisor', layer: 'organisation' }],
      'network.allow': [{ inactive: 'locked' }],
    });
  });

  test('no other file may lock or unlock', () => {
    expect(checkPolicyText('{ "locked": [] }', 'user').problems[0]?.message).toContain(
      "an organisation's policy alone",
    );
  });
});

describe('the file', () => {
  const isRoot = process.geteuid!() === 0;

  test("counts for nothing when it is absent, and stops everything when it is the user's or anybody's", () => {
    const { base, write } = scratch();
    expect(readOrganisation(join(base, 'none/policy.jsonc'))).toBeUndefined();
    const file = write('etc/policy.jsonc', '{}');
    if (isRoot) chownSync(file, 1234, 1234);
    expect(() => readOrganisation(file)).toThrow(`${file} can be changed`);
  });

  test('must lie in folders that others cannot write, wherever a link leads', ({ skip }) => {
    if (!isRoot) skip();
    const { base, write } = scratch();
    const file = write('real/policy.jsonc', '{ "runOutside": false }');
    symlinkSync('real', join(base, 'etc'));
    expect(readOrganisation(join(base, 'etc/policy.jsonc'))?.runOutside).toBe(false);
    for (const path of [file, join(base, 'real')]) {
      chmodSync(path, 0o777);
      expect(() => readOrganisation(join(base, 'etc/policy.jsonc'))).toThrow('can be changed');
      chmodSync(path, 0o755);
    }
  });

  test('reads the same however it was saved', ({ skip }) => {
    if (!isRoot) skip();
    const { write } = scratch();
    const text = '\ufeff// ours\r\n{ "locked": ["ports",], }\r\n';
    for (const encoding of ['utf8', 'utf16le'] as const)
      expect(readOrganisation(write('policy.jsonc', Buffer.from(text, encoding)))?.locked).toEqual([
        'ports.publish',
        'ports.host',
      ]);
  });

  test.each([
    ['{ "locked": ["netwrok"] }', /1:14.*Did you mean "network"/s],
    ['{ "lockd": [] }', /Unknown key.*"locked"/s],
    ['{ "locked": "network" }', /a list/],
    ['{ "tier": ', /policy.jsonc:1/],
  ])('%s is refused, with the place', (text, message) => {
    expect(() => parseOrganisation(text, 'policy.jsonc')).toThrow(message);
  });
});

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { policyForm } from '../../../src/extension/webviews/policy/form';
import { restrain } from '../../../src/policy/approval/restrain';
import { lines } from '../../../src/policy/keys/collections';
import { livePart, restartReason } from '../../../src/policy/keys/restart';
import { KEYS, nest } from '../../../src/policy/keys/shapes';
import { defaultPolicy, mergeLayers, policyAsWritten } from '../../../src/policy/layers/merge';
import { PRESET_NAMES } from '../../../src/policy/types';
import { layerOf, policyOf } from './support';

const manual = readFileSync(join(__dirname, '../../../docs/policy.md'), 'utf8');
const documented = [...manual.matchAll(/^\| (`.*?) \|/gm)].flatMap(([, cell]) => cell.match(/[\w.]+/g));
const fields = policyForm().flatMap((section) => section.fields);
const inForce = (layer) => mergeLayers([{ name: 'user', layer }], '/home/u').policy;

/** Values for a key, from what its field offers or gives as an example. */
function samplesOf({ shape, input, schema }) {
  if (input.control === 'choice') return input.choices.map(([value]) => value);
  if (input.control === 'presets') return [undefined, ...PRESET_NAMES.slice(0, 2).map((preset) => [preset])];
  const words = [input.example, ...input.example.split(/,? or |, /), Number(input.example)];
  const values = ['one', 'two', { from: 'env:A', hosts: ['a.test'] }, { from: 'env:B', hosts: ['a.test'] }];
  const forms = {
    single: words,
    list: words.map((word) => [word]),
    named: words.flatMap((word) => values.map((value) => ({ [word]: value }))),
  };
  return [undefined, ...forms[shape].filter((value) => schema.safeParse(value).success)];
}

describe.each(KEYS.map(({ key, row }) => [key, row]))('%s', (key, row) => {
  const documents = samplesOf(row).map((value) => nest((each) => (each.key === key ? value : undefined)));
  const states = documents.map((document) => ({ layer: layerOf(document), policy: policyOf(document) }));
  const changes = states
    .flatMap((from) => states.map((to) => [from, to]))
    .filter(([from, to]) => JSON.stringify(from.policy) !== JSON.stringify(to.policy));

  test('has one field in the editor, with a label of its own, and an entry in docs/policy.md', () => {
    expect(fields.filter((field) => field.key === key || field.label === row.label)).toHaveLength(1);
    for (const words of [row.label, row.help, row.hover]) expect(words).toMatch(/\w/);
    expect(documented.some((name) => name === key || name.startsWith(`${key}.NAME`))).toBe(true);
  });

  test('cannot be changed both ways without approval, and what waits is not in force', () => {
    expect(changes).not.toEqual([]);
    for (const [from, to] of changes) {
      const [there, back] = [restrain(to.layer, from.layer, {}), restrain(from.layer, to.layer, {})];
      expect([...there.pending, ...back.pending]).not.toEqual([]);
      if (there.pending.length === 0) expect(inForce(there.layer)).toEqual(to.policy);
      else expect(inForce(there.layer)).not.toEqual(to.policy);
      for (const loosening of there.pending) {
        expect(`${loosening.key}.`.startsWith(`${key}.`)).toBe(true);
        expect(loosening.description).toMatch(/^[A-Z].*\.$/);
        expect(loosening.description).not.toMatch(/undefined|\[object/);
      }
    }
  });

  test('is in force once it is approved, and reads back as it is printed', () => {
    for (const { layer, policy } of states) {
      const { layer: approved, pending } = restrain(layer, layer, {});
      expect([inForce(approved), pending]).toEqual([policy, []]);
      expect(policyOf(policyAsWritten(policy))).toEqual(policy);
    }
  });

  test('either reaches a running sandbox or asks for a new one', () => {
    for (const [{ policy: from }, { policy: to }] of changes) {
      const reason = restartReason({ tier: from.tier ?? 'microvm', policy: from }, to);
      expect(reason === undefined).toBe(row.restart === false);
      expect(livePart(from, to)).toEqual(reason === undefined ? to : from);
    }
  });
});

test('no restart is asked for by a policy that names no tier, or a microVM host that the tier does not use', () => {
  const running = { tier: 'gvisor', policy: policyOf({ tier: 'gvisor' }) };
  expect(restartReason(running, policyOf({ microvm: { host: 'builder' } }))).toBeUndefined();
  expect(restartReason({ ...running, policy: defaultPolicy() }, running.policy)).toBeUndefined();
  expect(restartReason(running, policyOf({ tier: 'process' }))).toBe('the process tier');
});

test('the name "undefined" waits like any other', () => {
  const { pending } = restrain(layerOf({ image: 'undefined', microvm: { host: 'undefined' } }), {}, {});
  expect(pending.map(({ key }) => key)).toEqual(['microvm.host', 'image']);
});

test('lines keep their order and repeats, and any change to them waits', () => {
  const row = lines({ changed: (wanted) => ['high', wanted.join('; ')] });
  const given = [
    { layer: 'user', value: ['b', 'a'] },
    { layer: 'project', value: ['b'] },
  ];
  expect(row.merge(given, '/').value).toEqual(['b', 'a', 'b']);
  const waiting = [];
  for (const wanted of [['a', 'b'], ['b', 'a'], ['a,b'], ['a']]) {
    expect(row.restrain({ wanted, approved: ['a', 'b'] }, ([, words]) => waiting.push(words))).toEqual(['a', 'b']);
  }
  expect(waiting).toEqual(['b; a', 'a,b', 'a']);
});

import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { applyEdit, differingSpan } from '../../../src/extension/webviews/policy/edits';
import { entriesOf, outlineOf } from '../../../src/extension/webviews/policy/entries';
import { explainPath } from '../../../src/extension/webviews/policy/explain';
import { brokenLayer, policyOf } from '../../../src/extension/webviews/policy/layers';
import { parsePolicy } from '../../../src/policy/layers/parse';
import { policySchema } from '../../../src/policy/schema';
import { layerFile } from '../../../src/policy/layers/sources';
import { createFixture, writeFiles } from '../../support/fixture';

const layer = (name, document) => ({ name, layer: policySchema.parse(document) });
const read = (text) => parsePolicy(text, 'policy', 'user').document;
const edit = (text, change, author = 'project') => applyEdit(text, author, change);
const allow = (item, more = {}) => ({ action: 'add', key: 'network.allow', item, ...more });

describe('edits', () => {
  test('keep comments, CRLF and a trailing comma', () => {
    const before =
      '// why\r\n{\r\n  "network": {\r\n    "allow": [\r\n      "a.test", // first\r\n    ],\r\n  },\r\n}\r\n';
    const after = edit(before, allow('b.test'));
    expect(read(after).network.allow).toEqual(['a.test', 'b.test']);
    expect(after).toMatch(/\/\/ why.*"a\.test", \/\/ first/s);
    expect(after).not.toMatch(/[^\r]\n/);
  });

  test('removing a rule keeps the comments of its neighbours', () => {
    const before = '{"network": {"allow": [\n  "a.test", // first\n  "b.test",\n  // third\n  "c.test"\n]}}';
    const after = edit(before, { action: 'remove', key: 'network.allow', place: { index: 1, content: 'b.test' } });
    expect(read(after).network.allow).toEqual(['a.test', 'c.test']);
    expect(after).toMatch(/first.*third/s);
  });

  test.each([
    ['API.Example.COM', 'api.example.com'],
    ['https://example.com/', 'example.com'],
    ['postgres://DB.example.com', 'db.example.com:5432'],
    [{ host: 'Example.com' }, 'example.com'],
    [
      { host: 'example.com', methods: ['get'] },
      { host: 'example.com', methods: ['GET'] },
    ],
  ])('%j is written as %j', (typed, written) => {
    expect(read(edit('', allow(typed))).network.allow).toEqual([written]);
  });

  test.each([
    [allow('https://example.com/docs'), /^Write "example.com" for the whole site/],
    [allow('203.0.113.9'), /^Rules name sites.*to “Ports on your computer”/],
    [{ action: 'add', key: 'ports.host', item: 'http' }, /^A port is a whole number/],
    [{ action: 'set', key: 'limits.memory', value: 'lots' }, /^Write a size/],
    [{ action: 'put', key: 'env.set', name: 'two words', value: '1' }, /^A variable name is/],
    [
      { action: 'put', key: 'secrets', name: 'T', value: { from: 'command:true', hosts: ['a.test'] } },
      /^A project cannot/,
    ],
  ])('%j is refused with the right form', (change, message) => {
    expect(() => edit('{}', change)).toThrow(message);
  });

  test.each([
    ['{ "tier": ', /line 1/],
    ['{ "denyread": [] }', /Unknown key/],
    ['{ "tier": "process",\n"tier": "gvisor" }', /line 2.*Duplicate key/],
    ['{ "version": 2 }', /newer/],
  ])('the broken file %j is left alone', (text, message) => {
    expect(() => edit(text, allow('a.test'))).toThrow(message);
  });

  test('an item is found wherever other edits have moved it, and no other is touched once it has gone', () => {
    const text = '{"network":{"allow":["a.test","B.test"]}}';
    const sites = (change) => read(edit(text, change)).network.allow;
    const replace = (content) => sites(allow('c.test', { replacing: { index: 0, content } }));
    expect(replace('a.test')).toEqual(['c.test', 'B.test']);
    expect(replace('b.test')).toEqual(['a.test', 'c.test']);
    expect(replace('gone.test')).toEqual(['a.test', 'B.test', 'c.test']);
    const place = { index: 0, content: 'gone.test' };
    expect(sites({ action: 'remove', key: 'network.allow', place })).toEqual(['a.test', 'B.test']);
  });

  test('a variable can be changed or renamed, but does not silently replace another', () => {
    const put = (name, replacing) =>
      read(edit('{"env":{"set":{"A":"1","B":"2"}}}', { action: 'put', key: 'env.set', name, value: '3', replacing }))
        .env.set;
    expect(put('A', 'A')).toEqual({ A: '3', B: '2' });
    expect(put('C', 'A')).toEqual({ B: '2', C: '3' });
    expect(() => put('B')).toThrow('set already');
    expect(() => put('B', 'A')).toThrow('set already');
  });

  test('the differing span turns one text into the other, and splits no line', () => {
    const text = fc.string({ unit: fc.constantFrom('a', 'b', '\r\n', '😀', '😁') });
    fc.assert(
      fc.property(text, text, (before, after) => {
        const { start, end, text } = differingSpan(before, after);
        expect(before.slice(0, start) + text + before.slice(end)).toBe(after);
        for (const at of [start, end]) expect(at === 0 || at === before.length || before[at - 1] === '\n').toBe(true);
      }),
      { seed: 8, numRuns: 1000 },
    );
  });
});

describe('entries', () => {
  test('name their layer, and say why a value is not in force', () => {
    const draft = layer('project', { tier: 'container', network: { allow: ['old.test', 'new.test'] } });
    const inForce = [
      layer('user', { network: { allow: ['mine.test'] } }),
      layer('project', { tier: 'container', network: { allow: ['old.test', 'gone.test'] } }),
      layer('workspace', { tier: 'gvisor' }),
    ];
    const entries = entriesOf(draft, inForce, 'unapproved');
    const brief = (key) => entries[key].map(({ value, layer, inactive }) => [value, layer, inactive]);
    expect(brief('network.allow')).toEqual([
      ['old.test', 'project', undefined],
      ['new.test', 'project', 'unapproved'],
      ['mine.test', 'user', undefined],
    ]);
    expect(brief('tier')).toEqual([
      ['container', 'project', 'overridden'],
      ['gvisor', 'workspace', undefined],
    ]);
    expect(brief('files.mode')).toEqual([['gated', 'default', undefined]]);
  });

  test('leave out what may be a credential', () => {
    const user = layer('user', {
      secrets: { A: { from: 'command:echo dummy-1', hosts: ['a.test'] }, B: { from: 'env:OTHER', hosts: ['a.test'] } },
      env: { set: { API_TOKEN: 'dummy-2', DB_PASS: 'dummy-4', DB: 'postgres://me:dummy-3@db.test/', MODE: 'visible' } },
    });
    for (const shown of [entriesOf(user, [user]), entriesOf(layer('project', {}), [user]), outlineOf(user.layer)]) {
      expect(JSON.stringify(shown)).not.toContain('dummy');
      expect(JSON.stringify(shown)).toMatch(/env:OTHER.*visible/);
    }
  });
});

test.each([
  ['src/a.ts', 'Allowed'],
  ['.env', 'Masked'],
  ['server.key', 'Hidden'],
  ['/project/notes/plan.md', 'Hidden'],
  ['src/../.VSCode/tasks.json', 'Held'],
  ['node_modules/x/index.js', 'Private'],
  ['node_modules/x/sample.pem', 'Private'],
  ['~/data/a.csv', 'Read-only'],
  ['../home/data-other', 'Not shared'],
  ['~/.ssh/id_ed25519', 'Not shared'],
])('the path %s is %s', (path, title) => {
  const policy = policyOf([layer('user', { files: { hide: ['notes'], read: ['/home/data'] } })]);
  expect(explainPath(policy, path, { root: '/project', state: '/none' }, '/home').title).toBe(title);
});

test.each(['user', 'project', 'workspace'])('a broken %s layer is the one that is offered for fixing', async (name) => {
  const { paths } = await createFixture();
  expect(brokenLayer(paths, {})).toBeUndefined();
  writeFiles('/', { [layerFile(paths, name)]: '{ "netwrok": {} }' });
  expect(brokenLayer(paths, {})).toBe(name);
});

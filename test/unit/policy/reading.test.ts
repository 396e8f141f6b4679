import { execFileSync } from 'node:child_process';
import { lstatSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { addAllowRule, addPreset, setTier } from '../../../src/policy/editing/edit';
import { addDocument, setValue } from '../../../src/policy/editing/edit-text';
import { policyJsonSchema } from '../../../src/policy/json-schema';
import { loadPolicy } from '../../../src/policy/layers/load';
import { policyAsWritten } from '../../../src/policy/layers/merge';
import { checkPolicyText, parsePolicy } from '../../../src/policy/layers/parse';
import { starterPolicy } from '../../../src/policy/editing/template';
import { policyOf, scratch } from './support';

const OWN = 'state/policy.jsonc';
const CLEAN = '{\n  "tier": "gvisor",\n  "files": { "hide": ["café"] }\n}\n';

function firstProblem(text: string): string {
  const [problem] = checkPolicyText(text, 'project').problems;
  return `${problem?.line}:${problem?.column} ${problem?.message}`;
}

describe('reading a file', () => {
  test.each<[string, string | Buffer]>([
    ['a byte order mark', `\ufeff${CLEAN}`],
    ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['comments and trailing commas', '// a\n{ /* b */ "tier": "gvisor", "files": { "hide": ["café",], }, }'],
    ['UTF-16 LE', Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
    ['UTF-16 BE', Buffer.from(`\ufeff${CLEAN}`, 'utf16le').swap16()],
    ['UTF-16 with no mark', Buffer.from(CLEAN, 'utf16le')],
  ])('%s reads as a clean file', (_, content) => {
    const { paths, write } = scratch();
    write(OWN, content);
    expect(loadPolicy(paths).policy).toEqual(policyOf(JSON.parse(CLEAN)));
  });

  test.each([
    ['{\n  "files": { "denyread": [] }\n}', '2:14 files.denyread: Unknown key. Did you mean "hide"?'],
    ['{"netwrok": {}}', '1:2 netwrok: Unknown key. Did you mean "network"?'],
    ['{"allow": []}', 'Did you mean "allow" in "network"?'],
    ['{"network": {"allow": [{"host": "a.test", "method": ["GET"]}]}}', 'Did you mean "methods"?'],
    ['{"tier": "gVisor"}', 'Did you mean "gvisor"?'],
    ['{\r\n"tier": "gvisor",\r\n"tier": "process"}', '3:1 Duplicate key "tier": it is also on line 2'],
    ['{"version": 2, "future": 1}', 'Version 2 is newer than this Bulkhead'],
    ['{"tier": "gvisor" "image": "x"}', '1:19 A comma is missing'],
    ['{"env": {"set": {"__proto__": "x"}}}', 'cannot be a key'],
    ['['.repeat(100_000), 'nested too deep: the limit is 32'],
    ['[}'.repeat(100_000), 'nested too deep'],
    ['[]', 'Write an object'],
    ['{"limits": {"memory": 4096}}', 'with its unit'],
    ['{"limits": {"timeout": "99d"}}', 'up to "24d"'],
    ['{"network": {"allow": [{"host": "a.test", "methods": []}]}}', 'An empty list matches nothing'],
    ['{"network": {"allow": [{"host": "a.test", "inspect": false, "paths": ["/"]}]}}', 'without inspection'],
    [
      '{"network": {"allow": [{"host": "*.a.test", "inspect": false}]}, "secrets": {"T": {"from": "env:T", "hosts": ["x.a.test"]}}}',
      'no secret can be put',
    ],
    ['{"secrets": {"T": {"from": "command:id", "hosts": ["a.test"]}}}', 'A project cannot name a command'],
    ['{"microvm": {"host": "-oProxyCommand=id"}}', 'Write "user@host"'],
    ['{"files": {"hide": ["!.env"]}}', 'inside the project'],
    ['{"files": {"read": ["~"]}}', 'show your keys'],
    ['{"files": {"read": ["/opt/../root"]}}', 'full path'],
  ])('problem %#: names the place and the cause', (text, expected) => expect(firstProblem(text)).toContain(expected));

  test('a secret pasted in place of its source is not repeated in the message', () => {
    expect(firstProblem('{"secrets": {"T": {"from": "hunter2", "hosts": ["a.test"]}}}')).toMatch(
      /^(?!.*hunter2).*env:NAME/,
    );
  });

  test.each<[string, (file: string) => unknown, string]>([
    ['a FIFO', (file) => execFileSync('mkfifo', [file]), 'not a regular file'],
    ['a folder', (file) => mkdirSync(file), 'not a regular file'],
    ['a link to nothing', (file) => symlinkSync('gone', file), 'a link to nothing'],
    ['a link out of the project', (file) => symlinkSync('../../outside', file), 'leads out of the project'],
  ])("%s as the project's file is refused", (_, make, message) => {
    const { paths, write } = scratch();
    write('outside', '{}');
    mkdirSync(join(paths.root, '.bulkhead'));
    make(join(paths.root, '.bulkhead/policy.jsonc'));
    expect(() => loadPolicy(paths)).toThrow(message);
  });

  test('a large file, and one in another encoding, are refused', () => {
    const { paths, write } = scratch();
    write(OWN, ' '.repeat(2 ** 20 + 1));
    expect(() => loadPolicy(paths)).toThrow('the limit is 1 MB');
    write(OWN, Buffer.from(CLEAN, 'latin1'));
    expect(() => loadPolicy(paths)).toThrow('is not UTF-8');
  });

  test('any JSON gives a policy or a problem, and never an exception', () => {
    const key = fc.constantFrom(
      'network',
      'allow',
      'deny',
      'host',
      'paths',
      'secrets',
      'hosts',
      'env',
      'set',
      'constructor',
    );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 5 },
        fc.jsonValue({ maxDepth: 0 }),
        fc.array(tie('value'), { maxLength: 2 }),
        fc.dictionary(key, tie('value'), { maxKeys: 2 }),
      ),
    }));
    fc.assert(
      fc.property(fc.dictionary(key, value, { maxKeys: 2 }), (document) => {
        const { parsed, problems } = checkPolicyText(JSON.stringify(document), 'user');
        return (parsed === undefined) === problems.length > 0;
      }),
      { seed: 7, numRuns: 300 },
    );
  });

  test('a printed policy reads back as itself', () => {
    const policy = policyOf({
      network: {
        allow: ['A.test:22', { host: '*.b.test', methods: ['get'], paths: ['/é/**'], private: true }],
        deny: ['c.test'],
      },
      files: { read: ['~/data/'] },
      limits: { memory: '1.5 GB', timeout: '90s' },
      microvm: { host: ['a', 'u@b'] },
    });
    expect(policy).toMatchObject({
      limits: { memoryBytes: 1.5 * 2 ** 30, timeoutMs: 90_000 },
      files: { read: ['/home/u/data'] },
    });
    expect(policyOf(policyAsWritten(policy))).toEqual(policy);
  });

  test('every key of the JSON Schema has a hover', () => {
    const bare: string[] = [];
    JSON.stringify(policyJsonSchema(), (key, value) => {
      if (key === 'properties') bare.push(...Object.keys(value).filter((name) => !value[name].description));
      return value;
    });
    expect(bare).toEqual([]);
    expect(Object.keys(policyJsonSchema().properties as object)).toContain('network');
  });
});

describe('editing', () => {
  test('keeps comments and line ends, and adds nothing twice', () => {
    const { paths, write } = scratch();
    const file = write(OWN, '// mine\r\n{\r\n\t"network": { "allow": null }, // why\r\n}\r\n');
    for (const port of [443, 80, 22]) addAllowRule(paths, 'user', { host: 'a.test', port });
    addPreset(paths, 'user', 'npm');
    setTier(paths, 'user', 'gvisor');
    const text = readFileSync(file, 'utf8');
    expect(parsePolicy(text, file, 'user').document).toEqual({
      network: { allow: ['a.test', 'a.test:22'], presets: ['npm'] },
      tier: 'gvisor',
    });
    expect(text).toMatch(/^\/\/ mine\r\n[^]*\/\/ why/);
    expect(text).not.toMatch(/[^\r]\n/);
  });

  test.each([
    ['{\n  "tier": "gvisor", // why\n}', ['tier'], {}],
    ['{\n  // one\n  "image": "x", // two\n  // three\n  "tier": "gvisor"\n}', ['tier'], { image: 'x' }],
    ['{\n  "tier": "gvisor",\n  // about the image\n  "image": "x"\n}', ['tier'], { image: 'x' }],
    ['{"ports": {"host": [1, /* db */ 22]}}', ['ports', 'host', 1], { ports: { host: [1] } }],
    ['{"ports": {"host": [1,]}}', ['ports', 'host', 0], { ports: { host: [] } }],
  ])('removal %# leaves a valid file with its comments', (text, path, expected) => {
    const edited = setValue(text, path, undefined);
    expect(parsePolicy(edited, 'p', 'user').document).toEqual(expected);
    for (const comment of text.match(/\/\/.*|\/\*.*\*\//g) ?? []) expect(edited).toContain(comment);
  });

  test('a comment stays with its own rule', () => {
    expect(setValue('[\n  "a" // about a\n]', [-1], 'b')).toBe('[\n  "a", // about a\n  "b"\n]');
    expect(setValue('{\n  "a": 1, // about a\n}', ['b'], 2)).toBe('{\n  "a": 1, // about a\n  "b": 2,\n}');
  });

  test('never overwrites a broken file, nor breaks a good one', () => {
    const { paths, write } = scratch();
    const file = write(OWN, '{ "tier": ');
    expect(() => setTier(paths, 'user', 'gvisor')).toThrow('A value is missing');
    expect(readFileSync(file, 'utf8')).toBe('{ "tier": ');
    write(OWN, CLEAN);
    expect(() => addAllowRule(paths, 'user', { host: '*.com' })).toThrow('Anyone can');
    expect(readFileSync(file, 'utf8')).toBe(CLEAN);
  });

  test("the user's own file may be a link, and stays one", () => {
    const { paths, write } = scratch();
    mkdirSync(paths.home);
    symlinkSync(write('dotfiles/policy', '// only a comment'), join(paths.home, 'policy.jsonc'));
    setTier(paths, 'user', 'gvisor');
    expect(lstatSync(join(paths.home, 'policy.jsonc')).isSymbolicLink()).toBe(true);
    expect(loadPolicy(paths).policy.tier).toBe('gvisor');
  });

  test('a document laid over the starter adds to its lists', () => {
    const text = addDocument(starterPolicy(['npm']), {
      tier: 'gvisor',
      network: { presets: ['npm', 'go'], allow: ['a.test'] },
    });
    expect(text).toContain('// Read-only access');
    expect(parsePolicy(text, 'p', 'project').document).toMatchObject({
      tier: 'gvisor',
      network: { presets: ['npm', 'go'], allow: ['a.test'] },
    });
  });
});

import {
  chmodSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { parse } from 'jsonc-parser';
import { afterAll, describe, expect, test } from 'vitest';
import { applyChanges, undoChanges, type Change } from '../../../src/agents/settings/changes';
import { parseObject, setValue } from '../../../src/agents/settings/json-edit';
import { allRecords, applyPlan, describePlan, undoPlan } from '../../../src/agents/settings/store';

const CHANGES: Change[] = [
  { how: 'set', path: ['env', 'PREFIX'], value: '/state/bulkhead-prefix' },
  { how: 'append', path: ['hooks', 'Before'], value: { command: 'bulkhead-hook' } },
];

const FILES = {
  empty: '',
  'only a comment': '// nothing yet',
  bare: '{}',
  'one line': '{"a":1,"env":{"B":"2"},"hooks":{"Before":[{"command":"mine"}]}}',
  comments: '// top\n{\n  // about a\n  "a": 1, // beside a\n  /* block */\n  "b": [1,2] // last\n  // below\n}\n',
  'trailing commas and tabs': '{\n\t"env": {\n\t\t"B": "2",\n\t},\n\t"hooks": { "Before": [ ], },\n}',
  'a BOM and CRLF': '\uFEFF{\r\n    "a": 1 // one\r\n}\r\n',
  'a value to replace': '{\n  "env": { "PREFIX" :  "/mine\\u002fwrap" /* mine */ }\n}\n',
  'a key twice': '{\n  "env": {"A": "1"},\n  "env": {"B": "2"}\n}\n',
  'a comment in an empty object': '{\n  "env": {\n    // none\n  }\n}\n',
};

const read = (text: string) => parse(text.replace(/^\uFEFF/, ''));

describe.each(Object.entries(FILES))('a settings file with %s', (_name, before) => {
  const after = applyChanges(before, CHANGES);

  test('gets the changes once, and keeps its comments', () => {
    parseObject(after);
    expect(read(after).env.PREFIX).toBe('/state/bulkhead-prefix');
    expect(read(after).hooks.Before.at(-1)).toEqual({ command: 'bulkhead-hook' });
    expect(after.match(/\/[/*] .*/g)?.length).toBe(before.match(/\/[/*] .*/g)?.length);
    expect(applyChanges(after, CHANGES)).toBe(after);
  });

  test('comes back byte for byte', () => {
    expect(undoChanges(after, before, CHANGES)).toBe(before);
  });

  test.runIf(before.includes('"'))("keeps the user's later edit, and is otherwise as it was", () => {
    const edit = (text: string) => text.replace('{', '{ "later": true, /* new */');
    expect(undoChanges(edit(after), before, CHANGES)).toBe(edit(before));
  });
});

test('a value that the user changed since is left alone', () => {
  const edited = setValue(applyChanges('{}', CHANGES), ['env', 'PREFIX'], '/theirs');
  expect(read(undoChanges(edited, '{}', CHANGES))).toEqual({ env: { PREFIX: '/theirs' } });
});

test("what the format requires stays with the user's own entries", () => {
  const changes: Change[] = [{ how: 'require', path: ['version'], value: 1 }, ...CHANGES];
  const edited = setValue(applyChanges('', changes), ['hooks', 'After'], []);
  expect(read(undoChanges(edited, '', changes))).toEqual({ version: 1, hooks: { After: [] } });
});

test('a hook is taken out after it was edited, and one that joined its group stays', () => {
  const own = { command: 'bulkhead-hook', timeout: 60 };
  const changes: Change[] = [{ how: 'append', path: ['hooks'], value: { matcher: 'Bash', hooks: [own] } }];
  const undone = (...hooks: object[]) => read(undoChanges(JSON.stringify({ hooks }), '{}', changes));
  expect(undone({ matcher: 'Bash', hooks: [{ ...own, timeout: 90 }] }, { matcher: 'Read', hooks: [own] })).toEqual({});
  expect(undone({ matcher: 'Bash', hooks: [own, { command: 'mine' }] })).toEqual({
    hooks: [{ matcher: 'Bash', hooks: [{ command: 'mine' }] }],
  });
});

test('undoing keeps every other value and comment, however the file is spaced', () => {
  const gap = fc.constantFrom('', ' ', '\n', '\n  ', ' // c\n', '/* c */', '\r\n\t');
  const tokens = '{ "a" : 1 , "env" : { "B" : "2" } , "hooks" : { "Before" : [ 1 , 2 ] } }'.split(' ');
  const property = fc.property(fc.array(gap, { minLength: tokens.length, maxLength: tokens.length }), (gaps) => {
    const before = tokens.map((token, index) => token + gaps[index]).join('');
    const restored = undoChanges(setValue(applyChanges(before, CHANGES), ['env', 'later'], 3), before, CHANGES);
    parseObject(restored);
    expect(read(restored)).toEqual({ ...read(before), env: { B: '2', later: 3 } });
    expect(restored.split(' c').length).toBe(before.split(' c').length);
  });
  fc.assert(property, { seed: 6, numRuns: 150 });
});

describe('on disk', () => {
  const folder = mkdtempSync(join(tmpdir(), 'bulkhead-settings-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  let count = 0;
  const setUp = (text?: string | Buffer) => {
    const [home, file] = [join(folder, `home${++count}`), join(folder, `settings${count}.json`)];
    if (text !== undefined) writeFileSync(file, text);
    return { home, file, plan: { purpose: 'agent', file, changes: CHANGES } };
  };

  test('a file that was made is removed again', () => {
    const { home, file, plan } = setUp();
    expect([applyPlan(home, plan), applyPlan(home, plan)]).toEqual([true, false]);
    expect([undoPlan(home, plan), undoPlan(home, plan)]).toEqual([true, false]);
    expect(existsSync(file)).toBe(false);
    expect(allRecords(home)).toEqual([]);
  });

  test("a second plan replaces the first, and the user's own value still comes back", () => {
    const { home, file, plan } = setUp(FILES['a value to replace']);
    applyPlan(home, plan);
    applyPlan(home, { ...plan, changes: [{ ...CHANGES[0], value: '/moved/bulkhead-prefix' }] });
    expect(read(readFileSync(file, 'utf8'))).toEqual({ env: { PREFIX: '/moved/bulkhead-prefix' } });
    undoPlan(home, plan);
    expect(readFileSync(file, 'utf8')).toBe(FILES['a value to replace']);
  });

  test('a link stays a link, and the mode stays', () => {
    const { home, file, plan } = setUp('{}');
    chmodSync(file, 0o664);
    symlinkSync(file, `${file}.link`);
    applyPlan(home, { ...plan, file: `${file}.link` });
    expect(lstatSync(`${file}.link`).isSymbolicLink()).toBe(true);
    expect(statSync(file).mode & 0o777).toBe(0o664);
    expect(readFileSync(file, 'utf8')).toContain('bulkhead-hook');
  });

  test("a file's other name follows it", () => {
    const { home, file, plan } = setUp('{}');
    linkSync(file, `${file}.other`);
    applyPlan(home, plan);
    expect(readFileSync(`${file}.other`, 'utf8')).toContain('bulkhead-hook');
  });

  test('connecting again replaces an edited hook', () => {
    const { home, file, plan } = setUp('{"hooks": {"Before": [{"command": "bulkhead-hook", "timeout": 1}]}}');
    applyPlan(home, plan);
    expect(read(readFileSync(file, 'utf8')).hooks.Before).toEqual([{ command: 'bulkhead-hook' }]);
  });

  test('a damaged record does not keep the others from being undone', () => {
    const { home, plan } = setUp();
    applyPlan(home, plan);
    writeFileSync(join(home, 'agents/settings/a.json'), '{');
    const errors: unknown[] = [];
    expect(allRecords(home, (error) => errors.push(error))).toMatchObject([plan]);
    expect(errors).toHaveLength(1);
  });

  test("Bulkhead's entries are removed even when its record is lost", () => {
    const { home, file, plan } = setUp(FILES.comments);
    applyPlan(home, plan);
    rmSync(home, { recursive: true });
    undoPlan(home, plan);
    expect(readFileSync(file, 'utf8')).toBe(FILES.comments);
  });

  test.each([
    ['{\n  "a": 1\n  "b": 2\n}', /line 3/],
    ['[]', /does not hold an object/],
    ['{"hooks": {"Before": "x"}}', /"hooks.Before" is not a list/],
    ['{"env": null}', /"env" is not an object/],
    [Buffer.from('{"a": "\xe9"}', 'latin1'), /not UTF-8/],
  ])('%s is refused, and left as it is', (text, why) => {
    const { home, file, plan } = setUp(text);
    expect(() => describePlan(plan)).toThrow(why);
    expect(() => applyPlan(home, plan)).toThrow(why);
    expect(readFileSync(file)).toEqual(Buffer.from(text));
    expect(allRecords(home)).toEqual([]);
  });

  test('the description names the value that is replaced', () => {
    expect(describePlan(setUp(FILES['a value to replace']).plan)[0]).toContain('in place of "/mine/wrap"');
  });
});

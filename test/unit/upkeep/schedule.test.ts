import { mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { workspacePaths, type WorkspacePaths } from '../../../src/base/paths';
import { projectRecord, recordProject } from '../../../src/base/project-record';
import { KEPT_FOR, nextStep, standingOf, vanishedFile } from '../../../src/upkeep/schedule';
import { workIn } from '../../../src/upkeep/work';
import { writeFiles } from '../../support/fixture';

let base: string;
let paths: WorkspacePaths;

beforeEach(() => {
  base = realpathSync(mkdtempSync(join(tmpdir(), 'bh-upkeep-')));
  paths = workspacePaths(join(base, 'code/trees/app'), join(base, 'state'));
  mkdirSync(paths.root, { recursive: true });
  recordProject(paths);
});
afterEach(() => rmSync(base, { recursive: true }));

const standing = () => standingOf(paths.home, 'workspaces', paths.id);
const remove = (path: string) => rmSync(join(base, path), { recursive: true });

function amend(change: (folder, index: number) => object) {
  const record = projectRecord(paths).read();
  projectRecord(paths).write({
    ...record,
    folders: record.folders.map((folder, index) => ({ ...folder, ...change(folder, index) })),
  });
}

test.each([
  ['left alone', 'present', () => {}],
  ['deleted', 'gone', () => remove('code/trees/app')],
  ['deleted with the folders above it', 'gone', () => remove('code')],
  [
    'deleted, and its parent made again',
    'gone',
    () => (remove('code'), mkdirSync(dirname(paths.root), { recursive: true })),
  ],
  ['deleted, and another made beside it', 'gone', () => (remove('code/trees/app'), mkdirSync(`${paths.root}2`))],
  ['renamed', 'renamed', () => renameSync(paths.root, `${paths.root}.old`)],
  ['in a folder that was renamed', 'renamed', () => renameSync(join(base, 'code'), join(base, 'code.old'))],
])('a project that is %s is %s', async (_, presence, change) => {
  // Birth times are as coarse as the kernel's tick.
  await new Promise((resolve) => setTimeout(resolve, 20));
  change();
  expect((await standing()).presence).toBe(presence);
});

test.each([
  ['it was on another device', (_, index) => (index < 2 ? { device: '1' } : {})],
  ['its parent was a mount point', (_, index) => (index === 1 ? { mounted: true } : {})],
  ['the record is of another computer', () => ({ inode: '1', born: '1' })],
])('a missing project is not taken for deleted when %s', async (_, change) => {
  amend(change);
  remove('code/trees');
  expect(await standing()).toMatchObject({ presence: 'unreachable' });
  expect(nextStep(await standing())).toBeUndefined();
});

test('a restart that renumbers the disks hides no deletion', async ({ skip }) => {
  if (!projectRecord(paths).read().folders[1].born) skip();
  amend(({ device }) => ({ device: `9${device}` }));
  remove('code/trees/app');
  expect((await standing()).presence).toBe('gone');
});

test('the count starts when the project is first missed, and afresh after it was back', async () => {
  remove('code/trees/app');
  const { since } = (await standing()).vanished;
  expect(nextStep(await standing())).toEqual({ frees: 'copy', at: since + KEPT_FOR.copyMs });
  vanishedFile(paths.state).write({ since: 5 });
  expect(nextStep(await standing())).toEqual({ frees: 'all', at: 5 + KEPT_FOR.recordsMs });
  mkdirSync(paths.root);
  recordProject(paths);
  remove('code/trees/app');
  expect((await standing()).vanished.since).toBeGreaterThanOrEqual(since);
});

test('a renamed project keeps its copy to the end, and a failed try is not repeated at once', async () => {
  renameSync(paths.root, `${paths.root}.old`);
  expect(nextStep(await standing()).frees).toBe('all');
  const triedAt = Date.now();
  vanishedFile(paths.state).write({ since: 5, triedAt });
  expect(nextStep(await standing()).at).toBe(triedAt + KEPT_FOR.retryMs);
});

test.each(['{', '{"version":2}'])('a record that reads %s is never due', async (text) => {
  remove('code');
  writeFileSync(projectRecord(paths).path, text);
  expect(nextStep(await standing())).toBeUndefined();
});

test.each([
  ['files/held/holds.jsonl', 'garbage'],
  ['files/copies/a/notes.jsonl', ''],
  ['files/set-aside/today/file', 'work'],
  ['folders/sibling/files/copies/a/notes.jsonl', '{"version":1}\n[["marker","m"],["unlanded","[\\"a rebase\\"]"]]\n'],
])('%s counts as work', (path, text) => {
  expect(workIn(paths)).toEqual({ held: 0, unlanded: [] });
  writeFiles(paths.state, { [path]: text });
  expect(workIn(paths).unlanded).toHaveLength(1);
});

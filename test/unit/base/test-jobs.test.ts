import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { deal, selectJobs } from '../../../scripts/testbed/jobs';

const filesOf = (project) =>
  readdirSync(new URL(`../../${project}`, import.meta.url), { recursive: true })
    .filter((file) => file.endsWith('.test.ts'))
    .map((file) => `test/${project}/${file}`)
    .sort();
const lanes = (jobs) => jobs.map(({ lane, tag }) => `${lane.tier} ${lane.user} ${tag ?? 'whole'}`).sort();

test.each(['unit', 'system', 'browser', 'registry'])('each file of %s is in exactly one shard', (project) => {
  const shards = selectJobs([]).filter((job) => job.project === project);
  expect(shards.flatMap(({ files }) => files).sort()).toEqual(filesOf(project));
});

test('each tier runs the whole conformance suite, and the full matrix does so as both users', () => {
  const matrix = (asRoot) =>
    ['container', 'gvisor', 'process']
      .flatMap((tier) => [`${tier} ordinary whole`, `${tier} root ${asRoot}`])
      .concat('microvm root whole')
      .sort();
  expect(lanes(selectJobs(['conformance']))).toEqual(matrix('both-users'));
  expect(lanes(selectJobs(['conformance'], { fullMatrix: true }))).toEqual(matrix('whole'));
});

test('a word picks jobs by name, or else files by path, and one that picks nothing is refused', () => {
  expect(selectJobs(['gvisor', 'eslint']).map(({ name }) => name)).toEqual([
    'conformance gvisor ordinary',
    'lint eslint',
    'conformance gvisor root',
  ]);
  expect(selectJobs(['test-jobs'])).toMatchObject([{ name: 'unit', files: ['test/unit/base/test-jobs.test.ts'] }]);
  expect(() => selectJobs(['no-such'])).toThrow(/The jobs are: browser/);
});

test('shards weigh about the same, and none is empty', () => {
  expect(deal([1, 5, 2, 3, 1], 2, Number)).toEqual([
    [5, 1],
    [3, 2, 1],
  ]);
  expect(deal([1], 4, Number)).toEqual([[1]]);
});

import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { deal, selectJobs } from '../../../scripts/testbed/jobs';
import { SLOW_FILES } from '../../../scripts/testbed/slow-files';
import { TIER_NAMES } from '../../../src/policy/types';

const filesOf = (project) =>
  readdirSync(new URL(`../../${project}`, import.meta.url), { recursive: true })
    .filter((file) => file.endsWith('.test.ts'))
    .map((file) => `test/${project}/${file}`)
    .sort();
const filesIn = (jobs) => jobs.flatMap(({ files }) => files).sort();
const quickAndSlow = () => [...selectJobs([]), ...selectJobs([], 'slow')];
const lanes = (jobs) => jobs.map(({ lane, tag }) => `${lane.tier} ${lane.user} ${tag ?? 'whole'}`).sort();

test.each(['unit', 'system', 'browser', 'registry', 'mac'])('each file of %s is in exactly one shard', (project) => {
  for (const jobs of [quickAndSlow(), selectJobs([], 'all')])
    expect(filesIn(jobs.filter((job) => job.project === project))).toEqual(filesOf(project));
});

test.each(TIER_NAMES)('the quick and the slow run together have each conformance file once on %s', (tier) => {
  const jobs = quickAndSlow().filter(
    ({ name, lane, tag }) => name.startsWith('conformance') && lane.tier === tier && !tag,
  );
  expect(filesIn(jobs)).toEqual(filesOf('conformance'));
});

test('the other settings run files that exist, and only with the slow ones', () => {
  const others = (scope) => selectJobs(['Mac', 'Node'], scope).filter(({ project }) => project === 'conformance');
  expect(others('quick')).toEqual([]);
  expect(others('slow').map(({ node, lane }) => node ?? lane.macImage)).toEqual([expect.any(String), 22, 24]);
  expect(filesOf('conformance')).toEqual(expect.arrayContaining(filesIn(others('slow'))));
});

test('each file that is listed as slow exists', () => {
  const known = ['unit', 'browser', 'system', 'registry', 'conformance'].flatMap(filesOf);
  expect(SLOW_FILES.filter((file) => !known.includes(file))).toEqual([]);
});

test('each tier runs as an ordinary user, and the full matrix runs whole as root too', () => {
  const matrix = (asRoot) =>
    ['container', 'gvisor', 'process']
      .flatMap((tier) => [`${tier} ordinary whole`, `${tier} root ${asRoot}`])
      .concat('microvm root whole')
      .sort();
  const jobs = quickAndSlow().filter(({ name }) => name.startsWith('conformance'));
  expect([...new Set(lanes(jobs))]).toEqual(matrix('both-users'));
  expect(lanes(selectJobs(['conformance'], 'all'))).toEqual(matrix('whole'));
});

test('a word picks jobs by name, or else files by path, and one that picks nothing is refused', () => {
  expect(selectJobs(['process', 'eslint']).map(({ name }) => name)).toEqual([
    'conformance process ordinary',
    'lint eslint',
    'conformance process root',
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

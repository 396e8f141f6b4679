import { beforeAll, expect, test } from 'vitest';
import { BOTH_USERS, createFixture, ON_CLUSTER, TIER } from '../support/fixture';

const NO_PROCESS_LIMIT = ON_CLUSTER && TIER === 'container';

let box;
let notes: string;

const alerted = (code: string) =>
  expect.poll(box.events).toContainEqual(expect.objectContaining({ kind: 'limit', code }));

beforeAll(async () => {
  box = await createFixture({
    policy: { limits: { memory: TIER === 'microvm' ? '256m' : '128m', processes: 32, cpus: 1 } },
  });
  const first = await box.run('echo started');
  expect(first.stdout).toBe('started');
  notes = first.stderr;
});

test('only a pod, and the process tier of an ordinary user, may lack a limit, and it says so', BOTH_USERS, async () => {
  const status = (await box.cli(['status'])).stdout;
  if (NO_PROCESS_LIMIT) expect(notes.match(/\w+ limit is not enforced/g)).toEqual(['process limit is not enforced']);
  else if (TIER !== 'microvm' && (TIER !== 'process' || process.getuid() === 0))
    expect(notes + status).not.toContain('not enforced');
  for (const note of notes.match(/The \w+ limit is not enforced/g) ?? []) expect(status).toContain(note);
});

test(
  'of 64 sleepers at most 32 start, the sandbox lives, and an alert names the limit',
  BOTH_USERS,
  async ({ skip }) => {
    if (NO_PROCESS_LIMIT) skip();
    const { stdout } = await box.run(
      'i=0; while [ $i -lt 64 ]; do sleep 921 >/dev/null 2>&1 & echo started; i=$((i+1)); done',
    );
    const started = stdout.split('\n').length;
    expect(started).toBeGreaterThan(24);
    expect(started).toBeLessThanOrEqual(32);
    await alerted('process-limit');
    expect((await box.client.call('status')).state).toBe('running');
    await box.client.call('stop', {});
  },
);

test('300 MB cannot be had, and an alert names the limit', BOTH_USERS, async ({ skip }) => {
  const take = (megabytes: number) =>
    box.run(`dd if=/dev/zero of=/dev/null bs=${megabytes}M count=1 2>/dev/null && echo had`);
  expect((await take(16)).stdout).toBe('had');
  if (notes.includes('The memory limit is not enforced')) {
    console.warn('SKIPPED: the memory limit, which this user has no cgroup for.');
    skip();
  }
  expect((await take(300)).stdout).toBe('');
  await alerted('memory-limit');
  expect((await take(16)).stdout).toBe('had');
});

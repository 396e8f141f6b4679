import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { onCluster } from '../support/kubernetes/boxes';
import { printed } from '../support/processes';

type Setting = Awaited<ReturnType<typeof onCluster>>;

async function drain({ link, name }: Setting): Promise<void> {
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: name() } };
  // What `kubectl drain` asks for each pod. Draining the one node would take other tests' pods too.
  await link.admin(
    ['create', '--raw', `/api/v1/namespaces/agents/pods/${name()}/eviction`, '-f', '-'],
    JSON.stringify(eviction),
  );
}

test.each<[string, (setting: Setting) => unknown, RegExp]>([
  ['the pod is deleted', ({ admin, name }) => admin('delete', 'pod', name()), /its pod on test\/agents was deleted/],
  ['the pod is evicted by a drain', drain, /was evicted, as when its node is drained/],
  ['the stream drops', ({ link }) => link.cut(), /the connection to its pod .*was lost/],
  ['the API server restarts', ({ link }) => link.restartApiServer(), /the connection to its pod .*was lost/],
])('when %s during a command, it says so and nothing is lost', async (_, cause, words) => {
  const setting = await onCluster({}, {}, { files: { 'mine.txt': 'mine\n' } });
  const { box, link } = setting;
  await box.run('echo landed > landed.txt; echo home > ~/cache', { reject: true });
  const running = box.start(['run', '--', 'sh', '-c', 'echo during > during.txt; echo up; exec sleep 600']);
  await printed(running, 'up');
  await cause(setting);
  const { exitCode, stderr } = await running;
  expect(stderr).toMatch(words);
  expect(stderr).toMatch(/run the command again/i);
  expect(exitCode).toBe(125);
  expect(box.events().filter(({ kind }) => kind === 'escape')).toEqual([]);
  expect(box.read('landed.txt')).toBe('landed\n');

  await expect.poll(() => link.admin(['get', '--raw', '/readyz'])).toBe('ok');
  const again = await box.run('cat mine.txt landed.txt during.txt ~/cache');
  expect(again.stdout, again.stderr).toBe('mine\nlanded\nduring\nhome');
  expect(box.read('during.txt')).toBe('during\n');
});

const hasEnded = (pod): boolean =>
  pod.status.phase === 'Succeeded' && 'terminated' in pod.status.initContainerStatuses[1].state;

async function killSupervisor({ box }: Setting): Promise<void> {
  process.kill((await box.client.call('status')).supervisor.pid, 'SIGKILL');
}

/** The supervisor's watchdog cannot delete the pod either, as when the whole computer is gone. */
function vanish(setting: Setting): Promise<void> {
  setting.link.signIn({ token: 'expired' });
  return killSupervisor(setting);
}

test('the pod of a supervisor that is killed is deleted', async () => {
  const setting = await onCluster();
  await setting.box.run('sleep 600 >/dev/null 2>&1 &', { reject: true });
  await killSupervisor(setting);
  await expect.poll(setting.pod, { interval: 1000 }).toBeNull();
});

test('a pod ends by itself when its client hangs up, and the next start clears it away', async () => {
  const setting = await onCluster();
  const { box, link, pod } = setting;
  await box.run('echo kept > ~/cache; sleep 600 >/dev/null 2>&1 &', { reject: true });
  await vanish(setting);
  await expect.poll(pod, { interval: 1000 }).toSatisfy(hasEnded);
  link.signIn();
  const again = await box.run('cat ~/cache');
  expect(again.stdout, again.stderr).toBe('kept');
});

test('an idle pod lasts while its client does, and ends by itself when that vanishes without a word', async () => {
  // The pod then waits for 60 seconds.
  const setting = await onCluster({}, {}, { env: { BULKHEAD_PATIENCE: '3' } });
  const { box, link, pod } = setting;
  await box.run('true', { reject: true });
  await sleep(70_000);
  expect((await pod()).status.phase).toBe('Running');
  link.silence();
  await vanish(setting);
  await expect.poll(pod, { interval: 3000 }).toSatisfy(hasEnded);
});

import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { Fixture } from '../support/fixture';
import { newNamespace, onCluster } from '../support/kubernetes/boxes';
import { onCluster as existing } from '../support/processes';

/** It makes the wait for a pending pod 60 seconds. */
const IMPATIENT = { env: { BULKHEAD_PATIENCE: '6' } };

async function expectRefused(box: Fixture, cause: RegExp, fix: RegExp): Promise<void> {
  const { exitCode, stderr } = await box.run('touch ran');
  expect(stderr).toMatch(cause);
  expect(stderr).toMatch(fix);
  expect([exitCode, existsSync(`${box.root}/ran`)]).toEqual([125, false]);
}

test.each([
  [
    'an image that cannot be pulled',
    { image: 'images.test/none:1' },
    {},
    /could not pull the image images.test\/none/,
    /Set `image`/,
  ],
  [
    'a helper that cannot be pulled',
    {},
    { helperImage: 'images.test/none:1' },
    /could not pull/,
    /kubernetes.helperImage/,
  ],
  [
    'an unknown RuntimeClass',
    { tier: 'gvisor' },
    { runtimeClasses: { gvisor: 'none' } },
    /no such RuntimeClass/,
    /runtimeClasses/,
  ],
  [
    'a runtime that the node lacks',
    { tier: 'gvisor' },
    { runtimeClasses: { gvisor: 'absent' } },
    /lacks the tier's runtime/,
    /install it/,
  ],
  [
    'runc named as gVisor',
    { tier: 'gvisor' },
    { runtimeClasses: { gvisor: 'runc-as-other' } },
    /kernel is not gVisor's/,
    /Nothing ran/,
  ],
  [
    'a microVM that cannot be proved',
    { tier: 'microvm' },
    { runtimeClasses: { microvm: 'runc-as-other' } },
    /cannot get resource "nodes"/,
    /role/,
  ],
  ['an unknown context', {}, { context: 'other' }, /no context named other/, /one of these: test/],
])('%s is refused, and leaves no pod', async (_, policy, kubernetes, cause, fix) => {
  const { box } = await onCluster(policy, kubernetes);
  await expectRefused(box, cause, fix);
  expect(await existing(box, 'pods')).toEqual([]);
});

test('runc named as a microVM is found out by its kernel', async ({ onTestFinished }) => {
  const { box, link } = await onCluster({ tier: 'microvm' }, { runtimeClasses: { microvm: 'runc-as-other' } });
  await link.admin(['create', 'clusterrole', 'nodes', '--verb=get', '--resource=nodes']);
  await link.admin(['create', 'clusterrolebinding', 'nodes', '--clusterrole=nodes', '--user=developer']);
  onTestFinished(async () => void (await link.admin(['delete', 'clusterrole,clusterrolebinding', 'nodes'])));
  await expectRefused(box, /shares its node's kernel/, /Nothing ran/);
});

test.each([
  ['room', { limits: { memory: '4000g' } }, {}, /still pending.*Insufficient memory/, /Lower `limits.memory`/],
  ['a volume', {}, { storageClass: 'none' }, /still pending.*PersistentVolumeClaim/, /kubernetes.storageClass/],
])('a pod that waits for %s says so, and is taken back', async (_, policy, kubernetes, cause, fix) => {
  const { box } = await onCluster(policy, kubernetes, IMPATIENT);
  await expectRefused(box, cause, fix);
  expect(await existing(box, 'pods')).toEqual([]);
});

test('a quota is named, by doctor too, and has room for a restart', async () => {
  const namespace = await newNamespace();
  const [one, two] = [await onCluster({}, { namespace }), await onCluster({}, { namespace })];
  await one.link.admin(['-n', namespace, 'create', 'quota', 'one', '--hard=pods=1']);
  await one.link.admin(['-n', namespace, 'wait', '--for=jsonpath={.status.used.pods}=0', 'quota/one']);
  await one.box.run('true', { reject: true });
  await expectRefused(two.box, /no quota left.*pods=1/, /bulkhead list/);
  expect((await two.box.cli(['doctor'])).stdout).toContain('no quota left');
  await one.box.cli(['stop']);
  expect(await one.box.run('echo again')).toMatchObject({ stdout: 'again' });
});

test('a namespace that forbids the loss of the interface is refused, with the fix', async () => {
  const { box } = await onCluster(
    {},
    { namespace: await newNamespace((text) => text.replace('privileged', 'baseline')) },
  );
  await expectRefused(box, /forbids the step that takes a pod off the network/, /enforce=privileged/);
});

test('a missing right is named', async () => {
  const { box } = await onCluster(
    {},
    { namespace: await newNamespace((text) => text.replace(/.*pods\/exec.*\n/, '')) },
  );
  expect((await box.cli(['doctor'])).stdout).toContain('you may not create pods/exec, get pods/exec');
  await expectRefused(box, /does not give you a right.*pods\/exec/, /Set up a namespace/);
});

test('an expired credential leaves a running sandbox alone, and stops the next start until a new sign-in', async () => {
  const { box, link } = await onCluster();
  await box.run('echo kept > ~/cache', { reject: true });
  link.signIn({ token: 'expired' });
  expect((await box.run('echo still')).stdout).toBe('still');
  await box.cli(['stop']);
  await expectRefused(box, /may have expired/, /Sign in again/);
  link.signIn();
  expect((await box.run('cat ~/cache')).stdout).toBe('kept');
});

test('with no kubectl, or a kubeconfig in the project, nothing is asked of a cluster', async () => {
  const inProject = await onCluster({}, {}, { env: { KUBECONFIG: 'kubeconfig' } });
  await expectRefused(inProject.box, /in a folder that the sandbox can write/, /Move it/);
  const bare = await onCluster({}, {}, { env: { PATH: '/nonexistent' } });
  await expectRefused(bare.box, /`kubectl` is not on your PATH/, /Install kubectl/);
});

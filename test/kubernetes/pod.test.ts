import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, type AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { expect, test } from 'vitest';
import { onCluster } from '../support/kubernetes/boxes';
import { onCluster as existing } from '../support/processes';
import { listed } from '../support/vanished';

test('a pod has no network, token or service variables, logs nothing, and restarts warm', async () => {
  const { box, admin, name, pod } = await onCluster(
    { tier: undefined, image: 'busybox:1.37', limits: { memory: '256m', cpus: 0.25 } },
    {},
    { name: 'code/$(KUBERNETES_PORT) é', files: { 'a.txt': 'private words' } },
  );
  const line = 'cat a.txt; echo; ls /sys/class/net; ls /var/run/secrets; env | grep -c KUBERNETES_SERVICE';
  const first = await box.run(`${line}; echo $FROM_IMAGE $BULKHEAD_TIER; echo kept > ~/code/cache; id -un > b.txt`);
  expect(first.stdout, first.stderr).toMatch(/^private words\n(?!.*eth0)[^]*lo\n[^]*0\nyes container$/);
  expect(first.stdout).not.toMatch(/eth0|kubernetes/);
  expect(box.read('b.txt').trim()).toBe((await box.host('id -un')).stdout);
  const amounts = { cpu: '250m', memory: '268435456' };
  expect((await pod()).spec.initContainers[1].resources).toEqual({ requests: amounts, limits: amounts });
  expect(await admin('logs', name(), '--all-containers')).toBe('');

  await box.cli(['stop'], { reject: true });
  expect(await existing(box, 'pods')).toEqual([]);
  expect((await box.run('cat ~/code/cache')).stdout).toBe('kept');
});

test('doctor, list, reset and prune know the cluster, whatever the policy says by then', async () => {
  const { box, admin, name, link } = await onCluster({}, { storageSize: '1Gi' });
  const doctor = await box.cli(['doctor']);
  expect(doctor.stdout).toMatch(/ok {2}container +a pod on the Kubernetes cluster test\/agents/);
  expect(doctor.stdout).toMatch(/no {2}microvm +The policy names no RuntimeClass/);
  expect((await box.cli(['doctor', '--report'])).stdout).not.toContain('test/agents');

  await box.run('echo kept > ~/cache', { reject: true });
  const [entry] = await listed(box);
  expect(entry).toMatchObject({ tier: 'container', state: 'running', clusters: ['test/agents'] });
  expect(entry.diskBytes).toBeGreaterThanOrEqual(2 ** 30);
  expect((await box.cli(['list'])).stdout).toContain('On the cluster test/agents.');

  const left = (claim: string) => admin('get', 'pod,pvc', claim, '--ignore-not-found', '-o', 'name');
  const first = name();
  await box.cli(['reset'], { reject: true });
  expect((await box.run('ls ~/cache || echo empty')).stdout).toBe('empty');
  await expect.poll(() => left(first)).toBe('');

  const second = name();
  box.setPolicy({ tier: 'process' });
  const pruned = await box.cli(['prune', '--all', '--yes'], { env: { KUBECONFIG: undefined } });
  expect(pruned.exitCode, pruned.stderr).toBe(0);
  await expect.poll(() => link.admin(['-n', 'agents', 'get', 'pod,pvc', second, '--ignore-not-found'])).toBe('');
});

test('a claim that somebody deleted is made anew, and no file of the project is taken for deleted', async () => {
  const { box, admin, name } = await onCluster({}, {}, { files: { 'a.txt': 'a' } });
  await box.run('echo b > b.txt', { reject: true });
  await box.cli(['stop']);
  await admin('delete', 'pvc', name());
  const again = await box.run('cat a.txt b.txt');
  expect(again).toMatchObject({ stdout: 'ab', stderr: expect.stringContaining('start empty') });
});

test("a credential plug-in signs in with the user's own home, under `verify` too", async () => {
  const { box, link } = await onCluster();
  const answer = {
    apiVersion: 'client.authentication.k8s.io/v1',
    kind: 'ExecCredential',
    status: { token: link.token },
  };
  box.write({ '../login': '#!/bin/sh\necho >> ~/logins; cat ~/session', '../session': JSON.stringify(answer) });
  chmodSync(`${box.home}/login`, 0o755);
  link.signIn({ exec: { apiVersion: answer.apiVersion, command: `${box.home}/login`, interactiveMode: 'Never' } });
  const verified = await box.cli(['verify', '--tier', 'container']);
  expect(verified.exitCode, verified.stdout + verified.stderr).toBe(0);
  expect(readFileSync(`${box.home}/logins`).length).toBeGreaterThan(0);
});

test.for(['kubeconfig', 'HTTPS_PROXY'])('a cluster is reached through the proxy of %s', async (by, context) => {
  const proxy = createServer();
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  context.onTestFinished(() => void proxy.close());
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const { box, link } = await onCluster({}, {}, { env: by === 'HTTPS_PROXY' ? { HTTPS_PROXY: url } : {} });
  proxy.on('connect', (_, client) => {
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(client, connect(link.port, '127.0.0.1'), client, () => {});
  });
  // Nothing listens at that address, so only the proxy leads to the cluster.
  const route = { server: 'https://203.0.113.64:6443', 'tls-server-name': '127.0.0.1' };
  link.signIn(undefined, { ...route, ...(by === 'kubeconfig' && { 'proxy-url': url }) });
  const ran = await box.run('echo through');
  expect(ran.stdout, ran.stderr).toBe('through');
});

test.each([
  ["refuses a pod on its node's network", { hostNetwork: true }, {}, /share nothing with its node/],
  ["refuses a node's folder", { volumes: [{ name: 'a', hostPath: { path: '/none' } }] }, {}, /an emptyDir or a claim/],
  ["refuses a service account's token", { automountServiceAccountToken: true }, {}, /an emptyDir or a claim/],
  ['refuses more capabilities', {}, { capabilities: { add: ['SYS_ADMIN'] } }, /only a sandbox's privileges/],
  ['refuses a pod without AppArmor', {}, { appArmorProfile: { type: 'Unconfined' } }, /stay as the node has them/],
  ['admits a plain pod', {}, {}, /^$/],
])('the documented admission policy %s', async (_, more, securityContext, answer) => {
  const { box } = await onCluster();
  const containers = [{ name: 'a', image: 'a', securityContext }];
  const spec = { automountServiceAccountToken: false, containers, ...more };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec };
  const line = "kubectl create --raw '/api/v1/namespaces/agents/pods?dryRun=All' -f -";
  expect((await box.host(line, { input: JSON.stringify(pod) })).stderr).toMatch(answer);
});

import { symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { restartReason } from '../../../src/policy/keys/restart';
import { assertSupported, confirmPod, RIGHTS } from '../../../src/tiers/kubernetes/checks';
import { endingOf, kubectlFault } from '../../../src/tiers/kubernetes/faults';
import { assertOutOfReach, kubectlEnvironment, KUBECTL_VARIABLES } from '../../../src/tiers/kubernetes/kubeconfig';
import { bytesOf } from '../../../src/tiers/kubernetes/objects';
import { planPod, unwantedChanges } from '../../../src/tiers/kubernetes/plan';
import { systemRefusal } from '../../../src/tiers/system';
import { automaticTiers, placeOfTier, traitsOf } from '../../../src/tiers/traits';
import { documentedSetUp } from '../../support/kubernetes/cluster';
import { policyOf, scratch } from '../policy/support';

const kubernetes = { context: 'dev', namespace: 'agents', runtimeClasses: { gvisor: 'runsc' } };
const policy = policyOf({ kubernetes, limits: { memory: '1g', cpus: 0.5 } });
const podOf = (more = {}) =>
  planPod({
    tier: 'container',
    name: 'bulkhead-1',
    image: 'theirs',
    identity: { uid: 1000, gid: 1000, name: 'u', home: '/home/u' },
    workspace: '/home/u/app',
    limits: policy.limits,
    settings: policy.kubernetes,
    ...more,
  });

describe('the policy', () => {
  test.each([{ context: 'a' }, { storageClass: 'a' }, { runtimeClasses: { gvisor: 'a' } }])(
    '%o moves every tier but process, and the automatic choice',
    (keys) => {
      const moved = policyOf({ kubernetes: keys });
      const backends = (['process', 'container', 'gvisor', 'microvm'] as const).map(
        (tier) => traitsOf(tier, moved).backend,
      );
      expect(backends).toEqual(['bubblewrap', 'kubernetes', 'kubernetes', 'kubernetes']);
      expect([automaticTiers(moved), automaticTiers(policyOf({}))]).toEqual([['container'], ['process', 'container']]);
      expect(restartReason({ tier: 'process', policy: policyOf({}) }, moved)).toMatch(/cluster/);
    },
  );

  test('says where each tier runs', () => {
    expect(placeOfTier('gvisor', policy)).toBe('on the cluster dev, in agents');
    expect(placeOfTier('process', policy)).toBe('on your computer');
  });

  test.each([
    ['microvm', {}, /no RuntimeClass/],
    ['container', { image: 'host' }, /"image": "host"/],
    ['container', { files: { mode: 'direct' } }, /direct/],
    ['container', { files: { share: ['data'] } }, /files.share/],
    ['container', { files: { read: ['/opt'] } }, /files.read/],
  ] as const)('%s with %o is refused', (tier, more, cause) => {
    const context = { paths: scratch().paths, policy: policyOf({ kubernetes, ...more }), env: { HOME: '/home/u' } };
    expect(() => assertSupported(tier, context)).toThrow(cause);
  });

  test.each([{ admin: true }, { docker: true }, { setup: ['true'] }])('system: %o is refused', (system) => {
    expect(systemRefusal('gvisor', policyOf({ kubernetes, system }))?.message).toMatch(/on a cluster has no root/);
    expect(systemRefusal('gvisor', policyOf({ system }))).toBeUndefined();
  });
});

describe('the pod', () => {
  test("has no mount for a project that is within another folder's copy", () => {
    const mounts = (root: string) =>
      podOf({ gated: [{ id: 'a', root }], workspace: '/code/top/app' })
        .spec.initContainers[1]!.volumeMounts.map(({ mountPath }) => mountPath)
        .filter((path) => path.startsWith('/code'));
    expect([mounts('/code/top'), mounts('/code/lib')]).toEqual([['/code/top'], ['/code/lib', '/code/top/app']]);
  });

  test("has the limits as requests too, and only the helper's image has the network", () => {
    const { initContainers, containers } = podOf().spec;
    const amounts = { memory: String(2 ** 30), cpu: '500m' };
    expect(initContainers[1]!.resources).toEqual({ requests: amounts, limits: amounts });
    expect(
      [...initContainers, ...containers].map(({ image, securityContext }) => [image, securityContext.capabilities.add]),
    ).toEqual([
      ['busybox:1.37', expect.arrayContaining(['NET_ADMIN'])],
      ['theirs', []],
      ['theirs', []],
    ]);
    expect([podOf(), podOf({ tier: 'gvisor' })].map(({ spec }) => spec.runtimeClassName)).toEqual([undefined, 'runsc']);
  });

  test('keeps a path that looks like a variable as it is', () => {
    expect(podOf({ workspace: '/a/$(KUBERNETES_PORT)' }).spec.containers[0]!.command.at(-1)).toContain('/a/$$(KUB');
  });

  test.each([
    [(spec) => (spec.hostNetwork = true), 'it set hostNetwork'],
    [(spec) => spec.containers.push({ name: 'mesh' }), 'it added the container mesh'],
    [(spec) => spec.volumes.push({ name: 'token', projected: {} }), 'it added the volume token'],
    [(spec) => (spec.volumes[0] = { name: 'guest', hostPath: {} }), 'it added the volume guest'],
    [(spec) => spec.initContainers[1].env.push({ name: 'A', valueFrom: {} }), 'it changed the container sandbox'],
    [(spec) => delete spec.initContainers[1].restartPolicy, 'it changed the container sandbox'],
    [(spec) => (spec.runtimeClassName = 'runc'), 'it changed the RuntimeClass'],
    [(spec) => Object.assign(spec.containers[0], { image: 'mirror/theirs', resources: {} }), undefined],
  ])('notices what admission did (%#)', (change, words) => {
    const admitted = podOf({ tier: 'gvisor' });
    change(admitted.spec);
    expect(unwantedChanges(podOf({ tier: 'gvisor' }), admitted)).toEqual(words ? [words] : []);
  });

  test('the documented role is the one that `doctor` asks for', () => {
    const rules = [...documentedSetUp()[0]!.matchAll(/resources: \[(.*?)\], verbs: \[(.*?)\]/g)];
    expect(Object.fromEntries(rules.map(([, resource, verbs]) => [resource, verbs!.split(', ')]))).toEqual(RIGHTS);
  });
});

describe('the proof at the start', () => {
  const facts = {
    interfaces: ['lo'],
    capabilities: '0',
    noNewPrivileges: true,
    uid: 1,
    bootId: 'own',
    kernelBanner: 'Linux',
  };
  const greeting = { env: ['KUBERNETES_SERVICE_HOST='], secrets: [] };
  const evidence = { facts, greeting, uid: 1, nodeBootId: 'node' };

  test.each(['container', 'microvm'] as const)('passes a good %s', (tier) => {
    expect(() => confirmPod(tier, evidence)).not.toThrow();
  });

  test.each([
    ['container', { facts: { ...facts, interfaces: ['lo', 'eth0'] } }, /network device/],
    ['container', { greeting: { ...greeting, secrets: ['/run/secrets/a'] } }, /token/],
    ['container', { greeting: { ...greeting, env: ['KUBERNETES_SERVICE_HOST=10.0.0.1'] } }, /service variables/],
    ['gvisor', {}, /not gVisor's/],
    ['microvm', { nodeBootId: 'own' }, /node's kernel/],
    ['microvm', { nodeBootId: undefined }, /node's kernel/],
    ['microvm', { facts: { ...facts, kernelBanner: 'gVisor' } }, /is gVisor's/],
  ] as const)('fails %s with %j', (tier, more, cause) => {
    expect(() => confirmPod(tier, { ...evidence, ...more })).toThrow(cause);
  });
});

describe('kubectl', () => {
  test('never reads a kubeconfig that a sandbox can write, by any name', () => {
    const { base, paths, write } = scratch();
    symlinkSync(write('project/config', ''), `${base}/link`);
    const check = (KUBECONFIG: string) => () =>
      assertOutOfReach(kubectlEnvironment(paths.root, { KUBECONFIG }).KUBECONFIG, [paths.root]);
    for (const name of ['config', `/else:${paths.root}/new`, `${base}/link`]) expect(check(name)).toThrow(/can write/);
    expect(check(`${base}/config`)).not.toThrow();
  });

  test("gets the real home and proxy under `verify`'s made-up ones", () => {
    const env = { HOME: '/made-up', HTTPS_PROXY: 'made-up', [KUBECTL_VARIABLES]: '{"HOME":"/home/u"}' };
    expect(kubectlEnvironment('/app', env)).toMatchObject({ HOME: '/home/u', KUBECONFIG: '/home/u/.kube/config' });
    expect(kubectlEnvironment('/app', env).HTTPS_PROXY).toBeUndefined();
  });

  test("a cluster's words stay text", () => {
    expect(kubectlFault(kubernetes, 'no\u001b[2J').message).toContain('no\\x1b[2J');
  });

  test("a node's eviction keeps its reason, and quantities are read", () => {
    const status = { phase: 'Failed', reason: 'Evicted', message: 'The node was low on resource: memory.' };
    expect(endingOf(kubernetes, { ...podOf(), status })?.cause).toMatch(/evicted by its node \(The node was low on/);
    expect(['10Gi', '5G', '512', undefined].map((each) => bytesOf(each))).toEqual([10 * 2 ** 30, 5e9, 512, 0]);
  });
});

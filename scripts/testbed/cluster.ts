import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { findProgram } from '../../src/base/programs';
import { writeFiles } from '../../test/support/fixture';
import { documentedSetUp, kubeconfigFor, reachCluster } from '../../test/support/kubernetes/cluster';
import { ROOT, TOOL_CACHE } from '../lib/project';
import { PAUSE_IMAGE, TOOLS_MOUNT, writeImages } from './cluster-images';

const PROGRAMS = join(TOOL_CACHE, 'kubernetes', 'bin');
const GVISOR_SHIM = 'containerd-shim-runsc-v1';

export const isInstalled = (): boolean => existsSync(PROGRAMS);
export const hasGvisorShim = (): boolean => findProgram(GVISOR_SHIM, process.env) !== undefined;

/** `runc-as-other` stands for a RuntimeClass that is not what its name says, and `absent` for one that no node has. */
const RUNTIME_CLASSES = { gvisor: 'runsc', 'runc-as-other': 'runc', absent: 'absent' };

const OBJECTS = [
  {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: 'local', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    provisioner: 'kubernetes.io/host-path',
  },
  ...Object.entries(RUNTIME_CLASSES).map(([name, handler]) => ({
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name },
    handler,
  })),
];

async function settings(folder: string): Promise<Record<string, string>> {
  const tokens = { admin: randomBytes(16).toString('hex'), developer: randomBytes(16).toString('hex') };
  const spec = JSON.parse((await execa('ctr', ['oci', 'spec'])).stdout) as {
    mounts: Array<{ destination: string }>;
    process: { rlimits?: unknown };
  };
  const tools = { destination: TOOLS_MOUNT, type: 'bind', source: '/usr', options: ['rbind', 'ro'] };
  // Kubernetes' own default has neither of these.
  spec.mounts = [...spec.mounts.filter(({ destination }) => destination !== '/run'), tools];
  delete spec.process.rlimits;
  const cri = 'plugins."io.containerd.grpc.v1.cri"';
  return {
    'tokens.csv': `${tokens.admin},admin,admin,system:masters\n${tokens.developer},developer,developer\n`,
    'tokens.json': JSON.stringify(tokens),
    'admin.json': kubeconfigFor(folder, 6443, { token: tokens.admin }),
    'spec.json': JSON.stringify(spec),
    'runsc.toml': '[runsc_config]\n',
    'containerd.toml': `version = 2
root = "${folder}/containerd"
[plugins."io.containerd.internal.v1.opt"]
path = "${folder}/opt"
[${cri}]
sandbox_image = "${PAUSE_IMAGE}"
restrict_oom_score_adj = true
[${cri}.cni]
bin_dir = "/usr/lib/cni"
conf_dir = "${folder}/cni"
[${cri}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "${folder}/spec.json"
[${cri}.containerd.runtimes.runsc]
runtime_type = "io.containerd.runsc.v1"
base_runtime_spec = "${folder}/spec.json"
options = { TypeUrl = "io.containerd.runsc.v1.options", ConfigPath = "${folder}/runsc.toml" }
`,
    'cni/pods.conflist': JSON.stringify({
      cniVersion: '0.4.0',
      name: 'pods',
      plugins: [
        { type: 'bridge', bridge: 'pods', isGateway: true, ipam: { type: 'host-local', subnet: '10.96.0.0/16' } },
      ],
    }),
    'kubelet.json': JSON.stringify({
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      // Only the API server is in this network.
      authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
      authorization: { mode: 'AlwaysAllow' },
      cgroupDriver: 'cgroupfs',
      cgroupsPerQOS: false,
      enforceNodeAllocatable: [],
      makeIPTablesUtilChains: false,
      volumePluginDir: '/run/volume-plugins',
      failSwapOn: false,
      evictionHard: { 'memory.available': '1Mi' },
      imageGCHighThresholdPercent: 100,
      localStorageCapacityIsolation: false,
    }),
  };
}

/** Starts a cluster of our own, set up as docs/kubernetes.md says. It is reached through a socket in its folder. */
export async function startCluster(): Promise<{ folder: string; stop(): Promise<void> }> {
  if (!isInstalled()) throw new Error('The cluster is not installed. Run `bash scripts/setup.sh kubernetes`.');
  const folder = mkdtempSync('/tmp/bh-cluster-');
  chmodSync(folder, 0o755);
  writeFiles(folder, await settings(folder));
  await writeImages(join(folder, 'images'));
  await execa('cp', [join(PROGRAMS, 'kubectl'), join(folder, 'kubectl')]);
  const namespaces = ['--net', '--mount', '--pid', '--fork', '--mount-proc', '--kill-child'];
  const node = execa('unshare', [...namespaces, 'bash', join(ROOT, 'scripts/testbed/cluster.sh'), folder], {
    env: { PATH: `${PROGRAMS}:${process.env.PATH}`, HOME: folder },
    extendEnv: false,
    stdout: 'ignore',
    stderr: { file: join(folder, 'cluster.log') },
    reject: false,
    // Ctrl-C must leave it there to end its pods.
    detached: true,
  });
  const cluster = await reachCluster(folder);
  async function stop(): Promise<void> {
    // The runtime removes a pod's cgroups, which belong to the whole machine.
    await cluster.admin(['delete', 'pods', '-A', '--all', '--grace-period=1', '--timeout=60s']).catch(() => {});
    cluster.close();
    node.stdin.end();
    await node;
    // The pods' parent cgroup. One that another cluster uses is not empty, and stays.
    await execa('sh', ['-c', 'rmdir /sys/fs/cgroup/k8s.io /sys/fs/cgroup/*/k8s.io'], { reject: false });
    await execa('rm', ['-rf', '--one-file-system', folder], { reject: false });
  }
  const until = async (what: string, check: () => unknown): Promise<void> => {
    for (let tries = 0; tries < 400 && node.exitCode === null; tries++, await sleep(1000))
      if (await Promise.resolve(check()).catch(() => false)) return;
    const logs = ['cluster', 'kube-apiserver', 'containerd', 'kubelet'].map((name) => join(folder, `${name}.log`));
    const tails = logs.filter(existsSync).map((log) => `${basename(log)}: ${readFileSync(log, 'utf8').slice(-1500)}`);
    throw new Error(`The cluster's ${what} did not start.\n${tails.join('\n')}`);
  };
  try {
    await until('API server', () => existsSync(join(folder, 'started')));
    writeFileSync(join(folder, 'objects.json'), JSON.stringify({ apiVersion: 'v1', kind: 'List', items: OBJECTS }));
    await cluster.admin(['create', '--validate=false', '-f', join(folder, 'objects.json')]);
    await cluster.admin(['create', '-f', '-'], documentedSetUp().join('---\n'));
    await until('node', () => cluster.admin(['wait', '--for=condition=Ready', 'node/node', '--timeout=30s']));
    await until('controllers', () =>
      cluster.admin(['get', '--raw', '/api/v1/namespaces/agents/serviceaccounts/default']),
    );
  } catch (error) {
    await stop();
    throw error;
  }
  return { folder, stop };
}

/** Runs a task with the cluster that BULKHEAD_TEST_CLUSTER names, or else with one that is started for it. */
export async function withCluster<T>(task: (folder: string) => Promise<T>): Promise<T> {
  if (process.env.BULKHEAD_TEST_CLUSTER) return task(process.env.BULKHEAD_TEST_CLUSTER);
  const cluster = await startCluster();
  process.on('SIGINT', () => {});
  try {
    return await task(cluster.folder);
  } finally {
    await cluster.stop();
  }
}

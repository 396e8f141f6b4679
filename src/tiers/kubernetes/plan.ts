import { isDeepStrictEqual } from 'node:util';
import { isWithin } from '../../base/paths';
import { BROWSER_FILES } from '../../guest-link/browser-files';
import { GUEST_PATH, RUN_FOLDER, SUBCOMMAND } from '../../guest-link/protocol/constants';
import { CLAIM_FOLDER, POD_STEP, POD_WAIT_SECONDS, type PodLayout } from '../../guest-link/protocol/pod';
import type { Limits, Policy, TierName } from '../../policy/types';
import { accountFiles, NAME_SERVICE_FILES, SANDBOX_HOSTNAME, type Identity } from '../identity';
import { TRAITS } from '../traits';
import type { Container, Pod } from './objects';

export const CONTAINER = { prepare: 'prepare', sandbox: 'sandbox', door: 'door' };
export const DEFAULT_HELPER_IMAGE = 'busybox:1.37';
const DEFAULT_STORAGE_SIZE = '10Gi';
const GUEST_FOLDER = '/.bulkhead';
const LABELS = { 'app.kubernetes.io/managed-by': 'bulkhead' };
const SCRATCH = { tmp: '/tmp', 'var-tmp': '/var/tmp', run: RUN_FOLDER, shm: '/dev/shm' };

/** The kubelet sets these whatever `enableServiceLinks` says, unless the container has its own. */
export const SERVICE_VARIABLES = [
  ...['SERVICE_HOST', 'SERVICE_PORT', 'SERVICE_PORT_HTTPS', 'PORT'],
  ...['', '_PROTO', '_PORT', '_ADDR'].map((end) => `PORT_443_TCP${end}`),
].map((name) => `KUBERNETES_${name}`);

/** The guest comes through an exec session. With no client, the pod ends. */
const AWAIT_GUEST = `end=$(($(date +%s) + ${POD_WAIT_SECONDS}))
until [ -e ${GUEST_PATH} ]; do [ "$(date +%s)" -lt $end ] || { echo no client came; exit 1; }; sleep 0.1 || sleep 1; done
exec ${GUEST_PATH} "$@"`;

export interface PodPlan {
  tier: TierName;
  /** Of the pod and of its claim. */
  name: string;
  image: string;
  identity: Identity;
  workspace: string;
  gated?: Array<{ id: string; root: string }>;
  limits: Limits;
  settings: Policy['kubernetes'];
}

export function planClaim(name: string, { storageClass, storageSize }: Policy['kubernetes']): object {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name, labels: LABELS },
    spec: {
      accessModes: ['ReadWriteOnce'],
      storageClassName: storageClass,
      resources: { requests: { storage: storageSize ?? DEFAULT_STORAGE_SIZE } },
    },
  };
}

function layoutOf({ identity, workspace, gated = [] }: PodPlan): PodLayout {
  const accounts = accountFiles(identity, { passwd: '', group: '' });
  const lasting = [
    { name: 'home', path: identity.home },
    ...(gated.some(({ root }) => isWithin(root, workspace)) ? [] : [{ name: 'copy', path: workspace }]),
    ...gated.map(({ id, root }) => ({ name: `copy-${id}`, path: root })),
  ];
  return {
    uid: identity.uid,
    gid: identity.gid,
    lasting: lasting.sort((a, b) => a.path.length - b.path.length),
    scratch: Object.values(SCRATCH),
    // The kubelet's own `hosts` would give the sandbox's name the address that it has lost.
    etc: { ...accounts, hosts: NAME_SERVICE_FILES.hosts, ...BROWSER_FILES },
    extended: Object.keys(accounts),
    yielding: Object.keys(BROWSER_FILES),
  };
}

function resourcesOf({ memoryBytes, cpus }: Limits): Container['resources'] {
  const amounts = {
    ...(memoryBytes && { memory: String(memoryBytes) }),
    ...(cpus && { cpu: `${Math.ceil(cpus * 1000)}m` }),
  };
  return { requests: amounts, limits: amounts };
}

/** Kubernetes expands `$(NAME)` in a command, and a project's path may have that in it. */
const literal = (word: string): string => word.replaceAll('$', () => '$$');

interface Rights {
  ids?: Pick<Identity, 'uid' | 'gid'>;
  add?: string[];
  seccomp?: string;
}

function container(
  name: string,
  image: string,
  command: string[],
  volumeMounts: Container['volumeMounts'],
  { ids = { uid: 0, gid: 0 }, add = [], seccomp = 'RuntimeDefault' }: Rights = {},
): Container {
  return {
    name,
    image,
    command: command.map(literal),
    workingDir: '/',
    env: SERVICE_VARIABLES.map((variable) => ({ name: variable })),
    resources: { requests: { cpu: '10m', memory: '16Mi' }, limits: { cpu: '500m', memory: '64Mi' } },
    securityContext: {
      runAsUser: ids.uid,
      runAsGroup: ids.gid,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'], add },
      seccompProfile: { type: seccomp },
    },
    volumeMounts,
    terminationMessagePolicy: 'FallbackToLogsOnError',
  };
}

export function planPod(plan: PodPlan): Pod {
  const { tier, name, image, identity, settings } = plan;
  const layout = layoutOf(plan);
  const encoded = JSON.stringify(layout);
  const guest = { name: 'guest', mountPath: GUEST_FOLDER };
  const scratch = Object.entries(SCRATCH).map(([volume, mountPath]) => ({ name: volume, mountPath }));

  // The project may have chosen the sandbox's image, so nothing of that runs while the pod has a network.
  const prepare = container(
    CONTAINER.prepare,
    settings.helperImage ?? DEFAULT_HELPER_IMAGE,
    ['sh', '-c', AWAIT_GUEST, 'sh', SUBCOMMAND.pod, POD_STEP.prepare, encoded],
    [guest, { name: 'claim', mountPath: CLAIM_FOLDER }, ...scratch],
    { add: ['NET_ADMIN', 'CHOWN', 'DAC_OVERRIDE', 'FOWNER'] },
  );
  // See `guest/world/seal.go`. These capabilities are gone before the guest answers, and the host checks that.
  const [serve, rights]: [string[], Rights] = TRAITS[tier].exposesDescriptors
    ? [
        [SUBCOMMAND.seal, String(identity.uid), String(identity.gid)],
        { add: ['CHOWN', 'FOWNER', 'SETUID', 'SETGID', 'SETPCAP'] },
      ]
    : [[SUBCOMMAND.serve], { ids: identity }];
  const sandbox = container(
    CONTAINER.sandbox,
    image,
    [GUEST_PATH, SUBCOMMAND.pod, POD_STEP.sandbox, ...serve],
    [
      { ...guest, readOnly: true },
      ...Object.keys(layout.etc).map((file) => ({
        name: guest.name,
        mountPath: `/etc/${file}`,
        subPath: `etc/${file}`,
        readOnly: true,
      })),
      ...scratch,
      ...layout.lasting.map((folder) => ({ name: 'claim', mountPath: folder.path, subPath: folder.name })),
    ],
    // Commands run under the guest's own filter. A call that the runtime's refused first would raise no alert.
    { ...rights, seccomp: 'Unconfined' },
  );
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      labels: { ...LABELS, 'sidecar.istio.io/inject': 'false' },
      annotations: { 'linkerd.io/inject': 'disabled' },
    },
    spec: {
      runtimeClassName: settings.runtimeClasses[tier],
      restartPolicy: 'Never',
      terminationGracePeriodSeconds: 5,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      hostname: SANDBOX_HOSTNAME,
      nodeSelector: { 'kubernetes.io/os': 'linux' },
      dnsPolicy: 'None',
      dnsConfig: { nameservers: ['127.0.0.1'] },
      securityContext: { sysctls: [{ name: 'net.ipv4.ip_unprivileged_port_start', value: '0' }] },
      // As a sidecar, the sandbox is ended by the kubelet once the door has ended, whatever runs in it.
      initContainers: [prepare, { ...sandbox, resources: resourcesOf(plan.limits), restartPolicy: 'Always' }],
      containers: [container(CONTAINER.door, image, [GUEST_PATH, SUBCOMMAND.pod, POD_STEP.door, encoded], [guest])],
      volumes: [
        { name: guest.name, emptyDir: {} },
        { name: 'claim', persistentVolumeClaim: { claimName: name } },
        ...scratch.map((mount) => ({ name: mount.name, emptyDir: { medium: 'Memory' } })),
      ],
    },
  };
}

/**
 * What the cluster's admission has changed that matters, in words. It may add limits, tolerations, plain variables or
 * a mirror for the images.
 */
export function unwantedChanges({ spec: sent }: Pod, { spec: admitted }: Pod): string[] {
  const [ours, theirs] = [sent, admitted].map((spec) => [...spec.initContainers, ...spec.containers]) as [
    Container[],
    Container[],
  ];
  const shared = ['hostNetwork', 'hostPID', 'hostIPC', 'shareProcessNamespace', 'automountServiceAccountToken'];
  const mountsOf = ({ volumeMounts }: Container): string[] => volumeMounts.map((each) => each.name + each.mountPath);
  const isAltered = (mine: Container, other: Container): boolean =>
    !isDeepStrictEqual(
      [mine.command, mine.restartPolicy, mountsOf(mine)],
      [other.command, other.restartPolicy, mountsOf(other)],
    ) ||
    Boolean(
      other.securityContext.privileged || other.lifecycle || other.envFrom || other.env?.some((each) => each.valueFrom),
    );
  return [
    ...[...shared, 'enableServiceLinks'].filter((field) => admitted[field]).map((field) => `it set ${field}`),
    ...(sent.runtimeClassName && sent.runtimeClassName !== admitted.runtimeClassName
      ? ['it changed the RuntimeClass']
      : []),
    ...admitted.volumes
      .filter(
        (volume) =>
          !sent.volumes.some(
            (mine) =>
              isDeepStrictEqual(Object.keys(mine).sort(), Object.keys(volume).sort()) && mine.name === volume.name,
          ),
      )
      .map((volume) => `it added the volume ${volume.name}`),
    ...theirs.flatMap((other) => {
      const mine = ours.find((each) => each.name === other.name);
      if (!mine) return `it added the container ${other.name}`;
      return isAltered(mine, other) ? `it changed the container ${other.name}` : [];
    }),
  ];
}

// What goes wrong on a cluster, as a cause and a next step.
import { BulkheadError } from '../../base/errors';
import { printable, shellQuote } from '../../base/text';
import { BACKEND_SILENT } from '../tier';
import { statusesOf, type Pod, type Reasoned } from './objects';
import { CONTAINER } from './plan';

export interface Where {
  context: string;
  namespace: string;
}

export const NOT_FOUND = 'not-on-cluster';
export const EXISTS = 'exists-on-cluster';

export const ASK_FOR_ROLE =
  'Ask the cluster\'s administrator for the role under "Set up a namespace" in docs/kubernetes.md.';
const AGAIN = 'Run the command again to start a new sandbox. Its files are kept.';

export function describe({ context, namespace }: Where): string {
  return printable(`${context}/${namespace}`, 300);
}

function command({ context, namespace }: Where, rest: string): string {
  return `\`kubectl --context ${printable(shellQuote(context), 300)} -n ${namespace} ${rest}\``;
}

const quote = (text = ''): string => printable(text.trim().replace(/\s+/g, ' ').replace(/\.$/, ''), 500);

/** The first row that fits what kubectl said decides. */
const REFUSALS: Array<[sign: RegExp, cause: string, fix: (where: Where) => string, code?: string]> = [
  [
    /exceeded quota/,
    'has no quota left for this sandbox',
    (where) =>
      `Free another sandbox (\`bulkhead list\`), lower \`limits\`, or ask for more. ${command(where, 'describe quota')} shows what is used.`,
  ],
  [
    /failed quota|must specify (limits|requests)/,
    'wants limits on every pod',
    () => 'Set `limits.memory` and `limits.cpus`.',
  ],
  [
    /violates PodSecurity/,
    'forbids the step that takes a pod off the network, which needs NET_ADMIN',
    ({ namespace }) =>
      `Ask the cluster's administrator to label ${namespace} with pod-security.kubernetes.io/enforce=privileged, and to apply the admission policy in docs/kubernetes.md in its place.`,
  ],
  [
    /admission webhook|ValidatingAdmissionPolicy|security context constraint/,
    "has a rule against the sandbox's pod",
    () => 'Ask the cluster\'s administrator to allow what "What the pod needs" in docs/kubernetes.md lists.',
  ],
  [
    /RuntimeClass .* not found/,
    'has no such RuntimeClass',
    () => 'Correct `kubernetes.runtimeClasses`. `kubectl get runtimeclasses` lists them.',
  ],
  [/namespaces ".*" not found/, 'has no such namespace', () => 'Correct `kubernetes.namespace`, or have it made.'],
  [
    /Unauthorized|must be logged in|provide credentials|getting credentials|tls: (expired|bad) certificate/,
    'did not get a valid credential, so yours may have expired',
    (where) => `Sign in again, until ${command(where, 'get pods')} works. Then run the command again.`,
  ],
  [/cannot \w+ resource/, 'does not give you a right that Bulkhead needs', () => ASK_FOR_ROLE],
  [/\(NotFound\)/, 'no longer has the sandbox', () => AGAIN, NOT_FOUND],
  [/\(AlreadyExists\)/, 'still has the last sandbox', () => 'Try again in a moment.', EXISTS],
  [
    /\((Forbidden|Invalid|BadRequest)\)|is invalid/,
    'refused the request',
    () => 'Check `limits` and `kubernetes` in the policy against that.',
  ],
  [
    /error loading config|context .* does not exist|context was not found|invalid configuration/,
    'cannot be found in your kubeconfig',
    () => 'Mend it until `kubectl config get-contexts` lists that context.',
  ],
];

export function kubectlFault(where: Where, said: string): BulkheadError {
  const cluster = where.context ? `The cluster ${describe(where)}` : 'The cluster';
  // Its own log lines come first, and repeat the last.
  const words = quote(said.replace(/^([EWI]\d{4} |Warning:).*\n(?=.)/gm, '').replace(/^error: /i, ''));
  const row = REFUSALS.find(([sign]) => sign.test(words));
  if (row) return new BulkheadError(`${cluster} ${row[1]}: ${words}.`, row[2](where), row[3]);
  return new BulkheadError(
    `${cluster} does not answer: ${words || 'kubectl gave no reason'}.`,
    `Check your network, VPN and sign-in, until ${command(where, 'get pods')} works. Then run the command again.`,
    BACKEND_SILENT,
  );
}

export interface Ending {
  /** Completes a sentence about the sandbox. */
  cause: string;
  fix: string;
  hostFault?: boolean;
  outOfMemory?: boolean;
}

const DISRUPTIONS: Record<string, string> = {
  EvictionByEvictionAPI: 'was evicted, as when its node is drained',
  PreemptionByScheduler: 'had to make room for a pod of higher priority',
  DeletionByTaintManager: 'was evicted from a node that is unwell or reserved',
  DeletionByPodGC: 'was on a node that is gone',
};

/** Why the pod, or its sandbox, has ended. Undefined while the cluster knows of nothing. */
export function endingOf(where: Where, pod: Pod | undefined): Ending | undefined {
  const outside = (what: string, fix = AGAIN): Ending => ({
    cause: `its pod on ${describe(where)} ${what}`,
    fix,
    hostFault: true,
  });
  if (!pod) return outside('was deleted');
  const { status } = pod;
  const disruption = status?.conditions?.find((each) => each.type === 'DisruptionTarget' && each.status === 'True');
  const known = DISRUPTIONS[disruption?.reason ?? ''];
  if (known) return outside(known);
  if (disruption || status?.reason) {
    const fix = `${AGAIN} If it happens again, set \`limits.memory\`, so that the cluster keeps that much free.`;
    return outside(`was evicted by its node (${quote(status?.message ?? disruption?.message ?? status?.reason)})`, fix);
  }
  if (pod.metadata.deletionTimestamp) return outside('was deleted');
  for (const { name, state, lastState } of statusesOf(pod)) {
    const end = state?.terminated ?? lastState?.terminated;
    // Once the door has closed, the kubelet signals the sandbox.
    if (!end || end.exitCode === 0) continue;
    if (name === CONTAINER.sandbox && end.reason === 'OOMKilled')
      return { cause: 'it went over its memory limit', fix: 'Raise `limits.memory`, or use less.', outOfMemory: true };
    if (name === CONTAINER.sandbox && [137, 143].includes(end.exitCode)) continue;
    const cause = `the container "${name}" of its pod ended: ${quote(end.message) || `status ${end.exitCode}`}`;
    if (name !== CONTAINER.prepare) return { cause, fix: AGAIN };
    return { cause, fix: 'Check the cluster against "What the pod needs" in docs/kubernetes.md.' };
  }
  return undefined;
}

export function streamDropped(where: Where, said: string): Ending {
  const words = quote(said.trim().split('\n').at(-1));
  const cause = `the connection to its pod on ${describe(where)} was lost${words && ` (${words})`}`;
  return { cause, fix: AGAIN, hostFault: true };
}

export function asEnding({ message, fix }: BulkheadError): Ending {
  return { cause: `the connection to its pod was lost. ${message}`, fix, hostFault: true };
}

const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];

/** Why a pod that is starting never will. `event` is its latest warning, or word of a pull. */
export function startFault(where: Where, pod: Pod | undefined, event?: Reasoned): BulkheadError | undefined {
  const ending = endingOf(where, pod);
  if (ending || !pod) return new BulkheadError(`The sandbox did not start: ${ending!.cause}.`, ending!.fix);
  for (const { name, image, state } of statusesOf(pod)) {
    const { reason = '', message } = state?.waiting ?? {};
    if (PULL_FAILURES.includes(reason)) {
      const key = name === CONTAINER.prepare ? 'kubernetes.helperImage' : 'image';
      return new BulkheadError(
        `The cluster ${describe(where)} could not pull the image ${quote(image)}: ${quote(message ?? reason)}.`,
        `Set \`${key}\` to one that its nodes can pull. For a private registry, the namespace's default service account needs a pull secret.`,
      );
    }
    if (/^(Create|Run)Container/.test(reason))
      return new BulkheadError(
        `The cluster ${describe(where)} could not start the container "${name}": ${quote(message)}.`,
        'Check the image and the limits against that.',
      );
  }
  if (!/no runtime for|failed to find runtime handler/.test(event?.message ?? '')) return undefined;
  return new BulkheadError(
    `The node that ${describe(where)} chose lacks the tier's runtime: ${quote(event?.message)}.`,
    "Ask the cluster's administrator to install it there, or to give the RuntimeClass a node selector.",
  );
}

/** What a pod is waiting for, if the cluster says. */
export function obstacleOf(pod: Pod | undefined, event?: Reasoned): string {
  const unplaced = pod?.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  return quote(unplaced?.message ?? event?.message);
}

export function stillPending(where: Where, name: string, waited: string, obstacle: string): BulkheadError {
  const fix = /PersistentVolumeClaim/.test(obstacle)
    ? 'Set `kubernetes.storageClass` to one that `kubectl get storageclasses` lists, and run `bulkhead reset` for a new claim.'
    : /Insufficient|Too many pods/.test(obstacle)
      ? 'Lower `limits.memory` or `limits.cpus`, stop another sandbox, or ask for more nodes.'
      : `Run the command again, and meanwhile ${command(where, `describe pod ${name}`)}.`;
  return new BulkheadError(
    `The sandbox's pod on ${describe(where)} was still pending after ${waited}${obstacle && `: ${obstacle}`}.`,
    fix,
  );
}

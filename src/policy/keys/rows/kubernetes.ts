import * as z from 'zod';
import { named } from '../collections';
import type { Basics } from '../row';
import { exact } from '../singles';

const restart: Basics['restart'] = ({ asked }) => (asked === 'process' ? undefined : 'other settings of the cluster');

const objectName = (what: string): z.ZodString =>
  z.string().regex(/^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/, `Write the name of a ${what}, in lower case.`);

export const KUBERNETES = {
  'kubernetes.context': exact({
    label: 'Cluster',
    help: 'A context of your kubeconfig. With any of these settings, every tier but Process runs on the cluster.',
    hover: 'A context of your kubeconfig. Without it, the current one.',
    example: 'dev',
    schema: z.string().regex(/^[^\p{C}]{1,253}$/u, 'Write a name that `kubectl config get-contexts` lists.'),
    changed: (next) => [
      'high',
      `Use your credentials for ${next ? `the cluster ${next}` : 'your current cluster, if any,'} and copy the project there.`,
    ],
    restart,
  }),
  'kubernetes.namespace': exact({
    label: 'Namespace',
    help: "Where on the cluster the sandbox's pod and its volume claim are made. Without it, the context's own.",
    example: 'agents',
    schema: z.string().regex(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/, 'Write the name of a namespace, in lower case.'),
    changed: (next) => [
      'high',
      `Copy the project to ${next ? `the namespace ${next}` : 'another place'} on a cluster.`,
    ],
    restart,
  }),
  'kubernetes.runtimeClasses': named({
    label: 'Runtime classes',
    help: "The cluster's RuntimeClass for `gvisor`, and the one for `microvm`. A tier that has none does not run.",
    noun: 'runtime class',
    example: 'gvisor or microvm',
    empty: 'None.',
    name: z.string().regex(/^(gvisor|microvm)$/, 'Write "gvisor" or "microvm".'),
    value: objectName('RuntimeClass'),
    changed: (tier, value) => ['high', `Run the ${tier} tier on a cluster, with the RuntimeClass ${value}.`],
    restart,
  }),
  'kubernetes.storageClass': exact({
    label: 'Storage class',
    help: "For a new volume claim, which holds the sandbox's copy and home. Without it, the cluster's default.",
    example: 'fast',
    schema: objectName('StorageClass'),
    changed: (next) => ['high', `Keep the project's copy on a cluster, in the ${next ?? 'default'} storage class.`],
    restart,
  }),
  'kubernetes.storageSize': exact({
    label: 'Storage size',
    help: 'The size of a new volume claim, as Kubernetes writes it. Without it, 10Gi.',
    example: '20Gi',
    schema: z.string().regex(/^[1-9]\d{0,5}[MGT]i$/, 'Write a size such as "500Mi" or "20Gi".'),
    changed: (next) => ['high', `Keep the project's copy on a cluster, on a volume of ${next ?? 'the default size'}.`],
    restart,
  }),
  'kubernetes.helperImage': exact({
    label: 'Helper image',
    help: 'A BusyBox image that you trust. It runs first in the pod, as root, and takes the pod off the network.',
    example: 'busybox:1.37',
    schema: z.string().regex(/^\w[\w.:/@+-]{0,511}$/, 'Write an image such as "busybox:1.37".'),
    changed: (next) => [
      'high',
      `Run ${next ?? 'the default helper image'} on a cluster, as root and with its network.`,
    ],
    restart,
  }),
};

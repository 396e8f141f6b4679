// The few fields of Kubernetes' objects that are read or written here.

export interface Metadata {
  name: string;
  uid?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  deletionTimestamp?: string;
}

export interface Container {
  name: string;
  image: string;
  command: string[];
  args?: string[];
  workingDir?: string;
  restartPolicy?: 'Always';
  env?: Array<{ name: string; value?: string; valueFrom?: object }>;
  envFrom?: object[];
  lifecycle?: object;
  resources: { requests?: Record<string, string>; limits?: Record<string, string> };
  securityContext: { privileged?: boolean } & Record<string, unknown>;
  volumeMounts: Array<{ name: string; mountPath: string; subPath?: string; readOnly?: boolean }>;
  terminationMessagePolicy: string;
}

export interface PodSpec extends Record<string, unknown> {
  runtimeClassName?: string;
  nodeName?: string;
  initContainers: Container[];
  containers: Container[];
  volumes: Array<{ name: string } & Record<string, unknown>>;
}

export interface Reasoned {
  reason?: string;
  message?: string;
}

interface ContainerState {
  waiting?: Reasoned;
  running?: object;
  terminated?: Reasoned & { exitCode: number };
}

export interface ContainerStatus {
  name: string;
  image: string;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface Pod {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
  spec: PodSpec;
  status?: Reasoned & {
    phase?: string;
    conditions?: Array<Reasoned & { type: string; status: string }>;
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

export interface VolumeClaim {
  metadata: Metadata;
  status?: { capacity?: { storage?: string } };
}

export function statusesOf({ status }: Pod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

export function isRunning(pod: Pod, container: string): boolean {
  return statusesOf(pod).some(({ name, state }) => name === container && state?.running);
}

/** Reads a quantity such as `10Gi` or `5G`. */
export function bytesOf(quantity = ''): number {
  const [, digits = '0', prefix = '', binary] = /^([\d.]+)([kKMGTP]?)(i?)$/.exec(quantity) ?? [];
  return Number(digits) * (binary ? 1024 : 1000) ** (prefix ? 'KMGTP'.indexOf(prefix.toUpperCase()) + 1 : 0);
}

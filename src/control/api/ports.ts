/** A server that listens inside the sandbox. */
export interface Listener {
  port: number;
  process: string;
  /** Its port on the host's loopback, once published. */
  hostPort?: number;
}

export interface PortMethods {
  'ports.list'(): Listener[];
  'ports.publish'(params: { port: number }): { hostPort: number };
  'ports.unpublish'(params: { port: number }): void;
}

export interface PortNotices {
  listeners: Listener[];
}

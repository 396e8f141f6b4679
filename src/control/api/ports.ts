import * as z from 'zod';
import { takes, type Signatures } from './define';

/** A server that listens inside the sandbox. */
export interface Listener {
  port: number;
  process: string;
  /** Its port on the host's loopback, once published. */
  hostPort?: number;
}

export const PORT_METHODS = {
  'ports.list': takes({}).gives<Listener[]>(),
  'ports.publish': takes({ port: z.int() }).gives<{ hostPort: number }>(),
  /** Saves the port in this workspace's `ports.host`. */
  'ports.allowHost': takes({ port: z.int() }).gives(),
  'ports.unpublish': takes({ port: z.int() }).gives(),
};
export type PortMethods = Signatures<typeof PORT_METHODS>;

export interface PortNotices {
  listeners: Listener[];
}

import * as z from 'zod';
import { RUN_FOLDER } from './constants';
import { empty } from './define';

/** The host puts the gateway's authority here, and every container sees that folder at the second path. */
export const ENGINE_TRUST_FOLDER = `${RUN_FOLDER}/container-trust`;
export const CONTAINER_TRUST_FOLDER = '/dev/bulkhead';
/** Images, containers and volumes. */
export const ENGINE_STORE = '/var/lib/docker';

export const engineSettings = z.object({
  /** No disk of the sandbox can hold overlay layers, so the store is in memory. */
  inMemory: z.boolean(),
  mirrors: z.array(z.string()),
  /** Both are `NAME=value`. A container's own variables win over the second. */
  engineEnv: z.array(z.string()),
  containerEnv: z.array(z.string()),
  /** What a client is told, before the cause, when the engine does not start. */
  failure: z.string(),
});

export const ENGINE = {
  /** Opens Docker's socket. The engine starts when a client first connects. */
  offer: { path: '/engine/offer', request: engineSettings, answer: empty },
  /** A container is starting with a limit on its memory, processors or processes. */
  limited: { type: 'container-limited', data: empty },
};

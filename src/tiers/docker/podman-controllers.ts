import { promisify } from 'node:util';
import type Docker from 'dockerode';
import * as z from 'zod';

const ownInfo = z.object({ host: z.object({ cgroupControllers: z.array(z.string()).nullable() }) });

/**
 * On cgroup v2, Podman's copy of Docker's `info` always denies the CPU limit and always offers the other two. Its own
 * API names the controllers that the user really has.
 */
export async function podmanControllers(
  { modem }: Docker,
  abortSignal: AbortSignal,
): Promise<Record<'CpuCfsQuota' | 'MemoryLimit' | 'PidsLimit', boolean>> {
  const request = { path: '/libpod/info', method: 'GET', statusCodes: { 200: true }, abortSignal };
  const { host } = ownInfo.parse(await promisify(modem.dial.bind(modem))(request));
  const has = (name: string): boolean => host.cgroupControllers?.includes(name) ?? false;
  return { CpuCfsQuota: has('cpu'), MemoryLimit: has('memory'), PidsLimit: has('pids') };
}

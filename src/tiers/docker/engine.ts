import { Agent, type IncomingMessage } from 'node:http';
import { hostname, release } from 'node:os';
import Docker from 'dockerode';
import * as z from 'zod';
import { BulkheadError, errnoOf, messageOf } from '../../base/errors';
import { afterAwake, bound, inSeconds } from '../../base/patience';
import type { Environment } from '../../base/paths';
import { BACKEND_SILENT } from '../tier';
import { dialler } from './dial';
import { findEndpoint, howToStart } from './endpoint';
import { podmanControllers } from './podman-controllers';

/** The API's versions 1.N that this code was written for: Docker 20.10's to Docker 28's. Later engines serve them too. */
const [OLDEST_API, NEWEST_API] = [41, 51];

const infoSchema = z.object({
  ID: z.string(),
  Name: z.string(),
  ServerVersion: z.string(),
  OSType: z.string(),
  OperatingSystem: z.string(),
  Architecture: z.string(),
  KernelVersion: z.string(),
  NCPU: z.number(),
  DefaultRuntime: z.string(),
  Runtimes: z.record(z.string(), z.unknown()),
  SecurityOptions: z.array(z.string()).nullish(),
  /** Podman's own field. Its 4.3 does not say so in `SecurityOptions`. */
  Rootless: z.boolean().optional(),
  /** The registry of an image that names none, as `docker login` spells it. */
  IndexServerAddress: z.string().optional(),
  DockerRootDir: z.string().optional(),
  CgroupDriver: z.string().optional(),
  CgroupVersion: z.string().optional(),
  MemoryLimit: z.boolean().optional(),
  CpuCfsQuota: z.boolean().optional(),
  PidsLimit: z.boolean().optional(),
});
export type EngineInfo = z.infer<typeof infoSchema>;

export interface Engine {
  docker: Docker;
  address: string;
  info: EngineInfo;
  podman: boolean;
  /** Whether the engine sees this machine's files. Docker Desktop runs in a virtual machine, and does not. */
  local: boolean;
  /** Fails every request, open or still to come. */
  hangUp(): void;
}

export function connectEngine(env: Environment): Promise<Engine> {
  const late = new AbortController();
  const cancel = afterAwake(bound('engine'), () => late.abort());
  return greetEngine(env, late.signal).finally(cancel);
}

async function greetEngine(env: Environment, abortSignal: AbortSignal): Promise<Engine> {
  const endpoint = findEndpoint(env);
  const { address } = endpoint;
  const agent = Object.assign(new Agent(), { createConnection: dialler(endpoint, env) });
  // Every field is given, or dockerode fills it from this process's environment rather than the caller's.
  const options = { protocol: 'http', host: 'docker', port: 80, pathPrefix: '/', timeout: undefined, agent } as const;
  const failed = (error: unknown): never => {
    throw abortSignal.aborted ? silent(address, bound('engine')) : unreachable(address, error);
  };
  const { headers } = await ping(new Docker(options), abortSignal).catch(failed);
  const docker = new Docker({ ...options, version: agreeVersion(address, String(headers['api-version'])) });
  const ask = docker.info.bind(docker) as (options: object) => Promise<unknown>;
  const answer = await ask({ abortSignal }).catch(failed);
  const info = infoSchema.safeParse(answer).data;
  if (info?.OSType !== 'linux') {
    throw new BulkheadError(
      `The engine at ${address} does not run Linux containers.`,
      'Switch Docker to Linux containers.',
    );
  }
  if (info.DockerRootDir?.startsWith('/var/snap/docker/') && info.SecurityOptions?.join().includes('name=apparmor')) {
    throw new BulkheadError(
      `The Docker at ${address} is the snap, whose AppArmor profile starts no program in a container that may gain no privileges.`,
      'Install Docker from apt instead, or use the process tier. Bulkhead does not drop that protection.',
    );
  }
  const podman = 'libpod-api-version' in headers;
  if (podman && info.CgroupVersion === '2') {
    const ownApi = new Docker({ ...options, version: 'v4.0.0' });
    Object.assign(info, await podmanControllers(ownApi, abortSignal).catch(failed));
  }
  const local = isLocal(address, info, { platform: process.platform, kernel: release(), name: hostname() });
  const hangUp = (): void => {
    const refuse = (_options: unknown, done: (error: Error) => void): void => done(new Error('Docker was given up.'));
    Object.assign(agent, { createConnection: refuse }).destroy();
  };
  return { docker, address, info, podman, local, hangUp };
}

/** The one request that needs no version. dockerode's own `ping` drops the headers, which hold the answer. */
function ping(docker: Docker, abortSignal: AbortSignal): Promise<IncomingMessage> {
  const request = { path: '/_ping', method: 'GET', isStream: true, statusCodes: { 200: true }, abortSignal };
  return new Promise((resolve, reject) => {
    docker.modem.dial(request, (error, response) =>
      error ? reject(error) : resolve((response as IncomingMessage).resume()),
    );
  });
}

/** A request with no version gets the engine's newest answers, which drop fields from one release to the next. */
function agreeVersion(address: string, offered: string): string {
  const minor = Number(/^1\.(\d+)$/.exec(offered)?.[1]);
  if (minor >= OLDEST_API) return `v1.${Math.min(minor, NEWEST_API)}`;
  throw new BulkheadError(
    `The engine at ${address} does not offer version 1.${OLDEST_API} of Docker's API.`,
    'Use Docker 20.10 or later.',
  );
}

/** The name tells a dev container from the machine whose socket it was handed: they share only the kernel. */
export function isLocal(
  address: string,
  info: EngineInfo,
  host: { platform: string; kernel: string; name: string },
): boolean {
  const sameMachine = host.platform === 'linux' && info.KernelVersion === host.kernel && info.Name === host.name;
  return address.startsWith('unix://') && sameMachine && !isDesktop(info);
}

export function isDesktop(info: EngineInfo): boolean {
  return info.OperatingSystem.includes('Docker Desktop');
}

export function isRootless(info: EngineInfo): boolean {
  return info.Rootless ?? info.SecurityOptions?.some((option) => option.includes('name=rootless')) ?? false;
}

/** The HTTP status of an engine's refusal. */
export function statusOf(error: unknown): number | undefined {
  return (error as { statusCode?: number } | undefined)?.statusCode;
}

/** For `catch`, where a thing that is not there is no fault. */
export function ignoreMissing(error: unknown): undefined {
  if (statusOf(error) !== 404) throw error;
}

export function silent(address: string, ms: number): BulkheadError {
  return new BulkheadError(
    `Docker did not answer at ${address} within ${inSeconds(ms)}.`,
    'If it is starting or waking, try again. Otherwise restart it, and check that `docker info` works.',
    BACKEND_SILENT,
  );
}

function unreachable(address: string, error: unknown): BulkheadError {
  if (errnoOf(error) === 'EACCES') {
    return new BulkheadError(
      `You may not use Docker's socket, ${address}.`,
      'Set up rootless Docker, or join the docker group (which is as strong as root) and sign in again.',
    );
  }
  if (statusOf(error) !== undefined) {
    return new BulkheadError(
      `The engine at ${address} refused a request: ${messageOf(error).trim()}`,
      'Check that `docker info` works.',
    );
  }
  if (!address.startsWith('unix://')) {
    return new BulkheadError(
      `Docker cannot be reached at ${address} (${messageOf(error).trim()}).`,
      'Check that `docker info` works, and asks for no password.',
    );
  }
  return new BulkheadError(
    `Docker is not running at ${address} (${errnoOf(error) ?? messageOf(error)}).`,
    `${howToStart(address)}, or point DOCKER_HOST at an engine.`,
  );
}

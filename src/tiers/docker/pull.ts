import type Docker from 'dockerode';
import { execa } from 'execa';
import { savedLogin } from '../../base/docker/config';
import { BulkheadError, messageOf } from '../../base/errors';
import type { Environment } from '../../base/paths';
import { formatBytes } from '../../base/text';
import type { LaunchRequest } from '../tier';
import { dockerConfig } from './endpoint';
import { ignoreMissing, type Engine } from './engine';

interface PullEvent {
  id?: string;
  status?: string;
  errorDetail?: { message?: string };
  /** Deprecated, but the only one that some engines give. */
  error?: string;
  progressDetail?: { current?: number; total?: number };
}

export async function ensureImage(
  { docker, info, podman }: Engine,
  name: string,
  request: Pick<LaunchRequest, 'env' | 'progress'> & { signal?: AbortSignal },
): Promise<Docker.ImageInspectInfo> {
  const present = await docker.getImage(name).inspect().catch(ignoreMissing);
  if (present) return present;
  request.progress(`Pulling ${name}`);
  const layers = new Map<string, { current: number; total: number }>();
  try {
    // Without a tag, the API pulls every tag of the repository.
    const tagged = /[:@][^/]*$/.test(name) ? name : `${name}:latest`;
    // Podman looks for a short name in several registries, and would show each the login.
    const authconfig = await credentialsFor(name, request.env, podman ? undefined : info.IndexServerAddress);
    const stream = await docker.pull(tagged, { authconfig, abortSignal: request.signal });
    await followToEnd(docker, stream, ({ id, status, progressDetail: { current = 0, total = 0 } = {} }) => {
      if (!id || status !== 'Downloading') return;
      layers.set(id, { current, total });
      const sum = (field: 'current' | 'total'): string =>
        formatBytes([...layers.values()].reduce((bytes, layer) => bytes + layer[field], 0));
      request.progress(`Pulling ${name}: ${sum('current')} of ${sum('total')}`);
    });
    return await docker.getImage(name).inspect();
  } catch (error) {
    const said = messageOf(error).trim();
    const fix = said.includes('no matching manifest')
      ? "Name an image that is built for the engine's processor."
      : `Check its name and run \`docker pull ${name}\`. On Linux, "image": "host" needs no pull.`;
    throw new BulkheadError(`The image ${name} is not here, and pulling it failed: ${said}`, fix);
  }
}

/** A failure comes as an event, after the engine has answered 200. */
export function followToEnd(
  docker: Docker,
  stream: NodeJS.ReadableStream,
  onEvent?: (event: PullEvent) => void,
): Promise<void> {
  return new Promise((resolve, reject) => {
    docker.modem.followProgress(
      stream,
      (error: Error | null, events: PullEvent[]) => {
        const failure = error ?? events.map((event) => event.errorDetail?.message || event.error).find(Boolean);
        if (failure) reject(new Error(messageOf(failure)));
        else resolve();
      },
      onEvent,
    );
  });
}

/** What `docker login` saved for the image's registry. `index` is the URL of the engine's default one. */
export async function credentialsFor(image: string, env: Environment, index?: string): Promise<object | undefined> {
  const named = /^([^/]*[.:][^/]*|localhost)\//.exec(image)?.[1];
  const serveraddress = !named || [named, `index.${named}`].includes(index?.split('/')[2] ?? '') ? index : named;
  if (!serveraddress) return undefined;
  const options = { input: serveraddress, env, extendEnv: false, timeout: 30_000 };
  const askHelper = async (program: string): Promise<string> => (await execa(program, ['get'], options)).stdout;
  const login = await savedLogin(dockerConfig(env), serveraddress, askHelper);
  return login && { serveraddress, ...login };
}

import { createHash } from 'node:crypto';
import { existsSync, lstatSync, readlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { dockerConfigFolder, dockerConfigSchema, type DockerConfig } from '../../base/docker/config';
import { BulkheadError } from '../../base/errors';
import type { Environment } from '../../base/paths';
import { readFileIfPresent } from '../../base/state-file';

export interface Endpoint {
  /** As `DOCKER_HOST` would spell it. */
  address: string;
  /** A folder with `ca.pem`, `cert.pem` and `key.pem`. */
  tls?: { folder: string; verify: boolean };
}

const contextSchema = z.object({
  Endpoints: z.object({ docker: z.object({ Host: z.string(), SkipTLSVerify: z.boolean().optional() }) }),
});

function readJson<T>(path: string, schema: z.ZodType<T>): T | undefined {
  const bytes = readFileIfPresent(path);
  try {
    return bytes && schema.parse(JSON.parse(bytes.toString().replace(/^\uFEFF/, '') || '{}'));
  } catch {
    throw new BulkheadError(`Docker's ${path} cannot be read.`, 'Mend that file; `docker context ls` should work.');
  }
}

export function dockerConfig(env: Environment): DockerConfig {
  return readJson(join(dockerConfigFolder(env), 'config.json'), dockerConfigSchema) ?? {};
}

/** Chooses the engine as Docker's own client does: `DOCKER_HOST`, `DOCKER_CONTEXT`, then the current context. */
export function findEndpoint(env: Environment): Endpoint {
  if (env.DOCKER_HOST) {
    const address = env.DOCKER_HOST.includes('://') ? env.DOCKER_HOST : `tcp://${env.DOCKER_HOST}`;
    const tls = { folder: env.DOCKER_CERT_PATH || dockerConfigFolder(env), verify: Boolean(env.DOCKER_TLS_VERIFY) };
    return { address, tls: env.DOCKER_TLS_VERIFY || env.DOCKER_TLS ? tls : undefined };
  }
  const name = env.DOCKER_CONTEXT || dockerConfig(env).currentContext || 'default';
  if (name === 'default') return { address: 'unix:///var/run/docker.sock' };

  const id = createHash('sha256').update(name).digest('hex');
  const context = readJson(join(dockerConfigFolder(env), 'contexts', 'meta', id, 'meta.json'), contextSchema);
  if (!context) {
    throw new BulkheadError(`Docker has no context named "${name}".`, 'Choose one with `docker context use`.');
  }
  const { Host: address, SkipTLSVerify: skip } = context.Endpoints.docker;
  const folder = join(dockerConfigFolder(env), 'contexts', 'tls', id, 'docker');
  return { address, tls: existsSync(folder) || skip ? { folder, verify: !skip } : undefined };
}

/** Each engine by the path of its socket. */
const STARTS: [RegExp, string][] = [
  [/\/\.orbstack\//, 'Start OrbStack'],
  [/\/\.?colima\//, 'Run `colima start`'],
  [/\/\.rd\//, 'Start Rancher Desktop'],
  [/\/\.lima\//, 'Run `limactl start`'],
  [/podman.*machine|\/T\/podman\//, 'Run `podman machine start`'],
  [/\/run\/user\/\d+\/podman\//, 'Run `systemctl --user start podman.socket`'],
  [/\/run\/podman\//, 'Run `sudo systemctl start podman.socket`'],
  [/\/run\/user\/\d+\/docker/, 'Run `systemctl --user start docker`'],
  [/\/\.docker\/(?:run|desktop)\/|docker-desktop|com\.docker\./, 'Start Docker Desktop'],
];

/** The start of a sentence. The usual socket is often a link to the engine's own, even while that is gone. */
export function howToStart(address: string): string {
  const path = address.replace('unix://', '');
  const isLink = existsSync(dirname(path)) && lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
  const known = STARTS.find(([socket]) => socket.test(isLink ? readlinkSync(path) : path))?.[1];
  if (known) return known;
  return process.platform === 'darwin'
    ? 'Start your engine, such as Docker Desktop, OrbStack or Colima'
    : 'Start Docker Desktop or run `sudo systemctl start docker`';
}

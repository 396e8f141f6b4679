// Corepack downloads the pnpm or Yarn that a project names. The sandbox has its own cache, so it does that inside too.
import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { readFileIfPresent } from '../../base/state-file';
import type { PresetContext } from './ecosystem';
import { withoutCredentials } from './registry';
import { askTool } from './user-config';

/** Switches and public keys. Its other variables may hold a login. */
const SWITCHES = /^COREPACK_(INTEGRITY_KEYS|DEFAULT_TO_LATEST|ENABLE_(AUTO_PIN|DOWNLOAD_PROMPT|PROJECT_SPEC|STRICT))$/;

/** `npmRegistry` is the one that the user has configured for npm. */
export function corepackVariables({ env }: PresetContext, npmRegistry: string | undefined): Record<string, string> {
  const registry = env.COREPACK_NPM_REGISTRY || npmRegistry;
  return {
    ...Object.fromEntries(
      Object.entries(env).flatMap(([name, value = '']) => (SWITCHES.test(name) ? [[name, value]] : [])),
    ),
    ...(registry && { COREPACK_NPM_REGISTRY: withoutCredentials(registry).replace(/\/$/, '') }),
  };
}

/** No command prints where it downloads from by default, so that is read from the program itself. */
export function corepackDefaults(context: PresetContext): Promise<string[]> {
  return askTool(context, 'corepack', (tool) => {
    const program = readFileIfPresent(join(realpathSync(tool), '../lib/corepack.cjs'))?.toString() ?? '';
    const origins = [...program.matchAll(/url: "(https:\/\/[\w.-]+\/)[^"]*\{\}/g)].map(([, origin]) => origin);
    return Promise.resolve([...new Set(origins)]);
  });
}

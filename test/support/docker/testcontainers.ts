import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { TOOL_CACHE } from '../../../scripts/lib/project';

/** `scripts/setup.sh` fills it. */
const FOLDER = join(TOOL_CACHE, 'testcontainers');

const REAP = `engine() { curl -gsS --unix-socket /var/run/docker.sock "$@"; }
  label=$(tr -d '\\r' | sed -n '1s/^label=//p')
  for id in $(engine "engine/containers/json?filters={%22label%22:[%22$label%22]}" | grep -oE '"Id":"[0-9a-f]+' | cut -c7-); do
    case $id in $(hostname)*) ;; *) engine -X DELETE "engine/containers/$id?force=1" ;; esac
  done`;

/**
 * An image's settings that stand in for Ryuk, which Testcontainers starts with the engine's socket. It is sent a label,
 * and removes the containers that have it once the tests hang up. It needs BusyBox and curl.
 */
export const REAPER = {
  Env: [`REAP=${REAP}`],
  Cmd: [
    'sh',
    '-c',
    '(until netstat -ltn | grep 8080; do sleep 1; done; echo Started) & nc -l -p 8080 -e sh -c "$REAP"',
  ],
};

/** A script that requires `testcontainers`, as one file. Nothing if that is not installed. */
export async function withTestcontainers(contents: string): Promise<string | undefined> {
  if (!existsSync(FOLDER)) return undefined;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: FOLDER },
    bundle: true,
    platform: 'node',
    external: ['*.node', 'cpu-features'],
    write: false,
    logLevel: 'error',
  });
  return outputFiles[0]?.text;
}

import { execFile } from 'node:child_process';
import { existsSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { promisify } from 'node:util';
import { shortHash, userHome } from '../../base/paths';
import { findProgram, pathOutside } from '../../base/programs';
import { homeFile } from '../../base/state-file';
import { authorOf } from '../../policy/layers/sources';
import { readTextFile } from '../../policy/text/text-file';
import type { PresetContext } from './ecosystem';

const CACHE_MS = 7 * 24 * 3_600_000;
const RETRY_MS = 30_000;
const TOOL_TIMEOUT_MS = 30_000;

function isUsers({ paths }: PresetContext, path: string): boolean {
  return isAbsolute(path) && authorOf(paths, path) === 'user';
}

/** A configuration file of the user's. One that the project could have written counts as missing. */
export function readUserFile(context: PresetContext, path: string | undefined): string | undefined {
  if (path) context.consulted?.add(path);
  try {
    // Most are missing, and finding out whose a file is costs far more.
    return path && existsSync(path) && isUsers(context, path) ? readTextFile(path) : undefined;
  } catch {
    return undefined;
  }
}

export function configHome({ env }: PresetContext): string {
  return env.XDG_CONFIG_HOME || join(userHome(env), '.config');
}

/** `key = value` lines by section. An indented line continues the value before it when `continued`. */
export function parseIni(text: string, continued = false): Map<string, Map<string, string>> {
  let section = new Map<string, string>();
  const sections = new Map([['', section]]);
  let lastKey: string | undefined;
  for (const line of text.split(/\r?\n/).filter((each) => !/^\s*(?:[#;]|$)/.test(each))) {
    const title = /^\[(.*)\]\s*$/.exec(line)?.[1];
    const [, key, value = ''] = (continued ? /^([^=:]+)[=:](.*)$/ : /^([^=]+)=(.*)$/).exec(line) ?? [];
    if (title !== undefined) {
      sections.set(title, (section = sections.get(title) ?? new Map<string, string>()));
      lastKey = undefined;
    } else if (continued && lastKey && /^\s/.test(line)) {
      section.set(lastKey, `${section.get(lastKey)} ${line.trim()}`.trim());
    } else if (key) {
      section.set((lastKey = key.trim()), value.trim().replace(/^(["'])(.*)\1$/, '$2'));
    }
  }
  return sections;
}

/** A program on the user's PATH. Folders in the project, such as an activated `.venv`, are passed over. */
export function findTool(context: PresetContext, name: string): string | undefined {
  const tool = findProgram(name, { PATH: pathOutside(context.paths.root, context.env.PATH) });
  return tool && isUsers(context, tool) ? tool : undefined;
}

/** Searches that are under way, or that lately found nothing. */
const recent = new Map<string, Promise<string[]>>();

/** Remembers an answer for a week. An empty one, or a damaged cache, is worked out again. */
export async function cached(context: PresetContext, key: unknown[], find: () => Promise<string[]>): Promise<string[]> {
  const name = shortHash(JSON.stringify(key));
  const file = homeFile<{ time: number; values: string[] }>(context.paths.home, 'presetAnswer', name);
  try {
    const saved = file.read();
    if (saved && Math.abs(Date.now() - saved.time) < CACHE_MS) return [...saved.values];
  } catch {
    file.remove();
  }
  if (context.hurried) return [];
  const known = recent.get(file.path);
  if (known) return known;
  const search = find().then((values) => {
    if (values.length > 0) file.write({ time: Date.now(), values });
    return values;
  });
  recent.set(file.path, search);
  return search.finally(() => setTimeout(() => recent.delete(file.path), RETRY_MS).unref());
}

/** Runs a tool in `/`, with few variables, so that it loads neither code nor settings from the project. */
export async function runTool(
  context: PresetContext,
  tool: string,
  args: string[],
  variables: Record<string, string> = {},
): Promise<string> {
  const kept =
    /^(?:HOME|USER|XDG_\w+|(?:RUSTUP|CARGO|VOLTA|JAVA)_HOME|(?:PYENV|GOENV|NODENV)_ROOT|(?:ASDF|MISE)_DATA_DIR)$/;
  const env = {
    ...Object.fromEntries(Object.entries(context.env).filter(([name]) => kept.test(name))),
    PATH: pathOutside(context.paths.root, context.env.PATH),
    COLUMNS: '1000',
    ...variables,
    // None of them may download anything to answer.
    COREPACK_ENABLE_NETWORK: '0',
    GOTOOLCHAIN: 'local',
    RUSTUP_AUTO_INSTALL: '0',
    NPM_CONFIG_UPDATE_NOTIFIER: 'false',
  };
  const running = promisify(execFile)(tool, args, { cwd: '/', env, timeout: TOOL_TIMEOUT_MS });
  return running.then(({ stdout }) => stdout).catch(() => '');
}

/** What an installed tool says of itself, such as its default registry. It is asked again when the tool or `settings` change. */
export async function askTool(
  context: PresetContext,
  name: string,
  ask: (tool: string) => Promise<(string | undefined)[]>,
  settings: string[] = [],
): Promise<string[]> {
  const tool = findTool(context, name);
  if (!tool) return [];
  const key = [name, realpathSync(tool), statSync(tool).mtimeMs, userHome(context.env), ...settings];
  return cached(context, key, async () => (await ask(tool)).flatMap((value) => value || []));
}

import { join } from 'node:path';
import type { WorkspacePaths } from '../../base/paths';
import { StateFile } from '../../base/state-file';

/** The sandbox's home lasts, so a file of an earlier start would go on naming a mirror that the user has dropped. */
export function withDroppedEmptied(paths: WorkspacePaths, files: Record<string, string>): Record<string, string> {
  const store = new StateFile<{ names: string[] }>(join(paths.state, 'registry-files.json'), 1);
  const before = store.read()?.names ?? [];
  const names = [...new Set([...before, ...Object.keys(files)])];
  if (names.length > before.length) store.write({ names });
  // Maven refuses an empty file.
  return Object.fromEntries(names.map((name) => [name, files[name] ?? (name.endsWith('.xml') ? '<settings/>\n' : '')]));
}

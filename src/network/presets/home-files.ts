import type { WorkspacePaths } from '../../base/paths';
import { workspaceFile } from '../../base/state-file';

/** The sandbox's home lasts, so a file of an earlier start would go on naming a mirror that the user has dropped. */
export function withDroppedEmptied(paths: WorkspacePaths, files: Record<string, string>): Record<string, string> {
  const store = workspaceFile<{ names: string[] }>(paths, 'registryFiles');
  const before = store.read()?.names ?? [];
  const names = [...new Set([...before, ...Object.keys(files)])];
  if (names.length > before.length) store.write({ names });
  // Maven refuses an empty file.
  return Object.fromEntries(names.map((name) => [name, files[name] ?? (name.endsWith('.xml') ? '<settings/>\n' : '')]));
}

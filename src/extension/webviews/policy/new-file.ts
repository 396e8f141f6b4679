import { statSync, unwatchFile, watchFile } from 'node:fs';
import * as vscode from 'vscode';
import { readFileIfPresent } from '../../../base/state-file';
import type { Place } from './documents';
import { NEW_FILE_SCHEME } from '../names';

const POLL_MS = 1000;

/** Reads a missing policy as an empty one, so that the first save is what makes the file. */
export function registerNewPolicies(find: (uri: vscode.Uri) => Promise<Place | undefined>): vscode.Disposable {
  const changed = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  const placeOf = async (uri: vscode.Uri): Promise<Place> => {
    const place = await find(uri);
    if (!place) throw vscode.FileSystemError.FileNotFound(uri);
    return place;
  };
  const refuse = (uri: vscode.Uri): never => {
    throw vscode.FileSystemError.NoPermissions(uri);
  };
  const provider: vscode.FileSystemProvider = {
    onDidChangeFile: changed.event,
    watch(uri) {
      const fire = (): void => changed.fire([{ type: vscode.FileChangeType.Changed, uri }]);
      watchFile(uri.fsPath, { interval: POLL_MS, persistent: false }, fire);
      return new vscode.Disposable(() => unwatchFile(uri.fsPath, fire));
    },
    async stat(uri) {
      await placeOf(uri);
      const { mtimeMs = 0, size = 0 } = statSync(uri.fsPath, { throwIfNoEntry: false }) ?? {};
      return { type: vscode.FileType.File, ctime: 0, mtime: mtimeMs, size };
    },
    async readFile(uri) {
      await placeOf(uri);
      return readFileIfPresent(uri.fsPath) ?? new Uint8Array();
    },
    async writeFile(uri, content) {
      const { paths, layer } = await placeOf(uri);
      (await import('../../../policy/editing/edit')).writeLayer(paths, layer, content);
    },
    readDirectory: refuse,
    createDirectory: refuse,
    delete: refuse,
    rename: refuse,
  };
  return vscode.Disposable.from(
    changed,
    vscode.workspace.registerFileSystemProvider(NEW_FILE_SCHEME, provider, { isCaseSensitive: true }),
  );
}

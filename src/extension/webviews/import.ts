import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import * as vscode from 'vscode';
import { BulkheadError } from '../../base/errors';
import { isWithin, userHome, type WorkspacePaths } from '../../base/paths';
import { importPlace } from '../../files/rules/import-place';
import { addDocument } from '../../policy/editing/edit-text';
import { importCandidates, importPolicy, type Imported } from '../../policy/import';
import { policySchema } from '../../policy/schema';
import { authorOf, noSuchFile } from '../../policy/layers/sources';
import { readTextFile } from '../../policy/text/text-file';
import type { Connection } from '../workspace/connection';
import type { Services } from '../services';
import { failureOf } from './channel';
import { Panel } from './panel';
import { changeDocument, currentDocument, openLayer } from './policy/documents';
import { authorOfLayer, changePolicy } from './policy/edits';
import { outlineOf } from './policy/entries';
import { changeInPerson } from './policy/own-edits';
import { importRequests, type ImportContract, type ImportSource } from './protocol/import';

export function serveImport(services: Services, view: vscode.WebviewPanel, connection: Connection): void {
  const { paths } = connection;
  /** What is applied is what was shown, whatever the file holds by then. */
  const shown = new Map<string, Imported & { fromProject: boolean }>();
  const read = (path: string): ImportSource => {
    const source = { id: randomUUID(), file: shortName(paths, path) };
    try {
      const text = readTextFile(path);
      if (text === undefined) throw noSuchFile(path);
      const imported = importPolicy(text, path, importPlace(paths));
      const { document, ...report } = imported;
      const fromProject = authorOf(paths, path) === 'project';
      shown.set(source.id, { ...imported, fromProject });
      return { ...source, ...report, fromProject, outline: outlineOf(policySchema.parse(document)) };
    } catch (error) {
      return { ...source, failure: failureOf(error) };
    }
  };
  new Panel<ImportContract>(services, view).show('import', connection, importRequests, {
    load: () =>
      [...new Set(importCandidates(paths.root, userHome()))]
        .filter(existsSync)
        .map(read)
        .sort((a, b) => Number('failure' in a) - Number('failure' in b)),
    async browse() {
      const options = { title: 'Import a Policy', openLabel: 'Import', defaultUri: vscode.Uri.file(userHome()) };
      const [uri] = (await vscode.window.showOpenDialog(options)) ?? [];
      return uri && read(uri.fsPath);
    },
    async apply({ id, layer, acceptWidening }) {
      const imported = shown.get(id);
      if (!imported) throw new BulkheadError('That file was not read.', 'Choose it again.');
      if (imported.widened.length > 0 && !acceptWidening) {
        throw new BulkheadError('The result allows more than the original.', 'Accept that first.');
      }
      try {
        const document = await currentDocument(await openLayer(paths, layer));
        const change = (text: string): string =>
          changePolicy(text, authorOfLayer(layer), (clean) => addDocument(clean, imported.document));
        // A file that came with the project is the project's word, and waits for approval like its policy.
        if (imported.fromProject) await changeDocument(document, change);
        else await changeInPerson(services, document, { layer, paths, connection }, change);
      } catch (error) {
        view.reveal();
        throw error;
      }
      view.dispose();
    },
  });
}

function shortName({ root }: WorkspacePaths, path: string): string {
  if (isWithin(root, path)) return path.slice(root.length + 1);
  return isWithin(userHome(), path) ? `~${path.slice(userHome().length)}` : path;
}

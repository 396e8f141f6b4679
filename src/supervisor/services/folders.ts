import { randomUUID } from 'node:crypto';
import { relative, resolve } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { isWithin, realPath } from '../../base/paths';
import { projectRecord } from '../../base/project-record';
import { printable } from '../../base/text';
import type { FileMethods, HeldChange, HistoryEntry, SharedChoice, UndoPlan } from '../../control/api/files';
import { nameFrom, rulesIn } from '../../files/folders/gated';
import { below } from '../../files/names';
import { selectHeld } from '../../files/review/held-changes';
import type { UndoEntry } from '../../files/review/history';
import type { Hold } from '../../files/review/holds';
import { assertNoneShared, sharersOf } from '../../files/review/shared';
import { findEntry } from '../../files/review/undo';
import type { Undone } from '../../files/types';
import type { Requester } from '../../sandbox/part';
import { FilesPart } from '../../sandbox/parts/files';
import { BACKGROUND } from '../../sandbox/parts/files-flow';
import { FoldersPart, folderView, within } from '../../sandbox/parts/files-folders';
import { gatedStates } from '../../tiers/local/layout';
import { FileService, LISTED, REVIEW_ID, summarise } from './files';
import type { Handlers } from './handlers';
import type { ServiceHost } from './host';

interface Folder {
  root: string;
  /** Empty for the project. */
  name: string;
  files: FileService;
}

/** One folder's share of what a command, an apply or an undo did. */
type Piece = { folder: Folder; entry: UndoEntry };
type Answer = { paths?: string[]; versions?: Record<string, string> };

/**
 * Review and undo over the project and the folders in `files.write`, as one list in which the others' paths start with
 * `../`. A folder that has left the policy stays here until a reset, so that nothing held or kept for it is lost.
 */
export class FolderService {
  readonly project: FileService;
  readonly methods: Handlers<FileMethods>;
  private readonly workspace: ServiceHost;
  private readonly known = new Map<string, Folder>();
  private hasReadDisk = false;

  /** For alerts. */
  readonly holds = {
    all: { has: (path: string): boolean => this.folders().some((each) => this.holdsAt(each, path)) },
    list: (): Hold[] => this.folders().flatMap((folder) => renamed(folder, folder.files.store.holds.list())),
  };

  constructor(host: ServiceHost) {
    this.workspace = {
      ...host,
      broadcast: (type, data) => (type === 'held' ? host.broadcast('held', this.held()) : host.broadcast(type, data)),
    };
    this.project = new FileService(this.workspace, () => host.sandbox()?.part(FilesPart));
    this.known.set(host.paths.root, { root: host.paths.root, name: '', files: this.project });
    this.methods = {
      ...this.project.methods,
      'files.held': () => this.held(),
      'files.review': ({ paths }, requester) => this.review(paths, requester),
      'files.compare': (params, requester) => {
        const pieces = params.id === undefined ? [] : this.piecesOf(params.id);
        const piece = pieces.find(({ folder }) => this.covers(folder, params.path));
        const folder = piece?.folder ?? (params.id === undefined ? this.folderOf(params.path) : this.folders()[0]!);
        const own = { ...params, path: this.inside(folder, params.path), id: piece?.entry.id ?? params.id };
        return folder.files.methods['files.compare'](own, requester);
      },
      'files.apply': (answer, requester) => this.answer('files.apply', answer, requester),
      'files.discard': (answer, requester) => this.answer('files.discard', answer, requester),
      'files.history': () => this.groups(LISTED).slice(0, LISTED).map(merged),
      'files.undo': ({ id, shared }, requester) => this.undo(id, shared, requester),
      'files.undoPlan': ({ id }) => this.undoPlan(id),
      'files.copyOut': ({ folder: path }, requester) => {
        const folder = this.folderOf(path);
        return folder.files.methods['files.copyOut']({ folder: this.inside(folder, path) }, requester);
      },
      'files.usage': (_none: undefined, requester: Requester) => this.usage(requester),
      'files.reset': ({ history, mayLose }, requester) => {
        const others = this.folders().flatMap(({ name, files }) => (name ? [files] : []));
        return this.project.reset(requester, others, history, mayLose);
      },
    } as Handlers<FileMethods>;
  }

  /** For a folder in `files.write`. */
  filesOf(root: string): FileService {
    const { workspace } = this;
    let folder = this.known.get(root);
    if (!folder) {
      const name = nameFrom(workspace.paths, root);
      const view = folderView(workspace, root, () => rulesIn(root, workspace.policy().files, workspace.paths));
      const files = new FileService(view, () => workspace.sandbox()?.part(FoldersPart)?.gates.get(root), name);
      this.known.set(root, (folder = { root, name, files }));
    }
    return folder.files;
  }

  /** The project comes first. */
  private folders(): Folder[] {
    for (const state of this.hasReadDisk ? [] : gatedStates(this.workspace.paths)) {
      const root = projectRecord({ state }).read()?.root;
      if (root !== undefined) this.filesOf(root);
    }
    this.hasReadDisk = true;
    return [...this.known.values()];
  }

  private inside({ root, name }: Folder, path: string): string {
    return name ? relative(root, resolve(this.workspace.paths.root, path)) : path;
  }

  private covers(folder: Folder, path: string): boolean {
    // A folder also holds the worktrees that were made outside it.
    if (folder.files.store.holds.all.has(this.inside(folder, path))) return true;
    return isWithin(folder.root, resolve(this.workspace.paths.root, path));
  }

  private holdsAt(folder: Folder, path: string): boolean {
    return this.covers(folder, path) && folder.files.store.holds.all.has(this.inside(folder, path));
  }

  /** One folder can lie within another that was listed at some other time. */
  private folderOf(path: string): Folder {
    const around = this.folders().filter((folder) => this.covers(folder, path));
    const listed = this.workspace.policy().files.write.map(realPath);
    const inUse = around.findLast(({ name, root }) => !name || listed.includes(root));
    const folder = around.find((each) => this.holdsAt(each, path)) ?? inUse ?? around.at(-1);
    if (folder) return folder;
    const { root } = this.workspace.paths;
    throw new BulkheadError(
      `${printable(resolve(root, path))} is outside the workspace.`,
      `Name a path in ${root}, or in a folder that \`files.write\` lists.`,
    );
  }

  /** With no paths, every folder as a whole. */
  private split(paths: string[] | undefined): [Folder, string[] | undefined][] {
    if (!paths?.length) return this.folders().map((folder) => [folder, paths]);
    const found = new Map<Folder, string[]>();
    for (const path of paths) {
      const folder = this.folderOf(path);
      if (!found.has(folder)) found.set(folder, []);
      found.get(folder)!.push(this.inside(folder, path));
    }
    return [...found];
  }

  private held(): HeldChange[] {
    return this.folders().flatMap((folder) => renamed(folder, folder.files.held()));
  }

  private async review(paths: string[] | undefined, requester: Requester): Promise<HeldChange[]> {
    const lists = this.split(paths).map(async ([folder, own]) =>
      renamed(folder, await folder.files.methods['files.review']({ paths: own }, requester)),
    );
    return (await Promise.all(lists)).flat();
  }

  private async answer(
    method: 'files.apply' | 'files.discard',
    { paths, versions = {} }: Answer,
    requester: Requester,
  ): Promise<{ paths: string[] }> {
    const shares = this.split(paths)
      .filter(([{ name, files }, own]) => !name || own || files.store.holds.all.size > 0)
      .map(([folder, own]) => ({
        folder,
        paths: own,
        // All of them, since how many there are says whether the user singled a path out.
        versions: Object.fromEntries(Object.entries(versions).map(([path, is]) => [this.inside(folder, path), is])),
      }));
    // A list that the user read covered every folder, and a refusal in one must come before any other has changed.
    const listed = this.folders().some(({ files }) => files.store.shownHolds.anyListed);
    for (const { folder, ...own } of this.known.size > 1 ? shares : []) {
      const { store } = folder.files;
      const { shown } = selectHeld(store, own.paths);
      if (method === 'files.apply') store.shownHolds.assertReviewed(shown, own.paths, own.versions, listed);
      else store.shownHolds.newerThanRead(shown, own.versions);
    }
    const [asking, answered] = [this.asOne(requester), [] as string[]];
    for (const { folder, ...own } of shares) {
      const result = await folder.files.methods[method](own, asking(folder));
      for (const path of result.paths) answered.push(below(folder.name, path));
    }
    return { paths: answered };
  }

  /** The requester for each folder's share of one request, whose entries are then one in the history. */
  private asOne(requester: Requester): (folder: Folder) => Requester {
    const joined = this.known.size > 1 ? { ...requester, group: randomUUID() } : requester;
    return ({ name }) => (name ? within(name, joined) : joined);
  }

  /** Newest first, from at most `most` entries of each folder. */
  private groups(most: number): Piece[][] {
    const groups: Piece[][] = [];
    const byKey = new Map<string, Piece[]>();
    for (const folder of this.folders()) {
      let left = most;
      for (const entry of folder.files.store.history.entries()) {
        const key = groupOf(entry);
        const group = byKey.get(key);
        if (group?.every((piece) => piece.folder !== folder)) group.push({ folder, entry });
        else groups.push([{ folder, entry }]);
        if (!group) byKey.set(key, groups.at(-1)!);
        if (--left === 0) break;
      }
    }
    const newest = (group: Piece[]): number => Math.max(...group.map(({ entry }) => Number.parseInt(entry.id, 36)));
    return groups.sort((a, b) => newest(b) - newest(a));
  }

  /** With no id, the newest that can be undone. Empty where the project's own history has the answer. */
  private piecesOf(id: string | undefined): Piece[] {
    if (this.folders().length === 1) return [];
    const isOpen = ({ entry: { heading } }: Piece): boolean => !heading!.undone && !heading!.undoes;
    const isMeant = (piece: Piece): boolean =>
      id === undefined ? isOpen(piece) : piece.entry.id === id || piece.entry.heading!.commandId === id;
    const find = (most: number): Piece[] | undefined => this.groups(most).find((group) => group.some(isMeant));
    return (find(LISTED) ?? find(Infinity) ?? []).filter((piece) => id !== undefined || isOpen(piece));
  }

  private undoPlan(id: string | undefined): UndoPlan {
    const pieces = this.piecesOf(id);
    if (pieces.length === 0) pieces.push({ folder: this.folders()[0]!, entry: findEntry(this.project.store, id) });
    const changes = pieces.flatMap(({ folder, entry }) => renamed(folder, entry.changes()));
    const { entry } = pieces[0]!;
    return {
      id: entry.id,
      command: entry.heading!.command,
      own: changes.filter(({ shared }) => !shared).map(({ path }) => path),
      shared: changes.filter(({ shared }) => shared).map(({ path }) => path),
      sharedWith: sharersOf(pieces.map((piece) => piece.entry)),
    };
  }

  private async undo(id: string | undefined, shared: SharedChoice | undefined, requester: Requester): Promise<Undone> {
    const pieces = this.piecesOf(id);
    if (pieces.length === 0) return this.project.methods['files.undo']({ id, shared }, requester);
    // Before any folder has changed.
    if (!shared) assertNoneShared(pieces.map(({ entry }) => entry));
    const asking = this.asOne(requester);
    const results: Undone[] = [];
    for (const { folder, entry } of pieces)
      results.push(await folder.files.methods['files.undo']({ id: entry.id, shared }, asking(folder)));
    const all = (list: 'restored' | 'removed' | 'kept' | 'waiting' | 'shared'): string[] =>
      results.flatMap((result, at) => (result[list] ?? []).map((path) => below(pieces[at]!.folder.name, path)));
    return {
      ...results[0]!,
      restored: all('restored'),
      removed: all('removed'),
      kept: all('kept'),
      waiting: results.some(({ waiting }) => waiting) ? all('waiting') : undefined,
      shared: results.some((result) => result.shared) ? all('shared') : undefined,
      redo: results.find(({ redo }) => redo)?.redo,
    };
  }

  private async usage(requester: Requester): Promise<ReturnType<FileMethods['files.usage']>> {
    const sum = { copyBytes: 0, homeBytes: 0, undoBytes: 0 };
    for (const { files } of this.folders()) {
      const usage = await files.usage(requester);
      for (const key of Object.keys(sum) as (keyof typeof sum)[]) sum[key] += usage[key];
    }
    return sum;
  }
}

function renamed<Item extends { path: string }>({ name }: Folder, items: Item[]): Item[] {
  return name ? items.map((item) => ({ ...item, path: below(name, item.path) })) : items;
}

function groupOf({ id, heading }: UndoEntry): string {
  const { group, commandId = id } = heading!;
  return group ?? ([BACKGROUND.id, REVIEW_ID].includes(commandId) ? id : commandId);
}

function merged(pieces: Piece[]): HistoryEntry {
  const entries = pieces.map(({ folder, entry }) => summarise(entry, folder.name));
  const count = entries.reduce((sum, { shared }) => sum + (shared?.count ?? 0), 0);
  return {
    ...entries[0]!,
    ...(count > 0 && { shared: { count, with: sharersOf(pieces.map(({ entry }) => entry)) } }),
    undone: entries.every(({ undone }) => undone),
    changes: entries.flatMap(({ changes }) => changes).slice(0, LISTED),
    total: entries.reduce((sum, { total }) => sum + total, 0),
  };
}

import { below, nameOf, parentOf } from '../names';
import { isDatabase, ownerOf, SIDECARS } from './sqlite';
import { entryAt, namesIn, type HostEntry, type HostTree } from './tree';

/** A database that is several files of one folder. Unlike SQLite's, they cannot be copied whole while they are open. */
export interface FolderStore {
  /** The file that every such store has. */
  anchor: string;
  members: RegExp;
  /** Holds no data, and even a reader rewrites it. */
  disposable?: string;
}

const FOLDER_STORES: FolderStore[] = [
  // LevelDB and RocksDB.
  {
    anchor: 'CURRENT',
    members: /^(CURRENT|LOCK|IDENTITY|LOG(\.old.*)?|(MANIFEST|OPTIONS)-\d+|\d{6,}\.(log|ldb|sst|blob))$/,
  },
  // LMDB.
  { anchor: 'data.mdb', members: /^(data|lock)\.mdb$/, disposable: 'lock.mdb' },
];

/** The kind of store that a path is part of. */
export function storeOf(path: string, exists: (path: string) => boolean): FolderStore | undefined {
  const name = nameOf(path);
  return FOLDER_STORES.find(({ anchor, members }) => members.test(name) && exists(below(parentOf(path), anchor)));
}

/** Names the files that only make sense together with a path, by one of them. Most paths are their own unit. */
export function unitOf(path: string, exists: (path: string) => boolean): string {
  const store = storeOf(path, exists);
  if (store) return below(parentOf(path), store.anchor);
  const owner = ownerOf(path);
  return owner !== undefined && exists(owner) ? owner : path;
}

export function isPartOfDatabase(root: string, path: string, entry: HostEntry): boolean {
  if (entry.kind !== 'file') return false;
  const owner = ownerOf(path);
  return (
    isDatabase(`${root}/${path}`, entry) ||
    (owner !== undefined && isDatabase(`${root}/${owner}`)) ||
    storeOf(path, (anchor) => entryAt(`${root}/${anchor}`) !== undefined) !== undefined
  );
}

/** The host's files in a unit. */
export function membersOf(tree: HostTree, unit: string): string[] {
  const [store, folder] = [storeOf(unit, () => true), parentOf(unit)];
  if (!tree.isFolder(folder)) return [];
  const paths = store
    ? (namesIn(tree.absolute(folder)) ?? [])
        .filter((name) => store.members.test(name))
        .map((name) => below(folder, name))
    : [unit, ...(isDatabase(tree.absolute(unit)) ? SIDECARS.map((suffix) => unit + suffix) : [])];
  return paths.filter((path) => tree.entry(path)?.kind === 'file');
}

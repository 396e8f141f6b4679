import { decodeName } from '../names';
import type { Version } from '../version';
import { crosses, type Config } from './config';
import type { HashName, Index } from './index-file';
import { isOwnToWorktree } from './layout';

/**
 * One side of a repository as plain keys and values, so that the rule for files decides each of them too:
 *
 * | Key | Value |
 * | --- | --- |
 * | `ref:NAME` | an object id, or `ref: TARGET` |
 * | `stash:OID` | the rest of its line in the stash's log |
 * | `shallow:OID` | empty |
 * | `index:PATH` | its entries |
 * | `config:KEY` | its values, as JSON |
 * | `file:NAME` | `MODE:BASE64`, or `link:TARGET` |
 */
export type Keys = Map<string, string>;
export type KeyKind = 'ref' | 'stash' | 'shallow' | 'index' | 'config' | 'file';

export interface KeyChange {
  key: string;
  from?: string;
  to?: string;
}

export interface RepoState {
  keys: Keys;
  index: Index;
  /** Git checks the content of every entry that is no older than this, in microseconds. */
  indexTime?: number;
  config: Config;
  hashName: HashName;
  /** Why it cannot be read, and what to do where that is known. */
  damaged?: string;
}

/** One side's files, by their names in a plain repository. */
export interface RepoFiles {
  versions: ReadonlyMap<string, Version>;
  read(name: string): Buffer | undefined;
}

export const SYMBOLIC = 'ref: ';
export const DAMAGED_HEAD = 'its HEAD is damaged';
export const STASH_LOG = 'logs/refs/stash';
const TOP_REFS = ['HEAD', 'MERGE_HEAD', 'CHERRY_PICK_HEAD', 'REVERT_HEAD', 'MERGE_AUTOSTASH'];
/** What the commit that ends a merge takes its message and its parents from. */
const MERGE_FILES = ['MERGE_MSG', 'MERGE_MODE', 'SQUASH_MSG'];
export const CONFIG_FILES = ['config', 'config.worktree'];
/** They only hold words. While `locked` exists, git neither removes nor moves a worktree. */
export const TEXT_FILES = [...MERGE_FILES, 'locked'];
export const TOP_FILES = [...TOP_REFS, ...TEXT_FILES, ...CONFIG_FILES, 'packed-refs', 'index', 'shallow', STASH_LOG];
const PLAIN_FILE = /^(hooks\/.+(?<!\.sample)|info\/(exclude|attributes|sparse-checkout|grafts))$/s;
const UNLOGGED_STASH = 'Bulkhead <bulkhead@localhost> 1 +0000\tstash';
const MAX_PLAIN_BYTES = 4 * 1024 ** 2;
const OID = /^[0-9a-f]{40}([0-9a-f]{24})?$/;

export function kindOf(key: string): KeyKind {
  return key.slice(0, key.indexOf(':')) as KeyKind;
}

export function nameIn(key: string): string {
  return key.slice(key.indexOf(':') + 1);
}

/** Whether each worktree has a value of its own for a key. */
export function isOwnKey(key: string): boolean {
  const kind = kindOf(key);
  return kind === 'index' || ((kind === 'ref' || kind === 'file') && isOwnToWorktree(nameIn(key)));
}

export function isOid(value: string | undefined): value is string {
  return value !== undefined && OID.test(value);
}

export function isRefName(name: string): boolean {
  return name.startsWith('refs/') && !/[\p{Cc} ~^:?*[\\]|\.\.|@\{|\/[./]|\.lock(\/|$)|[/.]$/u.test(name);
}

/** Whether a file of a git folder is part of its state. */
export function isStateFile(name: string): boolean {
  return TOP_FILES.includes(name) || isRefName(name) || PLAIN_FILE.test(name);
}

export function packedRefs(files: RepoFiles): Map<string, string> {
  const refs = new Map<string, string>();
  for (const line of decodeName(files.read('packed-refs') ?? Buffer.alloc(0)).split('\n')) {
    const [oid, name = ''] = line.split(' ');
    if (isOid(oid) && isRefName(name)) refs.set(name, oid);
  }
  return refs;
}

/** The index and the configuration take more than reading, so each side brings its own. */
export function assembleState(files: RepoFiles, parts: Omit<RepoState, 'keys'>): RepoState {
  const keys: Keys = new Map();
  let { damaged } = parts;
  const fits = (oid: string | undefined): boolean =>
    isOid(oid) && oid.length === (parts.hashName === 'sha1' ? 40 : 64) && /[^0]/.test(oid);
  const textOf = (name: string): string => decodeName(files.read(name) ?? Buffer.alloc(0));
  for (const [name, version] of files.versions) {
    if (PLAIN_FILE.test(name) || TEXT_FILES.includes(name)) {
      if (version.kind === 'link') keys.set(`file:${name}`, `link:${version.id}`);
      const content = version.kind === 'file' && version.size <= MAX_PLAIN_BYTES && files.read(name);
      if (content) keys.set(`file:${name}`, `${version.mode & 0o100 ? 755 : 644}:${content.toString('base64')}`);
    } else if (version.kind !== 'folder' && (isRefName(name) || TOP_REFS.includes(name))) {
      const value = textOf(name).trim();
      if (fits(value) || (value.startsWith(SYMBOLIC) && isRefName(value.slice(SYMBOLIC.length))))
        keys.set(`ref:${name}`, value);
      else if (name === 'HEAD' || isRefName(name)) damaged ??= `its ${name} is damaged`;
    }
  }
  // Read after the loose refs, since git packs a ref before it removes the loose one.
  for (const [name, oid] of packedRefs(files)) if (!keys.has(`ref:${name}`) && fits(oid)) keys.set(`ref:${name}`, oid);
  if (!keys.has('ref:HEAD')) damaged ??= DAMAGED_HEAD;

  for (const line of textOf(STASH_LOG).split('\n')) {
    const [, oid, rest] = /^\w+ (\w+) ([^\0]{1,4096})/.exec(line) ?? [];
    if (fits(oid)) keys.set(`stash:${oid}`, rest!);
  }
  // `git reflog expire` empties the log, and leaves the newest stash in the ref.
  const newest = keys.get('ref:refs/stash');
  if (fits(newest) && !keys.has(`stash:${newest}`)) keys.set(`stash:${newest}`, UNLOGGED_STASH);
  keys.delete('ref:refs/stash');
  for (const oid of textOf('shallow').split('\n')) if (fits(oid)) keys.set(`shallow:${oid}`, '');
  for (const [path, { value }] of parts.index) keys.set(`index:${path}`, value);
  for (const [key, values] of parts.config) if (crosses(key)) keys.set(`config:${key}`, JSON.stringify(values));
  return { ...parts, keys, damaged };
}

export function changesBetween(from: ReadonlyMap<string, string>, to: ReadonlyMap<string, string>): KeyChange[] {
  const changes: KeyChange[] = [];
  for (const [key, value] of to) if (from.get(key) !== value) changes.push({ key, from: from.get(key), to: value });
  for (const [key, value] of from) if (!to.has(key)) changes.push({ key, from: value });
  return changes;
}

export function ofKind(changes: KeyChange[], kind: KeyKind): KeyChange[] {
  return changes.filter(({ key }) => kindOf(key) === kind);
}

/** The names and values of one kind, once the changes are made. */
export function valuesAfter(keys: Keys, changes: KeyChange[], kind: KeyKind): Map<string, string> {
  const values = new Map<string, string>();
  for (const [key, value] of keys) if (key.startsWith(`${kind}:`)) values.set(nameIn(key), value);
  for (const { key, to } of ofKind(changes, kind)) {
    if (to === undefined) values.delete(nameIn(key));
    else values.set(nameIn(key), to);
  }
  return values;
}

export function stashLog(stashes: Map<string, string>): string {
  const oids = [...stashes.keys()];
  return oids.map((oid, at) => `${oids[at - 1] ?? '0'.repeat(oid.length)} ${oid} ${stashes.get(oid)}\n`).join('');
}

export function headOf(keys: ReadonlyMap<string, string>): string | undefined {
  const head = keys.get('ref:HEAD');
  const value = head?.startsWith(SYMBOLIC) ? keys.get(`ref:${head.slice(SYMBOLIC.length)}`) : head;
  return isOid(value) ? value : undefined;
}

export function plainFile(value: string): { link: string } | { mode: number; content: Buffer } {
  const [mode, body] = [value.slice(0, value.indexOf(':')), nameIn(value)];
  return mode === 'link' ? { link: body } : { mode: Number.parseInt(mode, 8), content: Buffer.from(body, 'base64') };
}

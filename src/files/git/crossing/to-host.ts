import { linkSync, lstatSync, mkdirSync, renameSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { errnoOf } from '../../../base/errors';
import { tryLock } from '../../../base/lock';
import { removeFile } from '../../host/staging';
import { HostTree, seconds } from '../../host/tree';
import { encodeName, isAtOrBelow, native } from '../../names';
import type { HostRepo } from '../host-repo';
import { entriesOf, MODE, renderIndex, STAT_BYTES } from '../index-file';
import { fileIn, isOwnToWorktree, type Layout } from '../layout';
import { GitError, lines } from '../run';
import {
  isOid,
  isOwnKey,
  kindOf,
  nameIn,
  ofKind,
  plainFile,
  STASH_LOG,
  stashLog,
  SYMBOLIC,
  valuesAfter,
  type KeyChange,
  type RepoState,
} from '../state';

const LOCK_WAIT_MS = 2000;
const SHARED_WAIT_MS = 60_000;
const OURS = '.bulkhead';

/** The host's own git is at work, or has just moved something. Nothing is lost by trying again. */
export class GitBusy extends GitError {}

/** The lock has been waited for already, so another try at once would only wait again. */
export class IndexLocked extends GitBusy {}

/**
 * Changes the host's repository: refs with their expected old values, then the index, whose lock is held throughout.
 * The objects must be there. After a kill between the two, the same changes can be made again.
 */
export async function changeHost(
  host: HostRepo,
  state: RepoState,
  changes: KeyChange[],
  message: string,
): Promise<void> {
  // Git guards each ref itself. These are whole files, which the sandboxes of all worktrees rewrite.
  const shared = changes.filter(({ key }) => kindOf(key) !== 'ref' && !isOwnKey(key));
  if (shared.length === 0) return writeChanges(host, state, changes, message);
  const release = await lockShared(host.layout);
  try {
    await writeChanges(host, await host.state(), changes, message);
  } finally {
    release();
  }
}

async function lockShared({ commonDir }: Layout): Promise<() => void> {
  for (const deadline = Date.now() + SHARED_WAIT_MS; Date.now() < deadline; await delay(20)) {
    const release = tryLock(`${commonDir}/lock${OURS}`);
    if (release) return release;
  }
  throw new IndexLocked("another worktree's sandbox is still writing to the repository");
}

async function writeChanges(host: HostRepo, state: RepoState, changes: KeyChange[], message: string): Promise<void> {
  const { layout } = host;
  const index = fileIn(layout, 'index');
  const entries = ofKind(changes, 'index');
  try {
    if (entries.length > 0) {
      await lock(index);
      await writeIndex(host, entries, index + OURS);
    }
    if (ofKind(changes, 'shallow').length > 0) {
      replace(layout, 'shallow', lines(valuesAfter(state.keys, changes, 'shallow').keys()) || undefined);
    }
    await changeRefs(host, ofKind(changes, 'ref'), message);
    if (ofKind(changes, 'stash').length > 0) await changeStash(host, state, changes);
    if (entries.length > 0) renameSync(`${index}.lock`, index);
  } finally {
    releaseOurLock(layout);
  }
  for (const { key, from, to } of ofKind(changes, 'config')) {
    const config = ['config', '--file', await host.configFileFor(nameIn(key))];
    // A value that was kept from the sandbox is in no review and no undo, so it stays.
    if (from !== undefined) await host.git([...config, '--unset-all', '--', nameIn(key)], { lenient: true });
    for (const value of JSON.parse(to ?? '[]') as string[])
      await host.git([...config, '--add', '--', nameIn(key), value]);
  }
  for (const { key, to } of ofKind(changes, 'file'))
    replace(layout, nameIn(key), to === undefined ? to : plainFile(to));
}

/** Our lock is a second name for a file of ours, which tells it from the lock of a git that is still running. */
export function releaseOurLock(layout: Layout): void {
  const index = fileIn(layout, 'index');
  const [ours, held] = [index + OURS, `${index}.lock`].map((file) => lstatSync(file, { throwIfNoEntry: false }));
  if (ours && held?.ino === ours.ino) removeFile(`${index}.lock`);
  if (ours) removeFile(index + OURS);
}

async function lock(index: string): Promise<void> {
  removeFile(index + OURS);
  writeFileSync(index + OURS, '');
  for (const deadline = Date.now() + LOCK_WAIT_MS; ; await delay(20)) {
    try {
      return linkSync(index + OURS, `${index}.lock`);
    } catch (error) {
      if (errnoOf(error) !== 'EEXIST') throw error;
      if (Date.now() > deadline) throw new IndexLocked(`${index}.lock exists on your computer`);
    }
  }
}

/**
 * None of the sandbox's file times are used, since they could hide a change from `git status`. The index keeps its old
 * time, so git checks the content of every file that is newer, and of every entry that has no times.
 */
async function writeIndex(host: HostRepo, changes: KeyChange[], file: string): Promise<void> {
  const { index: current, indexTime = 1e6 } = await host.readIndex();
  const index = new Map(current);
  const tree = new HostTree(host.layout.workTree ?? host.layout.gitDir);
  for (const { key, from, to } of changes) {
    const path = nameIn(key);
    if (index.get(path)?.value !== from) throw new GitBusy('your index changed');
    if (to === undefined) index.delete(path);
    else
      index.set(path, {
        value: to,
        stat: entriesOf(to)[0]?.mode === MODE.submodule ? undefined : statSince(tree, path, indexTime),
      });
  }
  writeFileSync(file, renderIndex(index, await host.hashName()), { flush: true });
  utimesSync(file, seconds(indexTime), seconds(indexTime));
}

function statSince(tree: HostTree, path: string, time: number): string | undefined {
  const stats = tree.entry(path) && lstatSync(native(tree.absolute(path)), { bigint: true, throwIfNoEntry: false });
  if (!stats || stats.mtimeNs <= BigInt(time + 1) * 1000n) return undefined;
  const { ctimeNs, mtimeNs, dev, ino, uid, gid, size } = stats;
  const second = 1_000_000_000n;
  const stat = Buffer.alloc(STAT_BYTES);
  [ctimeNs / second, ctimeNs % second, mtimeNs / second, mtimeNs % second, dev, ino, 0n, uid, gid, size].forEach(
    (field, at) => stat.writeUInt32BE(Number(BigInt.asUintN(32, field)), at * 4),
  );
  return stat.toString('latin1');
}

async function changeRefs(host: HostRepo, changes: KeyChange[], message: string): Promise<void> {
  const isPlain = ({ key, from, to }: KeyChange): boolean =>
    key.startsWith('ref:refs/') && [from, to].every((value) => !value || isOid(value));
  const plain = changes.filter(isPlain);
  const added = plain.filter(({ from }) => !from);
  // One transaction cannot both delete a branch `a` and make a branch `a/b`.
  const inTheWay = plain.filter(
    ({ key, to }) => !to && added.some((other) => isAtOrBelow(key, other.key) || isAtOrBelow(other.key, key)),
  );
  for (const group of [inTheWay, plain.filter((change) => !inTheWay.includes(change))])
    await transact(host, group, message);

  for (const change of changes.filter((each) => !isPlain(each))) {
    const [name, { from, to }] = [nameIn(change.key), change];
    const reason = (name === 'HEAD' && asSwitch(change, plain)) || message;
    if (name !== 'HEAD' && !name.startsWith('refs/')) replace(host.layout, name, to && `${to}\n`);
    else if (to?.startsWith(SYMBOLIC))
      await busyOnFailure(host.git(['symbolic-ref', '-m', reason, name, to.slice(SYMBOLIC.length)]));
    else
      await busyOnFailure(
        host.git([
          'update-ref',
          '-m',
          reason,
          '--no-deref',
          ...(to ? [name, to] : ['-d', name]),
          ...(isOid(from) ? [from] : []),
        ]),
      );
  }
}

/** Git's own words for a switch. `git switch -`, `git status` and editors' lists of recent branches read them. */
function asSwitch({ from, to }: KeyChange, refs: KeyChange[]): string | undefined {
  if (!from || !to || (isOid(from) && isOid(to))) return undefined;
  const changeOf = (head: string): KeyChange | undefined => refs.find(({ key }) => SYMBOLIC + nameIn(key) === head);
  const [left, entered] = [changeOf(from), changeOf(to)];
  const isRename = left && !left.to && entered && !entered.from;
  const short = (head: string): string => head.replace(`${SYMBOLIC}refs/heads/`, '');
  return isRename ? undefined : `checkout: moving from ${short(from)} to ${short(to)}`;
}

async function transact(host: HostRepo, changes: KeyChange[], message: string): Promise<void> {
  if (changes.length === 0) return;
  const orders = changes.map(({ key, from, to }) => {
    if (to === undefined) return `delete ${nameIn(key)}\0${from}\0`;
    return from === undefined ? `create ${nameIn(key)}\0${to}\0` : `update ${nameIn(key)}\0${to}\0${from}\0`;
  });
  // Without the last word, as when the supervisor is killed, git changes nothing.
  await busyOnFailure(
    host.git(['update-ref', '-m', message, '--no-deref', '-z', '--stdin'], {
      input: `start\0${orders.join('')}commit\0`,
    }),
  );
}

async function changeStash(host: HostRepo, state: RepoState, changes: KeyChange[]): Promise<void> {
  const stashes = valuesAfter(state.keys, changes, 'stash');
  const [from, to] = [valuesAfter(state.keys, [], 'stash'), stashes].map((list) => [...list.keys()].at(-1));
  if (from !== to) await transact(host, [{ key: 'ref:refs/stash', from, to }], 'bulkhead');
  replace(host.layout, STASH_LOG, to && stashLog(stashes));
}

async function busyOnFailure(call: Promise<Buffer>): Promise<void> {
  try {
    await call;
  } catch (error) {
    throw error instanceof GitError && /but expected|already exists|File exists/.test(error.message)
      ? new GitBusy(error.message)
      : error;
  }
}

function replace(layout: Layout, name: string, file: string | ReturnType<typeof plainFile> | undefined): void {
  const target = fileIn(layout, name);
  const top = target.slice(0, -name.length - 1);
  const tree = new HostTree(top);
  for (let folder = dirname(name); folder !== '.'; folder = dirname(folder)) {
    if (tree.look(folder) && !tree.isFolder(folder)) throw new GitError(`${top}/${folder} is not a folder`);
  }
  if (file === undefined) return removeFile(native(target));
  const temporary = `${top}/${isOwnToWorktree(name) ? 'new' : 'shared'}${OURS}`;
  mkdirSync(native(dirname(target)), { recursive: true });
  removeFile(temporary);
  if (typeof file === 'string') writeFileSync(temporary, encodeName(file));
  else if ('link' in file) symlinkSync(native(file.link), temporary);
  else writeFileSync(temporary, file.content, { mode: file.mode });
  renameSync(temporary, native(target));
}

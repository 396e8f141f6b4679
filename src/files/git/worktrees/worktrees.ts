import { resolve } from 'node:path';
import { printable, shellQuote } from '../../../base/text';
import { HostTree } from '../../host/tree';
import { ancestorsOf, parentOf } from '../../names';
import type { Hold } from '../../review/holds';
import type { CopyView } from '../../sync/repositories';
import type { SandboxFiles, Writer } from '../../sync/transport/sandbox-files';
import type { Reporter } from '../../types';
import { isDeleted, isOrphaned } from '../condition';
import type { Relatives } from '../crossing/concerns';
import type { HostRepo } from '../host-repo';
import type { Repo } from '../repo';
import { POINTER } from '../repo-record';
import { GitError } from '../run';
import { changesBetween, headOf, isOid, isOwnKey, ofKind, type RepoState } from '../state';
import { holdForArrival } from './arrival';
import { addWorktree, factsOf, removeIfEmpty, removeWorktree, WORKTREE_KEY, type WorktreeFacts } from './on-host';
import { OutsideWorktree } from './outside';
import { isConnected, pointerOf } from './pointers';
import { inspectRemoval, removalHold, whatRemains, whatWouldShow, type Removal } from './removal';
import { branchInside } from './sharing';
import { updateStandIns } from './stand-ins';

/** One barrier's way out. `approved` has the digests that the user has applied. */
export interface Outward {
  sandboxFiles?: SandboxFiles;
  reporter: Reporter;
  held: Hold[];
  approved?: ReadonlySet<string>;
}

/** The coming and going of the worktrees that are linked inside. While one lasts, it crosses as any repository does. */
export class Worktrees {
  /** Those that this round found removed inside. */
  private readonly removals = new Map<Repo, Removal>();
  private readonly outsiders = new WeakMap<Repo, OutsideWorktree>();

  constructor(
    private readonly copy: CopyView,
    private readonly repos: ReadonlyMap<string, Repo>,
    private readonly ignored: (paths: string[]) => Promise<Set<string>>,
  ) {}

  /** Before files land. False for a repository that is to cross as usual. */
  async prepare(repo: Repo, { sandboxFiles, reporter, held }: Outward): Promise<boolean> {
    const { record, host } = repo;
    this.removals.delete(repo);
    if (record.isOutside && record.stage === 'made' && sandboxFiles) {
      if (isConnected(record)) await this.outside(repo).refresh(sandboxFiles);
      else
        await this.outside(repo)
          .abandon(sandboxFiles, reporter)
          .then(() => this.forget(repo));
    }
    if (!this.repos.has(repo.path) || (record.site && isOrphaned(record))) return true;
    if (!record.parent || record.stage === 'wanted') return false;
    if (!host) return true;
    // After a kill while it was being made.
    if (record.created && !record.hasBase) await repo.attempt(reporter, held, () => this.startBase(repo, host));
    if (record.isOutside || record.files.versions.has(POINTER)) return false;
    await repo.attempt(reporter, held, async () => {
      const removal = await inspectRemoval(record, host, this.ignored);
      this.removals.set(repo, removal);
      repo.justLost = removal.reason !== undefined && !this.copy.holdAt(repo.path);
    });
    return true;
  }

  /** The files that go with a worktree, and that git has as they are. */
  removedWithWorktrees(): string[] {
    return [...this.removals.values()].flatMap(({ unchanged }) => unchanged);
  }

  relativesOf(repo: Repo, { layout }: HostRepo): Relatives {
    const top = repo.record.parent ?? repo.record;
    const all = (): Repo[] =>
      [...this.repos.values()].filter(({ host }) => host?.layout.commonDir === layout.commonDir);
    const isLinked = (other: Repo): boolean =>
      (other.record.parent ?? other.record) === top && (!isDeleted(other.record) || this.removals.has(other));
    return {
      workTrees: () => all().flatMap(({ record }) => record.prefix ?? []),
      linkedInside: () => all().flatMap((other) => (isLinked(other) ? [other.host!.layout.gitDir] : [])),
    };
  }

  /** Has git inside list the repository's other worktrees too. */
  async listOthers({ path, record, host }: Repo, write: Writer): Promise<void> {
    if (!this.repos.has(path) || !host || record.stage !== 'seeded' || record.parent || isDeleted(record)) return;
    const linked = [...this.repos.values()].filter((other) => other.record.parent === record);
    const present = linked.flatMap((other) => other.host?.layout.gitDir ?? []);
    await updateStandIns(record, host.layout, present, write);
  }

  /** After files have landed, and before any ref does: the same command may have deleted the branch. */
  async remove({ reporter, held, approved }: Outward): Promise<void> {
    for (const [repo, { reason }] of [...this.removals]) {
      this.removals.delete(repo);
      repo.justLost = false;
      await repo.attempt(reporter, held, async () => {
        const { record, host } = repo;
        const secret = whatWouldShow(record);
        const why = secret ?? reason ?? whatRemains(record);
        const hold = why === undefined ? undefined : removalHold(repo.path, why);
        if (hold && (secret || !approved?.has(hold.git.digest))) return repo.setHolds([hold], reporter, held);
        if (host) {
          this.note(repo, reporter, { from: await factsOf(host, await host.state(), record.parent!.path) });
          removeWorktree(host);
          // These were deleted inside, and stayed for the pointer's sake.
          for (const folder of ancestorsOf(repo.path))
            if (this.copy.base.get(folder)?.gone) removeIfEmpty(`${this.copy.store.root}/${folder}`);
        }
        this.copy.scope.forget();
        this.forget(repo);
      });
    }
  }

  /** After its parent's refs have landed: makes a new worktree on the host, or holds it. */
  async add(repo: Repo, { reporter, held, approved }: Outward): Promise<void> {
    const { record } = repo;
    const outside = record.isOutside ? this.outside(repo) : undefined;
    if (!outside && !record.files.versions.has(POINTER)) return this.forget(repo);
    if (isOrphaned(record)) return;
    if (isDeleted(record) || outside?.isEmpty) {
      if (!outside)
        reporter.tell(`${printable(repo.path, 500)} stays in the sandbox: git lists no such worktree there.`);
      return repo.setHolds([], reporter, held);
    }
    const parent = this.repos.get(record.parent!.path)?.host;
    if (!parent) return;
    await repo.attempt(reporter, held, async () => {
      const guest = await repo.guestState();
      const hold = await (outside ? outside.hold(parent, guest, !!approved?.size) : holdForArrival(record, parent));
      if (hold && !approved?.has(hold.git.digest)) return repo.setHolds([hold], reporter, held);
      try {
        await this.create(repo, parent, guest, reporter);
      } catch (error) {
        if (!hold || !(error instanceof GitError)) throw error;
        repo.setHolds([{ ...hold, reason: error.message }], reporter, held);
      }
    });
  }

  /** Before files go in, since a pointer would keep its folder there. */
  async dropGone(sandboxFiles: SandboxFiles, reporter: Reporter): Promise<void> {
    for (const repo of [...this.repos.values()]) {
      const { record } = repo;
      if (record.site?.parent === undefined || !repo.hostDirty) continue;
      const applied = record.isOutside && record.hasBase && !record.guestDirty && repo.holds().length === 0;
      if (!applied && (record.stage !== 'seeded' || repo.host)) continue;
      if (record.isOutside) await this.outside(repo).retire(sandboxFiles, applied, reporter);
      // After a move, the git folder is another's.
      const owned = pointerOf(this.copy.store.root, record.gitFolder, record.shadow.read('gitdir')) === repo.path;
      const paths = [...(record.isOutside ? [] : [repo.path]), ...(owned ? [record.gitFolder] : [])];
      await sandboxFiles.write(paths.map((path) => ({ path, force: true })));
      if (owned) record.shadow.files.drop(parentOf(record.shadow.placeOf('HEAD')));
      record.shadow.files.save();
      this.forget(repo);
    }
  }

  private async create(repo: Repo, parent: HostRepo, guest: RepoState, reporter: Reporter): Promise<void> {
    const { record } = repo;
    const [branch, commit] = [branchInside(record), headOf(guest.keys)];
    const wait = (why: string): void => {
      if (this.copy.holdAt(record.isOutside ? record.prefix! : repo.path)) throw new GitError(why);
    };
    if (guest.damaged) return wait(`${guest.damaged} in the sandbox`);
    // Git writes the index last, and the command that does may still be running.
    if (record.shadow.versions.has('locked') && !record.shadow.versions.has('index'))
      return wait('git is still making it');
    if (branch !== 'ref:HEAD' && record.base.get(branch) !== guest.keys.get(branch))
      return wait(`its branch is held with ${record.parent!.path}`);
    if (record.isOutside) await this.outside(repo).land(parent, reporter);
    else if (!new HostTree(this.copy.store.root).isFolder(record.prefix!)) return wait('its folder is still held');

    // A commit that the host's refs do not reach has yet to be checked, and comes as any other does.
    const known = isOid(commit) && (await isReached(parent, commit));
    const facts = { parent: record.parent!.path, head: guest.keys.get('ref:HEAD'), commit };
    const folder = resolve(this.copy.store.root, record.prefix!);
    record.created = record.guestDirty = true;
    this.copy.notes.save();
    this.note(repo, reporter, { to: facts });
    await addWorktree(parent, folder, { ...facts, commit: known ? commit : undefined });
    this.copy.scope.forget();
    for (const { path } of repo.holds()) this.copy.release(path);
    if (!repo.host) throw new GitError(`git on your computer does not take ${folder} for a worktree`);
    await this.startBase(repo, repo.host);
    repo.resend();
    const [kept] = record.isOutside ? [] : this.copy.scope.trackedFolders;
    if (kept !== undefined)
      reporter.tell(
        `Git tracks files in ${printable(kept, 200)}, which in a worktree stays in the sandbox. To get them, run outside: \`git -C ${printable(shellQuote(record.prefix!), 500)} checkout -- ${printable(shellQuote(kept), 200)}\`.`,
      );
    if (record.isOutside)
      reporter.tell(
        `${printable(folder, 500)} is a worktree on your computer now. It leaves this sandbox, and commands that start there get one of their own.`,
      );
  }

  /** What git made on the host is the base, so that the rest of the sandbox's HEAD and index is checked as a change. */
  private async startBase({ record }: Repo, host: HostRepo): Promise<void> {
    const own = changesBetween(new Map(), (await host.state()).keys).filter(({ key }) => isOwnKey(key));
    record.noteIntroduced(ofKind(own, 'index'));
    record.settled(own);
    record.saveBase();
  }

  private note(repo: Repo, { author }: Reporter, { from, to }: { from?: WorktreeFacts; to?: WorktreeFacts }): void {
    const { history, listener } = this.copy.store;
    const entry = history.entryFor(author);
    entry.recordGit(repo.path, [
      { key: WORKTREE_KEY, from: from && JSON.stringify(from), to: to && JSON.stringify(to) },
    ]);
    entry.save();
    listener.entryChanged(entry);
  }

  /** Its parent carries its branch from here on. */
  private forget(repo: Repo): void {
    const parent = this.repos.get(repo.record.site?.parent ?? '');
    repo.forget();
    if (!parent) return;
    parent.record.guestDirty = true;
    parent.resend();
  }

  private outside(repo: Repo): OutsideWorktree {
    if (!this.outsiders.has(repo)) this.outsiders.set(repo, new OutsideWorktree(repo.record));
    return this.outsiders.get(repo)!;
  }
}

async function isReached(host: HostRepo, commit: string): Promise<boolean> {
  const beyond = await host.git(['rev-list', '--count', '--max-count=1', commit, '--not', '--all'], { lenient: true });
  return beyond.toString().trim() === '0';
}

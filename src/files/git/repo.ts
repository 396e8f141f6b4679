import { shortHash } from '../../base/paths';
import { printable } from '../../base/text';
import type { HostEntry } from '../host/tree';
import type { HostWatcher } from '../host/watcher';
import type { Hold } from '../review/holds';
import type { CopyView } from '../sync/repositories';
import type { SandboxFiles, Writer } from '../sync/transport/sandbox-files';
import type { Reporter } from '../types';
import { isDeleted, isOrphaned, lossOf, operationUnderWay } from './condition';
import { bringIn, type InboundResult } from './crossing/inbound';
import { reviewPathOf, stuckHold, type GitHold } from './crossing/git-holds';
import type { Relatives } from './crossing/concerns';
import { Outbound } from './crossing/outbound';
import { GitBusy, IndexLocked, releaseOurLock } from './crossing/to-host';
import { HostRepo } from './host-repo';
import { withoutMarks, type GuestState } from './kept-out';
import { findLayout } from './layout';
import { Quarantine } from './objects';
import { POINTER, type RepoRecord, type Site } from './repo-record';
import { GitError, gitIn } from './run';
import { SEQUENCER } from './shadow';
import { DAMAGED_HEAD, headOf, type RepoState } from './state';
import { createRepository } from './worktrees/on-host';
import { branchesOfWorktrees, changesToCarry } from './worktrees/sharing';

const ATTEMPTS = 3;
const RACES_BEFORE_COMPLAINT = 10;

/** What one repository needs of the set that it belongs to. */
export interface RepoSurroundings {
  watcher(): HostWatcher | undefined;
  relativesOf(host: HostRepo): Relatives;
  /** Where its git folder goes inside, if it is to be a linked worktree there. */
  siteFor(host: HostRepo): Site | undefined;
  /** The repository whose work tree it lies in. */
  enclosing(): HostRepo | undefined;
  /** Takes this repository out of the set. */
  remove(): void;
}

/** Keeps the two sides of one repository in step. */
export class Repo {
  readonly path: string;
  hostDirty = true;
  /** Set from the moment that the sandbox's side was found deleted, until the barrier ends. */
  justLost = false;
  private readonly copy: CopyView;
  private located?: HostRepo;
  private readonly watched = new Set<string>();
  private outbound?: Outbound;
  private complaint?: string;
  private races = 0;
  /** The fingerprint of the host's side before this round's scan of the project. */
  private sighted?: { whole: string; checkout: string };
  /** A fingerprint that cannot go in before the next barrier. */
  private stalled?: string;

  constructor(
    readonly record: RepoRecord,
    private readonly surroundings: RepoSurroundings,
  ) {
    ({ copy: this.copy, path: this.path } = record);
  }

  /** In words, what only the sandbox's side has, apart from what is held. */
  get unlanded(): string | undefined {
    if (this.record.site ? isDeleted(this.record) : !this.record.shadow.versions.has('HEAD')) return undefined;
    // Its hold stands for all of it.
    if (this.record.parent && !this.host && this.holds().length > 0) return undefined;
    const name = printable(this.path, 200);
    if (operationUnderWay(this.record)) return `the unfinished rebase, \`git am\` or merge in ${name}`;
    return this.record.guestDirty || (this.record.stage === 'made' && !this.host)
      ? `the latest changes to ${name}`
      : undefined;
  }

  get host(): HostRepo | undefined {
    const { root, staging } = this.copy.store;
    const layout = this.record.isOutside && !this.record.created ? undefined : findLayout(root, this.path);
    if (JSON.stringify(layout) !== JSON.stringify(this.located?.layout)) {
      this.located = layout && new HostRepo(root, layout, staging);
      if (layout) releaseOurLock(layout);
    }
    return this.located;
  }

  /** Keeps the guards up to date with what the host's configuration and hooks point to, and watches for changes. */
  async lookAtHost(host: HostRepo): Promise<Map<string, HostEntry>> {
    const stale = new Set(this.watched);
    const files = host.files((folder) => {
      this.surroundings.watcher()?.add(folder, this, () => (this.hostDirty = true));
      this.watched.add(folder);
      stale.delete(folder);
    });
    this.unwatch(stale);
    this.copy.guards.setAliases(`${this.path}'s configuration`, await host.executedPaths());
    return files;
  }

  /** True if there is something to send in. */
  sight(): boolean {
    const host = this.hostDirty && this.record.stage === 'seeded' && this.host;
    const files = host && host.files();
    this.sighted = files ? { whole: this.fingerprintOf(files), checkout: host.checkoutFingerprint(files) } : undefined;
    return this.sighted !== undefined && this.sighted.whole !== this.record.sentFingerprint;
  }

  /** Between barriers, gives the sandbox the host's changes if that is simple. A barrier deals with the rest. */
  async keepUp(write: Writer, lags: (path: string) => boolean): Promise<void> {
    const { host, record } = this;
    const sighted = this.sighted?.whole;
    this.sighted = undefined;
    if (!host || sighted === undefined || sighted === this.stalled) return;
    this.hostDirty = false;
    let outcome: InboundResult = 'raced';
    try {
      const files = await this.lookAtHost(host);
      if (this.fingerprintOf(files) !== sighted) return;
      outcome = sighted === record.sentFingerprint ? 'done' : await this.writeChanges(host, files, write, lags);
    } catch (error) {
      if (!(error instanceof GitError)) throw error;
      outcome = 'blocked';
    } finally {
      if (outcome === 'done') record.sentFingerprint = sighted;
      else this.hostDirty = true;
      this.stalled = outcome === 'blocked' ? sighted : undefined;
    }
  }

  /** Gives the sandbox the host's changes. False when the sandbox's side moved meanwhile. */
  async sendIn(write: Writer, reporter: Reporter): Promise<boolean> {
    const { host, sighted } = this;
    const { stage } = this.record;
    this.sighted = this.stalled = undefined;
    // A worktree outside the project that is applied has yet to leave the sandbox.
    this.hostDirty = this.record.isOutside && this.record.hasBase;
    if (this.record.isOutside) return true;
    if (!host) {
      if (stage === 'seeded' || (stage === 'wanted' && this.record.site))
        await write([{ path: this.path, force: true }]);
      if (stage !== 'made') this.forget();
      return true;
    }
    try {
      const files = await this.lookAtHost(host);
      const fingerprint = this.fingerprintOf(files);
      if (stage === 'seeded' && this.record.sentFingerprint === fingerprint) return true;
      // Other worktrees may be committing all the time, and their branches have no files to wait for.
      if (sighted && sighted.checkout !== host.checkoutFingerprint(files)) {
        this.hostDirty = true;
        return false;
      }
      const outcome = await this.writeChanges(host, files, write);
      if (outcome === 'done') this.record.sentFingerprint = fingerprint;
      this.hostDirty ||= outcome === 'raced';
      this.races = outcome === 'raced' ? this.races + 1 : 0;
      if (this.races >= RACES_BEFORE_COMPLAINT) throw new GitError('git there is busy, or has left a lock file behind');
      return outcome !== 'raced';
    } catch (error) {
      if (!(error instanceof GitError)) {
        this.hostDirty = true;
        throw error;
      }
      if (this.complaint !== error.message)
        reporter.tell(`Your ${this.path} cannot be brought into the sandbox: ${error.message}.`);
      this.complaint = error.message;
      return true;
    }
  }

  /** The first half of the way out, before files land. */
  async prepare(sandboxFiles: SandboxFiles | undefined, reporter: Reporter, held: Hold[]): Promise<void> {
    this.outbound = this.sighted = undefined;
    this.justLost = false;
    if (this.record.stage === 'wanted') {
      if (this.complaint && this.record.shadow.versions.has('HEAD'))
        reporter.tell(`The sandbox's ${this.path} stays there, since yours cannot be read: ${this.complaint}.`);
      return;
    }
    await this.attempt(reporter, held, async () => {
      const guest = await this.guestState();
      const lost = lossOf(this.record, guest);
      if (lost && this.record.stage === 'made' && !this.host) {
        if (!this.record.files.versions.has(this.record.site ? POINTER : 'HEAD')) return this.forget();
        return this.leaveInside(`The new ${this.path} does not reach your computer: ${lost}.`, reporter);
      }
      if (lost) {
        this.justLost =
          !this.record.files.versions.has(this.record.site ? POINTER : 'HEAD') &&
          !this.copy.holdAt(this.path)?.git?.lost;
        return this.setHolds([stuckHold(this.path, lost, true)], reporter, held);
      }
      const underWay = operationUnderWay(this.record);
      if (underWay) {
        const text = `${underWay} is under way in the sandbox. Your ${this.path} gets its result when it ends.`;
        return this.leaveInside(text, reporter);
      }
      if (this.record.shadow.versions.has(SEQUENCER))
        reporter.tell(
          `Only the sandbox's ${this.path} has the remaining steps of its cherry-pick or revert: continue there.`,
        );
      if (guest.marked.size < this.record.marks.length) this.resend();
      if (changesToCarry(this.record, guest.keys).length === 0) {
        this.record.transactionEnded();
        return this.setHolds([], reporter, held);
      }
      const host = this.host ?? (await this.create(guest));
      if (!host) return;
      const outbound = new Outbound(this.record, host, await host.state(), guest, this.surroundings.relativesOf(host));
      await outbound.prepare(sandboxFiles);
      this.outbound = outbound;
    });
  }

  async removedByCheckout(): Promise<string[]> {
    return (await this.outbound?.removedByCheckout()) ?? [];
  }

  async removedByCommit(): Promise<string[]> {
    return (await this.outbound?.removedByCommit()) ?? [];
  }

  /** The second half, after files have landed, since content that the host has by then needs no review. */
  async sendOut(reporter: Reporter, held: Hold[], approved: ReadonlySet<string>): Promise<void> {
    for (let left = ATTEMPTS; this.outbound;) {
      const { outbound } = this;
      this.outbound = undefined;
      let again = false;
      await this.attempt(reporter, held, async () => {
        try {
          this.setHolds(await outbound.finish(reporter, approved), reporter, held);
        } catch (error) {
          again = error instanceof GitBusy && --left > 0 && !(error instanceof IndexLocked);
          if (!again) throw error;
        } finally {
          this.resend();
          this.record.saveBase();
          if (headOf(this.record.base)) this.record.isFresh = false;
        }
      });
      if (again) await this.prepare(undefined, reporter, held);
    }
    this.justLost = false;
  }

  /** Gives up the sandbox's side of a held change: with that as the base, the host's side counts as newer. */
  async discard({ path, git }: Hold): Promise<void> {
    if (this.record.parent && !this.host) {
      // As one that the host has removed, it goes inside too.
      this.record.stage = 'seeded';
    } else if (git?.lost || (this.record.parent && isDeleted(this.record))) {
      this.copyAgain();
    } else {
      const changes = changesToCarry(this.record, (await this.guestState()).keys);
      this.record.settled(changes.filter(({ key }) => reviewPathOf(this.path, key) === path));
      this.record.saveBase();
    }
    if (path === this.path) {
      Quarantine.empty(this.record.quarantineFolder);
      this.record.transactionEnded();
    }
    this.copy.release(path);
    this.resend();
  }

  copyAgain(): void {
    this.record.stage = 'wanted';
    for (const hold of this.holds()) this.copy.release(hold.path);
    this.resend();
  }

  close(): void {
    this.unwatch([...this.watched]);
  }

  /** The rules are part of it, since they decide which index entries are marked inside. */
  private fingerprintOf(files: Map<string, HostEntry>): string {
    const { rules, trackedFolders } = this.copy.scope;
    const leftOut = branchesOfWorktrees(this.record);
    return HostRepo.fingerprint(files) + shortHash(JSON.stringify([rules, [...trackedFolders], ...leftOut]));
  }

  private async writeChanges(
    host: HostRepo,
    files: Map<string, HostEntry>,
    write: Writer,
    lags?: (path: string) => boolean,
  ): Promise<InboundResult> {
    const state = await host.state(files);
    const seeding = this.record.stage === 'wanted';
    if (seeding) this.record.renewed(this.surroundings.siteFor(host));
    if (isOrphaned(this.record)) return 'blocked';
    const guest = await this.guestState();
    if (state.damaged === DAMAGED_HEAD) throw new GitError(DAMAGED_HEAD);
    if (!seeding && lossOf(this.record, guest)) return 'blocked';
    const result = await bringIn(this.record, host, state, guest, write, lags);
    if (result === 'done') this.record.stage = 'seeded';
    return result;
  }

  async guestState(): Promise<GuestState> {
    return withoutMarks(await this.record.shadow.state(gitIn(this.copy.store.root, undefined)), this.record.marks);
  }

  private leaveInside(why: string, reporter: Reporter): void {
    reporter.tell(why);
    this.record.guestDirty = false;
  }

  /** Makes an empty repository for the sandbox's to land in, once the folder that it belongs in has landed. */
  private async create(guest: RepoState): Promise<HostRepo | undefined> {
    const { record, surroundings } = this;
    if (record.stage !== 'made' || !(await createRepository(record, guest.hashName, surroundings.enclosing()))) return;
    this.record.isFresh = true;
    return this.host;
  }

  async attempt(reporter: Reporter, held: Hold[], step: () => Promise<void>): Promise<void> {
    try {
      await step();
    } catch (error) {
      if (!(error instanceof GitError)) throw error;
      if (error instanceof GitBusy)
        reporter.tell(`The sandbox's changes to ${this.path} wait for the next command: ${error.message}.`);
      else
        this.setHolds(
          [stuckHold(this.path, error.message, false), ...this.holds().filter(({ path }) => path !== this.path)],
          reporter,
          held,
        );
    }
  }

  holds(): (Hold & GitHold)[] {
    return this.copy.holds().filter((hold): hold is Hold & GitHold => hold.git?.repo === this.path);
  }

  setHolds(holds: GitHold[], reporter: Reporter, held: Hold[]): void {
    for (const { path } of this.holds()) if (!holds.some((hold) => hold.path === path)) this.copy.release(path);
    for (const hold of holds) {
      const known = this.copy.holdAt(hold.path);
      if (known?.git?.digest !== hold.git.digest) held.push(this.copy.hold({ ...hold, command: reporter.author.line }));
      else if (known.reason !== hold.reason) this.copy.hold({ ...known, ...hold });
    }
    this.record.guestDirty = false;
  }

  resend(): void {
    this.hostDirty = true;
    this.record.sentFingerprint = undefined;
  }

  forget(): void {
    for (const { path } of this.holds()) this.copy.release(path);
    this.close();
    this.record.erase();
    this.surroundings.remove();
  }

  private unwatch(folders: Iterable<string>): void {
    for (const folder of folders) if (this.watched.delete(folder)) this.surroundings.watcher()?.remove(folder, this);
  }
}

import { rmSync } from 'node:fs';
import { shortHash } from '../../base/paths';
import { printable } from '../../base/text';
import { removeFile } from '../host/staging';
import type { HostEntry } from '../host/tree';
import type { HostWatcher } from '../host/watcher';
import { Ledger } from '../ledger';
import { below, nameOf, parentOf } from '../names';
import type { Hold } from '../review/holds';
import type { CopyState } from '../sync/copy-state';
import type { SandboxFiles, Reported, Writer } from '../sync/sandbox-files';
import type { Reporter } from '../types';
import { HostRepo } from './host-repo';
import { bringIn, type InboundResult } from './inbound';
import { findLayout } from './layout';
import { Quarantine } from './objects';
import { Outbound, reviewPathOf, type GitHold } from './outbound';
import { GitError, gitIn, linesOf } from './run';
import { isShadowed, REBASE_FOLDERS, REPO_MARKER, SEQUENCER, Shadow } from './shadow';
import { changesBetween, DAMAGED_HEAD, headOf, nameIn, type KeyChange, type RepoState } from './state';
import { GitBusy, releaseOurLock } from './to-host';

const ATTEMPTS = 3;
const RACES_BEFORE_COMPLAINT = 10;
const DELETED = 'it was deleted or replaced in the sandbox';

/** `seeded`: both sides have it. `made`: the sandbox made it, and it has no marker yet. `wanted`: it must be copied in. */
type Stage = 'wanted' | 'made' | 'seeded';

/** One repository of the project, with its base and the host's record of the sandbox's side. */
export class Repo {
  readonly base: Ledger<string>;
  readonly shadow: Shadow;
  readonly quarantineFolder: string;
  hostDirty = true;
  /** Set from the moment that the sandbox's side was found deleted, until the barrier ends. */
  justLost = false;
  private readonly folder: string;
  private located?: HostRepo;
  private readonly watched = new Set<string>();
  private outbound?: Outbound;
  private complaint?: string;
  private races = 0;

  constructor(
    readonly copy: CopyState,
    /** Its git folder inside, relative to the workspace. */
    readonly path: string,
    private readonly watcher: () => HostWatcher | undefined,
  ) {
    this.folder = `${copy.folder}/git/${shortHash(path)}`;
    this.base = new Ledger(`${this.folder}/base.jsonl`);
    this.shadow = new Shadow(`${this.folder}/shadow`);
    this.quarantineFolder = `${this.folder}/quarantine`;
  }

  /** Its work tree, relative to the workspace. */
  get prefix(): string | undefined {
    return nameOf(this.path) === '.git' ? parentOf(this.path) : undefined;
  }

  get stage(): Stage {
    return this.copy.notes.get(`repo:${this.path}`) as Stage;
  }

  set stage(stage: Stage | undefined) {
    this.copy.notes.set(`repo:${this.path}`, stage);
  }

  /** The sandbox made it, and the host has none of its history yet. */
  get isFresh(): boolean {
    return this.note('fresh') !== undefined && !headOf(this.base.all);
  }

  get guestDirty(): boolean {
    return this.note('unsettled') !== undefined;
  }

  set guestDirty(dirty: boolean) {
    if (dirty !== this.guestDirty) this.setNote('unsettled', dirty ? 'yes' : undefined);
  }

  /** In words, what only the sandbox's side has, apart from what is held. */
  get unlanded(): string | undefined {
    if (!this.shadow.versions.has('HEAD')) return undefined;
    const name = printable(this.path, 200);
    if (this.operationUnderWay()) return `the unfinished rebase, \`git am\` or merge in ${name}`;
    return this.guestDirty || (this.stage === 'made' && !this.host) ? `the latest changes to ${name}` : undefined;
  }

  get host(): HostRepo | undefined {
    const { root, staging } = this.copy.store;
    const layout = findLayout(root, this.path);
    if (JSON.stringify(layout) !== JSON.stringify(this.located?.layout)) {
      this.located = layout && new HostRepo(root, layout, staging);
      if (layout) releaseOurLock(layout);
    }
    return this.located;
  }

  /** Takes the sandbox's report of one of its files. */
  take({ path, version, staged }: Reported): void {
    const name = path.slice(this.path.length + 1);
    const kept = isShadowed(name, version);
    if (!kept) removeFile(staged);
    if (this.shadow.versions.has(name) || (kept && version))
      this.shadow.put(name, kept ? version : undefined, kept ? staged : undefined);
  }

  /** A secret's name that the sandbox got into the index must not make the host's later secret count as tracked. */
  noteIntroduced(changes: KeyChange[]): void {
    for (const { key, from, to } of this.prefix === undefined ? [] : changes) {
      const path = below(this.prefix!, nameIn(key));
      if (!from && to && this.copy.scope.classifier.hidden(path)) this.copy.store.introduced.set(path, true);
    }
    this.copy.store.introduced.save();
  }

  /** Keeps the guards up to date with what the host's configuration and hooks point to, and watches for changes. */
  async lookAtHost(host: HostRepo): Promise<Map<string, HostEntry>> {
    const stale = new Set(this.watched);
    const files = host.files((folder) => {
      this.watcher()?.add(folder, this, () => (this.hostDirty = true));
      this.watched.add(folder);
      stale.delete(folder);
    });
    this.unwatch(stale);
    this.copy.guards.setAliases(`${this.path}'s configuration`, await host.executedPaths());
    return files;
  }

  /** Gives the sandbox the host's changes. False when the sandbox's side moved meanwhile. */
  async sendIn(write: Writer, reporter: Reporter): Promise<boolean> {
    const { host, stage } = this;
    this.hostDirty = false;
    if (!host) {
      if (stage === 'seeded') await write([{ path: this.path, force: true }]);
      if (stage !== 'made') this.forget();
      return true;
    }
    try {
      const files = await this.lookAtHost(host);
      const fingerprint = HostRepo.fingerprint(files);
      if (stage === 'seeded' && this.note('host') === fingerprint) return true;
      const outcome = await this.writeChanges(host, await host.state(files), write);
      if (outcome === 'done') this.setNote('host', fingerprint);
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
        reporter.tell(`The host's ${this.path} cannot be brought into the sandbox: ${error.message}.`);
      this.complaint = error.message;
      return true;
    }
  }

  /** The first half of the way out, before files land. */
  async prepare(sandboxFiles: SandboxFiles | undefined, reporter: Reporter, held: Hold[]): Promise<void> {
    this.outbound = undefined;
    this.justLost = false;
    if (this.stage === 'wanted') {
      if (this.complaint && this.shadow.versions.has('HEAD'))
        reporter.tell(`The sandbox's ${this.path} stays there, since the host's cannot be read: ${this.complaint}.`);
      return;
    }
    await this.attempt(reporter, held, async () => {
      const guest = await this.guestState();
      const lost = this.lossOf(guest);
      if (lost && this.stage === 'made' && !this.host) {
        if (!this.shadow.versions.has('HEAD')) return this.forget();
        return this.leaveInside(`The new ${this.path} does not reach the host: ${lost}.`, reporter);
      }
      if (lost) {
        this.justLost = !this.shadow.versions.has('HEAD') && !this.copy.holdAt(this.path)?.git?.lost;
        return this.setHolds([this.stuck(lost, true)], reporter, held);
      }
      const underWay = this.operationUnderWay();
      if (underWay) {
        const text = `${underWay} is under way in the sandbox. The host's ${this.path} gets its result when it ends.`;
        return this.leaveInside(text, reporter);
      }
      if (this.shadow.versions.has(SEQUENCER))
        reporter.tell(
          `Only the sandbox's ${this.path} has the remaining steps of its cherry-pick or revert: continue there.`,
        );
      if (changesBetween(this.base.all, guest.keys).length === 0) return this.setHolds([], reporter, held);
      const host = this.host ?? (await this.create(guest));
      if (!host) return;
      const outbound = new Outbound(this, host, await host.state(), guest);
      await outbound.prepare(sandboxFiles);
      this.outbound = outbound;
    });
  }

  async removedByCheckout(): Promise<string[]> {
    return (await this.outbound?.removedByCheckout()) ?? [];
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
          again = error instanceof GitBusy && --left > 0 && !error.message.endsWith('exists on the host');
          if (!again) throw error;
        } finally {
          this.resend();
          this.base.save();
          if (headOf(this.base.all)) this.setNote('fresh', undefined);
        }
      });
      if (again) await this.prepare(undefined, reporter, held);
    }
    this.justLost = false;
  }

  /** Gives up the sandbox's side of a held change: with that as the base, the host's side counts as newer. */
  async discard({ path, git }: Hold): Promise<void> {
    if (git?.lost) {
      this.stage = 'wanted';
      for (const hold of this.holds()) this.copy.release(hold.path);
    } else {
      for (const { key, to } of changesBetween(this.base.all, (await this.guestState()).keys)) {
        if (reviewPathOf(this.path, key) === path) this.base.set(key, to);
      }
      this.base.save();
    }
    if (path === this.path) Quarantine.empty(this.quarantineFolder);
    this.copy.release(path);
    this.resend();
  }

  close(): void {
    this.unwatch([...this.watched]);
  }

  private async writeChanges(host: HostRepo, state: RepoState, write: Writer): Promise<InboundResult> {
    const seeding = this.stage === 'wanted';
    if (seeding) {
      this.shadow.clear();
      this.base.clear();
    }
    const guest = await this.guestState();
    if (state.damaged === DAMAGED_HEAD) throw new GitError(DAMAGED_HEAD);
    if (!seeding && this.lossOf(guest)) return 'blocked';
    const result = await bringIn(this, host, state, guest, write);
    if (result === 'done') this.stage = 'seeded';
    return result;
  }

  private guestState(): Promise<RepoState> {
    return this.shadow.state(gitIn(this.copy.store.root, undefined));
  }

  private lossOf({ damaged }: RepoState): string | undefined {
    const { versions } = this.shadow;
    if (!versions.has('HEAD') || (this.stage === 'seeded' && !versions.has(REPO_MARKER))) return DELETED;
    const indexLost = !versions.has('index') && [...this.base.all.keys()].some((key) => key.startsWith('index:'));
    return damaged || indexLost ? `${damaged ?? 'its index is damaged'} in the sandbox` : undefined;
  }

  /** One that the host's git could not finish. */
  private operationUnderWay(): string | undefined {
    if (REBASE_FOLDERS.some((name) => this.shadow.versions.has(name))) return 'A rebase or `git am`';
    return linesOf(this.shadow.read('MERGE_HEAD')).length > 1 ? 'A merge of several branches' : undefined;
  }

  private leaveInside(why: string, reporter: Reporter): void {
    reporter.tell(why);
    this.guestDirty = false;
  }

  /** Makes an empty repository for the sandbox's to land in, once the folder that it belongs in has landed. */
  private async create(guest: RepoState): Promise<HostRepo | undefined> {
    const { root } = this.copy.store;
    if (this.stage !== 'made' || !this.copy.repos.hasRoomFor(this.path)) return undefined;
    const where = this.prefix === undefined ? ['--bare', `${root}/${this.path}`] : [`${root}/${this.prefix}`];
    // These overrule the user's defaults, and an older git ignores the one that it does not know.
    const formats = { GIT_DEFAULT_HASH: guest.hashName, GIT_DEFAULT_REF_FORMAT: 'files' };
    await gitIn(root, undefined, formats)(['init', '--quiet', '--template=', ...where]);
    this.setNote('fresh', 'yes');
    return this.host;
  }

  private async attempt(reporter: Reporter, held: Hold[], step: () => Promise<void>): Promise<void> {
    try {
      await step();
    } catch (error) {
      if (!(error instanceof GitError)) throw error;
      if (error instanceof GitBusy)
        reporter.tell(`The sandbox's changes to ${this.path} wait for the next command: ${error.message}.`);
      else
        this.setHolds(
          [this.stuck(error.message, false), ...this.holds().filter(({ path }) => path !== this.path)],
          reporter,
          held,
        );
    }
  }

  private stuck(why: string, lost: boolean): GitHold {
    const deleted = why === DELETED;
    const reason = deleted
      ? 'the host keeps its repository, and discarding this copies it in again'
      : `git's changes cannot land: ${why}${lost ? ". Discarding this copies the host's in again, and drops the commits that have not landed" : ''}`;
    const git = {
      repo: this.path,
      digest: shortHash(this.path + why),
      before: '',
      after: `${reason}\n`,
      lost: lost || undefined,
    };
    return { path: this.path, change: deleted ? 'deleted' : 'modified', code: 'held-git', reason, git };
  }

  private holds(): (Hold & GitHold)[] {
    return this.copy.holds().filter((hold): hold is Hold & GitHold => hold.git?.repo === this.path);
  }

  private setHolds(holds: GitHold[], reporter: Reporter, held: Hold[]): void {
    for (const { path } of this.holds()) if (!holds.some((hold) => hold.path === path)) this.copy.release(path);
    for (const hold of holds) {
      const known = this.copy.holdAt(hold.path);
      if (known?.git?.digest !== hold.git.digest) held.push(this.copy.hold({ ...hold, command: reporter.author.line }));
      else if (known.reason !== hold.reason) this.copy.hold({ ...known, ...hold });
    }
    this.guestDirty = false;
  }

  private resend(): void {
    this.hostDirty = true;
    this.setNote('host', undefined);
  }

  private forget(): void {
    for (const { path } of this.holds()) this.copy.release(path);
    for (const name of ['fresh', 'unsettled', 'host']) this.setNote(name, undefined);
    this.stage = undefined;
    this.close();
    rmSync(this.folder, { recursive: true, force: true });
    this.copy.repos.remove(this);
  }

  private unwatch(folders: Iterable<string>): void {
    for (const folder of folders) if (this.watched.delete(folder)) this.watcher()?.remove(folder, this);
  }

  private note(name: string): string | undefined {
    return this.copy.notes.get(`${name}:${this.path}`);
  }

  private setNote(name: string, value: string | undefined): void {
    this.copy.notes.set(`${name}:${this.path}`, value);
  }
}

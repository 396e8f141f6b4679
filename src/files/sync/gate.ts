import { setTimeout as delay } from 'node:timers/promises';
import { errnoOf, isDiskFull } from '../../base/errors';
import { plural, printable } from '../../base/text';
import { diskFull, noRoom } from '../limits';
import { ancestorsOf, isAtOrBelow, parentOf } from '../names';
import { announceHolds, remindOfHolds } from '../review/announce';
import type { Hold } from '../review/holds';
import type { Reporter } from '../types';
import { looksSame, type Version } from '../version';
import type { CopyState } from './copy-state';
import { distrust, doubtFiles, noteStart, setAside } from './damage';
import { MASS_DELETION } from './deletions';
import { FolderStores } from './folder-stores';
import type { HostScanner } from './host-scanner';
import type { HostSide } from './host-side';
import { describeFailures, fillCopy, pushAll, HiddenFiles } from './inward';
import { landNewKeys, sortOutNewKeys } from './masked/held-edits';
import { Makers, type MakersOf } from './makers';
import { warnOfMaskedOutput } from './masked/output';
import { OpenFiles } from './open-files';
import { sendOut } from './outward';
import { Planner, type Phase } from './plan';
import type { OnAdopted } from './repositories';
import { Snapshots } from './snapshots';
import type { SyncState } from './sync-state';
import type { Described } from './transport/entries';
import { digestFolders } from './transport/folder-digests';
import { CHANGED_INSIDE, type SandboxFiles, type Reported, type Writer } from './transport/sandbox-files';
import { noteUnlanded } from './unlanded';

/** Long enough for another command's `rm -rf` to show itself. */
const DELETION_PAUSE_MS = 30;

export interface GateOptions {
  host: HostSide;
  sandboxFiles: SandboxFiles;
  /** A quicker way to fill an emptied copy, where there is one. */
  quickSeed?(): Writer | undefined;
  landed?(paths: string[], reporter: Reporter): void;
  /** The host's versions of these are on their way in. */
  sent?(paths: string[]): void;
  makersOf?: MakersOf;
}

/** Keeps one running sandbox's copy and the project in step. Its methods must not overlap. */
export class Gate {
  readonly copy: CopyState;
  readonly sandboxFiles: SandboxFiles;
  private readonly state: SyncState;
  private readonly scanner: HostScanner;
  private readonly hidden: HiddenFiles;
  private readonly openFiles: OpenFiles;
  private readonly makers: Makers;
  /** Unfetched paths that cannot cross, and that the user has been told of. */
  private readonly stranded = new Set<string>();
  /** Those of them that did not fit on a disk, and for which no command has failed yet. */
  private readonly tooLarge = new Set<string>();
  /** A round broke off, so its paths must be found again. */
  private interrupted = false;
  /** The last report did not arrive whole, so the guest must repeat it. */
  private reportLost = false;
  private deleting = false;

  constructor(private readonly options: GateOptions) {
    ({ copy: this.copy, scanner: this.scanner } = options.host);
    this.state = this.copy.state;
    this.sandboxFiles = options.sandboxFiles;
    this.makers = new Makers(this.state, options.makersOf);
    this.hidden = new HiddenFiles(this.copy);
    this.openFiles = new OpenFiles(this.copy, this.sandboxFiles);
  }

  /** Some change waits for a file to close, which no watcher reports. */
  get waitsForOpenFile(): boolean {
    return this.openFiles.size > 0;
  }

  /** Makes the copy, or catches up with what either side did while no sandbox ran. */
  async attach(reporter: Reporter): Promise<void> {
    const { copy, sandboxFiles } = this;
    const { host } = this.options;
    host.recover();
    await host.survey();
    const skip = copy.scope.skipRules();
    const opening = sandboxFiles.open(copy.marker, skip, digestFolders(copy));
    await Promise.allSettled([opening, host.catchUp()]);
    const listing = await opening;
    const doubt = distrust(copy, listing);
    if (listing && !doubt && (listing.length > 0 || copy.holds().length > 0)) return this.resume(listing, reporter);
    if (doubt && !copy.unfinished) await setAside(copy, sandboxFiles, doubt, reporter);
    await this.seed(reporter);
  }

  /** The barrier before a command. */
  async open(reporter: Reporter): Promise<void> {
    if (await this.round('opening', reporter)) {
      if (await this.collectIfItFits(reporter)) await this.round('opening', reporter);
    }
    const waiting = [...this.state.hostChanged].filter((path) => this.reportLost || this.state.unfetched.has(path));
    if (waiting.length > 0)
      reporter.tell(`Your changes to ${someOf(waiting)} stay out until the sandbox's own can cross, or are deleted.`);
  }

  /** Between barriers. `collect` says that the guest has announced changes. */
  async flow(reporter: Reporter, collect: boolean): Promise<void> {
    if (collect) await this.collect(true, reporter);
    await this.round('live', reporter);
  }

  /**
   * The barrier after a command. `overlapping` says that other commands are still running, and `settled` that the guest
   * had nothing to report when the command ended.
   */
  async close(reporter: Reporter, overlapping: boolean, settled = false): Promise<void> {
    let whole =
      (settled && this.state.unfetched.size === 0 && !this.reportLost) || (await this.collect(false, reporter));
    const deletions = [...this.state.pending.values()].filter(({ version }) => !version).length;
    if (overlapping && deletions > 0 && deletions < MASS_DELETION) {
      await delay(DELETION_PAUSE_MS);
      whole = await this.collect(false, reporter);
    }
    const held: Hold[] = [];
    await this.round('closing', reporter, held);
    await landNewKeys(this.copy, this.makers.ofDotenv.sign(this.copy.store.history, reporter));
    for (const path of this.stranded) if (!this.state.unfetched.has(path)) this.stranded.delete(path);
    const massive = (holds: Hold[]): boolean => holds.some(({ code }) => code === 'mass-deletion');
    this.deleting = overlapping && massive(this.deleting ? this.copy.holds() : held);
    if (held.length === 0 && this.copy.store.holds.all.size > 0)
      remindOfHolds(this.visible(this.copy.holds()), reporter);
    const tooLarge = [...this.tooLarge].filter((path) => this.state.unfetched.has(path));
    this.tooLarge.clear();
    if (!whole) throw diskFull();
    if (tooLarge.length > 0) throw noRoom(someOf(tooLarge));
  }

  /** The last barrier of a sandbox that is being stopped. */
  async detach(reporter: Reporter): Promise<void> {
    try {
      await this.close(reporter, false);
    } finally {
      const files = [...new Set([...this.state.unfetched, ...this.state.pending.keys()])];
      noteUnlanded(this.copy, [
        ...(this.reportLost ? ['changes that could not be fetched from the sandbox'] : []),
        ...(files.length > 0 ? [`the sandbox's changes to ${someOf(files)}`] : []),
        ...this.copy.repos.unlanded(),
      ]);
      this.copy.save();
    }
  }

  /** After a discard: brings back the private folders that went with a deletion, too. */
  async restore(reporter: Reporter): Promise<void> {
    this.deleting = false;
    await this.collectIfItFits(reporter, true);
    await this.open(reporter);
  }

  private async seed(reporter: Reporter): Promise<void> {
    const { copy, sandboxFiles } = this;
    copy.renew();
    await sandboxFiles.empty(copy.scope.skipRules());
    copy.repos.watchWith(this.options.host.watcher);
    const write = this.options.quickSeed?.() ?? sandboxFiles.seed.bind(sandboxFiles);
    await fillCopy({ host: this.options.host, hidden: this.hidden, sandboxFiles, write }, reporter);
    copy.notes.set('rules', copy.scope.secrecy);
    noteStart(copy);
    await sandboxFiles.adopt(copy.marker, copy.scope.skipRules());
    if (this.state.hostChanged.size > 0) await this.round('opening', reporter);
  }

  private async resume(listing: Described[], reporter: Reporter): Promise<void> {
    const { copy, state } = this;
    const inside = new Map<string, Version | undefined>();
    const { rest, outdated } = copy.repos.compareListing(listing);
    for (const path of outdated) state.leftUnfetched(path);
    doubtFiles(copy, rest);
    for (const { path, version } of rest) {
      inside.set(path, version);
      const known = copy.holdAt(path) ?? { version: copy.base.get(path) };
      if (version && (!looksSame(version, known.version) || copy.base.get(path)?.gone)) state.leftUnfetched(path);
    }
    for (const { path, version } of copy.holds()) if (version && !inside.has(path)) state.leftUnfetched(path);
    const rules = copy.scope.secrecy;
    const newRules = copy.notes.get('rules') !== rules;
    const unchanged = new Set(rest.filter(({ digest }) => digest).map(({ path }) => path));
    for (const [path, { kind, gone, masked }] of copy.base.all) {
      if (newRules && (masked !== undefined || copy.secrecyOf(path))) state.changedOnHost(path);
      if (kind === 'file' && unchanged.has(parentOf(path))) continue;
      if (inside.has(path) || gone || copy.holdAt(path) || copy.scope.placeOf(path) === 'followed') continue;
      if ([...ancestorsOf(path)].some((above) => (inside.get(above)?.kind ?? 'folder') !== 'folder')) {
        state.leftUnfetched(path);
      } else {
        // Nobody saw this go and nothing took its place, so it is no deletion: it is copied again.
        state.parted(path);
        state.changedOnHost(path);
      }
    }
    // A scan does not reach what was discarded below a folder that is still held.
    for (const { path } of copy.holds().filter(({ git }) => !git)) {
      state.changedOnHost(path);
      state.treeChangedOnHost(path);
    }
    if (state.unfetched.size > 0 || this.scanner.followed.size > 0) await this.collectIfItFits(reporter, true);
    try {
      await this.round('closing', reporter);
    } catch (error) {
      // Commands must be able to run, if only to make room.
      if (errnoOf(error) !== 'disk-full') throw error;
    }
    copy.notes.set('rules', rules);
    noteStart(copy);
    this.tooLarge.clear();
  }

  /** Outside the barrier after a command, which reports it: a command must be able to run and delete what is too large. */
  private async collectIfItFits(reporter: Reporter, checkFollowed = false): Promise<boolean> {
    try {
      await this.collect(false, reporter, checkFollowed);
      return true;
    } catch (error) {
      if (errnoOf(error) !== 'too-large') throw error;
      return false;
    }
  }

  /** False when there was no room for some file. */
  private async collect(live: boolean, reporter: Reporter, checkFollowed = false): Promise<boolean> {
    const again = live ? [] : [...this.state.unfetched, ...(checkFollowed ? this.scanner.followed : [])];
    this.reportLost = true;
    const reports = await this.sandboxFiles.collect(live, again);
    this.reportLost = false;
    this.state.fetched(again);
    try {
      return this.accept(reports, reporter, checkFollowed);
    } catch (error) {
      for (const { path } of reports) this.state.leftUnfetched(path);
      throw isDiskFull(errnoOf(error)) ? diskFull() : error;
    }
  }

  private accept(reports: Reported[], reporter: Reporter, checkFollowed: boolean): boolean {
    const { copy, state } = this;
    let whole = true;
    const usable = reports.filter(({ path, error, obstacle }) => {
      if (!error && obstacle !== 'noRoom') return true;
      if (error && !isDiskFull(errnoOf(error))) throw error;
      state.leftUnfetched(path);
      state.reportDropped(path);
      if (!error && !copy.repos.owns(path)) {
        if (!this.stranded.has(path)) this.tooLarge.add(path);
        this.strand(path, 'a disk is too full for it', reporter);
        return false;
      }
      return (whole = false);
    });
    const files = copy.repos.take(usable, this.handToGit);
    this.makers.note(usable, new Set(files));
    for (const report of files) {
      const { path, obstacle } = report;
      if (checkFollowed && this.scanner.followed.has(path)) {
        for (const each of [...copy.base.subtree(path)]) state.parted(each);
        this.scanner.touch(path);
      } else if (!obstacle) {
        state.changedInSandbox(report);
      } else {
        state.reportDropped(path);
        if (obstacle === 'special' && copy.base.get(path)) refuse(path, 'it is a socket, a pipe or a device', reporter);
        else if (obstacle === 'unreadable' && copy.scope.placeOf(path) === 'synced')
          this.strand(path, 'it is unreadable or too large', reporter);
      }
    }
    return whole;
  }

  /** What came as files before their folder proved to be a repository is fetched again, for git. */
  private readonly handToGit: OnAdopted = (folder, reported) => {
    const { copy, state } = this;
    for (const earlier of [...state.pending.keys(), ...copy.holds().map((hold) => hold.path)]) {
      if (!isAtOrBelow(folder, earlier)) continue;
      if (!reported.has(earlier)) state.leftUnfetched(earlier);
      state.reportDropped(earlier);
      copy.release(earlier);
    }
  };

  private strand(path: string, why: string, reporter: Reporter): void {
    this.state.leftUnfetched(path);
    if (!this.stranded.has(path)) refuse(path, why, reporter);
    this.stranded.add(path);
  }

  /** Git's files change together, so one that must not be replaced stops them all. */
  private readonly write: Writer = async (edits, onProgress) =>
    edits.some(({ path, locked }) => locked && this.state.unfetched.has(path))
      ? edits.map(() => ({ failure: CHANGED_INSIDE }))
      : this.sandboxFiles.write(edits, onProgress);

  private readonly lags = (path: string): boolean =>
    this.state.hostChanged.has(path) || this.state.pending.has(path) || this.copy.holdAt(path) !== undefined;

  /** True when a push met a change that has not been collected. */
  private async round(phase: Phase, reporter: Reporter, held: Hold[] = []): Promise<boolean> {
    const { copy, state, sandboxFiles, write } = this;
    if (this.interrupted) this.options.host.recover();
    const certain = phase === 'opening' || (phase === 'closing' && state.pending.size > 0);
    await (this.interrupted ? this.scanner.scanAll() : this.scanner.refresh(certain));
    if (phase !== 'closing' && copy.repos.sightHost()) await this.scanner.refresh();
    const crossesGit = copy.repos.needAttention(phase === 'closing');
    if (state.hostChanged.size === 0 && (phase === 'opening' || state.pending.size === 0) && !crossesGit) return false;
    this.interrupted = true;
    const { openFiles } = this;
    const open = {
      openFiles,
      stores: new FolderStores(copy, sandboxFiles, openFiles),
      snapshots: new Snapshots(copy.store.staging),
    };
    try {
      if (openFiles.size > 0) await openFiles.recheck();
      if (crossesGit) this.hidden.reconsider();
      if (crossesGit) await copy.repos.dropGone(sandboxFiles, reporter);
      const { pushes, outgoing, unwritable } = await new Planner(copy, this.hidden, phase, reporter, open).run();
      for (const path of unwritable) this.strand(path, 'your computer cannot write a file there', reporter);
      this.options.sent?.(pushes.map(({ path }) => path));
      const { raced, failures, open: refused } = await pushAll(copy, pushes, write, reporter);
      for (const path of refused) openFiles.add(path, { way: 'in', side: 'sandbox', files: [path] });
      if (failures.length > 0 && phase === 'opening') reporter.tell(describeFailures(failures));
      if (outgoing.length > 0) await copy.repos.updateGuards();
      const closing = phase === 'closing';
      const forGit = closing ? this.makers.ofGit.sign(copy.store.history, reporter) : reporter;
      if (closing) await copy.repos.prepare(sandboxFiles, forGit, held);
      const deleting = this.deleting && closing;
      const landed = await sendOut({ copy, reporter, openFiles, closing, deleting, held }, outgoing);
      for (const { paths, maker } of landed) this.options.landed?.(paths, maker);
      await warnOfMaskedOutput(
        copy,
        landed.flatMap(({ paths }) => paths),
        reporter,
      );
      if (closing) await copy.repos.sendOut(sandboxFiles, forGit, held);
      if (phase === 'live') await copy.repos.keepUp(write, this.lags);
      const gitRaced = phase !== 'live' && !(await copy.repos.sendIn(write, reporter));
      copy.save();
      this.interrupted = false;
      return raced || gitRaced;
    } catch (error) {
      throw isDiskFull(errnoOf(error)) ? diskFull() : error;
    } finally {
      open.snapshots.dispose();
      openFiles.report(reporter, phase !== 'live');
      const { told, offer } = sortOutNewKeys(copy, this.visible(held));
      announceHolds(told, reporter);
      if (offer) reporter.tell(offer);
    }
  }

  private visible(holds: Hold[]): Hold[] {
    if (holds.length === 0) return holds;
    const paths = new Set(holds.map(({ path }) => path));
    return this.copy.store.holds.list().filter(({ path }) => paths.has(path));
  }
}

function someOf([first, ...rest]: string[]): string {
  return printable(first!, 200) + (rest.length > 0 ? ` and ${plural(rest.length, 'other path')}` : '');
}

function refuse(path: string, why: string, reporter: Reporter): void {
  const reason = `${printable(path, 500)} stays in the sandbox: ${why}.`;
  reporter.record({ kind: 'file', verdict: 'blocked', code: 'file-refused', severity: 'notice', path, reason });
  reporter.tell(reason);
}

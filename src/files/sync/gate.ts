import { setTimeout as delay } from 'node:timers/promises';
import { BulkheadError, errnoOf, isDiskFull } from '../../base/errors';
import { plural, printable } from '../../base/text';
import type { Described } from './entries';
import { diskFull } from '../limits';
import { ancestorsOf } from '../names';
import { announceHolds, remindOfHolds } from '../review/announce';
import type { Hold } from '../review/holds';
import type { Reporter } from '../types';
import { looksSame, type Version } from '../version';
import type { CopyState } from './copy-state';
import { MASS_DELETION } from './deletions';
import type { HostScanner } from './host-scanner';
import type { HostSide } from './host-side';
import { describeFailures, pushAll, HiddenFiles, type Push } from './inward';
import { sendOut } from './outward';
import { Pending, Planner, type Phase } from './plan';
import { CHANGED_INSIDE, type SandboxFiles, type Reported, type Writer } from './sandbox-files';
import { noteUnlanded, NOT_HANDED_OVER } from './unlanded';

/** Long enough for another command's `rm -rf` to show itself. */
const DELETION_PAUSE_MS = 30;

export interface GateOptions {
  host: HostSide;
  sandboxFiles: SandboxFiles;
  /** A quicker way to fill an emptied copy, where there is one. */
  quickSeed?(): Writer | undefined;
  landed?(paths: string[], reporter: Reporter): void;
}

/** Keeps one running sandbox's copy and the project in step. Its methods must not overlap. */
export class Gate {
  readonly copy: CopyState;
  readonly sandboxFiles: SandboxFiles;
  private readonly scanner: HostScanner;
  private readonly hidden: HiddenFiles;
  private readonly pending = new Pending();
  /** Paths to fetch whether they changed or not. The host may lack the sandbox's version, so nothing replaces it. */
  private readonly again = new Set<string>();
  /** Those of them that cannot cross, and that the user has been told of. */
  private readonly stranded = new Set<string>();
  /** A round broke off, so its paths must be found again. */
  private interrupted = false;
  /** The last report did not arrive whole, so the guest must repeat it. */
  private reportLost = false;
  private deleting = false;

  constructor(private readonly options: GateOptions) {
    ({ copy: this.copy, scanner: this.scanner } = options.host);
    this.sandboxFiles = options.sandboxFiles;
    this.hidden = new HiddenFiles(this.copy);
  }

  /** Makes the copy, or catches up with what either side did while no sandbox ran. */
  async attach(reporter: Reporter): Promise<void> {
    const { copy, sandboxFiles } = this;
    const { host } = this.options;
    host.recover();
    await host.survey();
    const skip = copy.scope.skipRules();
    const opening = sandboxFiles.open(copy.marker, skip);
    await Promise.allSettled([opening, host.catchUp()]);
    const listing = await opening;
    if (listing && (listing.length > 0 || copy.holds().length > 0)) return this.resume(listing, reporter);
    if (listing) await sandboxFiles.open('', skip);
    await this.seed(reporter);
  }

  /** The barrier before a command. */
  async open(reporter: Reporter): Promise<void> {
    if (await this.round('opening', reporter)) {
      if (await this.collectIfItFits(reporter)) await this.round('opening', reporter);
    }
    const waiting = [...this.copy.hostChanged].filter((path) => this.reportLost || this.again.has(path));
    if (waiting.length > 0)
      reporter.tell(
        `The host's changes to ${someOf(waiting)} stay out until the sandbox's own can cross, or are deleted.`,
      );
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
    let whole = (settled && this.again.size === 0 && !this.reportLost) || (await this.collect(false, reporter));
    const deletions = [...this.pending.values()].filter(({ version }) => !version).length;
    if (overlapping && deletions > 0 && deletions < MASS_DELETION) {
      await delay(DELETION_PAUSE_MS);
      whole = await this.collect(false, reporter);
    }
    const held: Hold[] = [];
    await this.round('closing', reporter, held);
    for (const path of this.stranded) if (!this.again.has(path)) this.stranded.delete(path);
    const massive = (holds: Hold[]): boolean => holds.some(({ code }) => code === 'mass-deletion');
    this.deleting = overlapping && massive(this.deleting ? this.copy.holds() : held);
    if (held.length === 0 && this.copy.store.holds.all.size > 0)
      remindOfHolds(this.visible(this.copy.holds()), reporter);
    if (!whole) throw diskFull();
  }

  /** The last barrier of a sandbox that is being stopped. */
  async detach(reporter: Reporter): Promise<void> {
    try {
      await this.close(reporter, false);
    } finally {
      const files = [...new Set([...this.again, ...this.pending.keys()])];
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
    copy.repos.close();
    copy.renew();
    copy.hostChanged.clear();
    copy.repos.watchWith(this.options.host.watcher);
    const found: Required<Omit<Push, 'force'>>[] = [];
    await this.scanner.scanAll((path, entry) => found.push({ path, entry }));
    const pushes: Push[] = [];
    for (const push of found) {
      const staysOut = copy.secrecyOf(push.path) && (await this.hidden.hides(push.path, push.entry, reporter));
      if (!staysOut && !copy.repos.owner(push.path)) pushes.push(push);
    }
    const write = this.options.quickSeed?.() ?? sandboxFiles.seed.bind(sandboxFiles);
    const { failures } = await pushAll(copy, pushes, write, reporter, true);
    if (failures.length > 0) {
      throw new BulkheadError(
        describeFailures(failures),
        'Free some space, or list large folders under files.private.',
      );
    }
    await copy.repos.sendIn(write, reporter);
    copy.notes.set('rules', JSON.stringify(copy.scope.rules.hide));
    noteUnlanded(copy, [NOT_HANDED_OVER]);
    copy.save();
    await sandboxFiles.adopt(copy.marker, copy.scope.skipRules());
  }

  private async resume(listing: Described[], reporter: Reporter): Promise<void> {
    const { copy } = this;
    const inside = new Map<string, Version | undefined>();
    for (const { path, version } of copy.repos.compareListing(listing, this.again)) {
      inside.set(path, version);
      const known = copy.holdAt(path) ?? { version: copy.base.get(path) };
      if (version && (!looksSame(version, known.version) || copy.base.get(path)?.gone)) this.again.add(path);
    }
    for (const { path, version } of copy.holds()) if (version && !inside.has(path)) this.again.add(path);
    const rules = JSON.stringify(copy.scope.rules.hide);
    const newRules = copy.notes.get('rules') !== rules;
    for (const [path, { gone }] of copy.base.all) {
      if (newRules && copy.secrecyOf(path)) copy.hostChanged.add(path);
      if (inside.has(path) || gone || copy.holdAt(path) || copy.scope.placeOf(path) === 'followed') continue;
      if ([...ancestorsOf(path)].some((above) => (inside.get(above)?.kind ?? 'folder') !== 'folder')) {
        this.again.add(path);
      } else {
        // Nobody saw this go and nothing took its place, so it is no deletion: it is copied again.
        copy.base.set(path, undefined);
        copy.hostChanged.add(path);
      }
    }
    // A scan does not reach what was discarded below a folder that is still held.
    for (const { path, git } of copy.holds())
      for (const each of git ? [] : [path, ...copy.base.subtree(path)]) copy.hostChanged.add(each);
    if (this.again.size > 0 || this.scanner.followed.size > 0) await this.collectIfItFits(reporter, true);
    try {
      await this.round('closing', reporter);
    } catch (error) {
      // Commands must be able to run, if only to make room.
      if (errnoOf(error) !== 'disk-full') throw error;
    }
    copy.notes.set('rules', rules);
    noteUnlanded(copy, [NOT_HANDED_OVER]);
    copy.save();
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
    const again = live ? [] : [...this.again, ...(checkFollowed ? this.scanner.followed : [])];
    this.reportLost = true;
    const reports = await this.sandboxFiles.collect(live, again);
    this.reportLost = false;
    for (const path of again) this.again.delete(path);
    try {
      return this.accept(reports, reporter, checkFollowed);
    } catch (error) {
      for (const { path } of reports) this.again.add(path);
      throw isDiskFull(errnoOf(error)) ? diskFull() : error;
    }
  }

  private accept(reports: Reported[], reporter: Reporter, checkFollowed: boolean): boolean {
    const { copy, pending } = this;
    let whole = true;
    const usable = reports.filter(({ path, error }) => {
      if (!error) return true;
      if (!isDiskFull(errnoOf(error))) throw error;
      this.again.add(path);
      pending.drop(path);
      return (whole = false);
    });
    for (const report of copy.repos.take(usable, pending, this.again)) {
      const { path, obstacle } = report;
      if (checkFollowed && this.scanner.followed.has(path)) {
        for (const each of [...copy.base.subtree(path)]) copy.base.set(each, undefined);
        this.scanner.touch(path);
      } else if (!obstacle) {
        pending.add(report);
      } else {
        pending.drop(path);
        if (obstacle === 'special' && copy.base.get(path)) refuse(path, 'it is a socket, a pipe or a device', reporter);
        else if (obstacle === 'unreadable' && copy.scope.placeOf(path) === 'synced')
          this.strand(path, 'it is unreadable or too large', reporter);
      }
    }
    return whole;
  }

  private strand(path: string, why: string, reporter: Reporter): void {
    this.again.add(path);
    if (!this.stranded.has(path)) refuse(path, why, reporter);
    this.stranded.add(path);
  }

  /** Git's files change together, so one that must not be replaced stops them all. */
  private readonly write: Writer = async (edits, onProgress) =>
    edits.some(({ path, locked }) => locked && this.again.has(path))
      ? edits.map(() => ({ failure: CHANGED_INSIDE }))
      : this.sandboxFiles.write(edits, onProgress);

  /** True when a push met a change that has not been collected. */
  private async round(phase: Phase, reporter: Reporter, held: Hold[] = []): Promise<boolean> {
    const { copy, sandboxFiles, pending, write } = this;
    if (this.interrupted) this.options.host.recover();
    await (this.interrupted ? this.scanner.scanAll() : this.scanner.refresh());
    const crossesGit = phase !== 'live' && copy.repos.needAttention(phase === 'closing');
    if (copy.hostChanged.size === 0 && (phase === 'opening' || pending.size === 0) && !crossesGit) return false;
    this.interrupted = true;
    try {
      if (crossesGit) this.hidden.reconsider();
      // The guest counts a change that could not cross as collected, and would let the host's edit replace it.
      const postponed = [...this.again].filter((path) => copy.hostChanged.delete(path));
      const { pushes, outgoing, unwritable } = await new Planner(copy, pending, this.hidden, phase, reporter).run();
      for (const path of postponed) copy.hostChanged.add(path);
      for (const path of unwritable) this.strand(path, 'the host cannot write a file there', reporter);
      const { raced, failures } = await pushAll(copy, pushes, write, reporter);
      if (failures.length > 0 && phase === 'opening') reporter.tell(describeFailures(failures));
      if (outgoing.length > 0) await copy.repos.updateGuards();
      if (phase === 'closing') await copy.repos.prepare(sandboxFiles, reporter, held);
      const closing = phase === 'closing';
      const deleting = this.deleting && closing;
      const landed = await sendOut({ copy, pending, author: reporter.author, closing, deleting, held }, outgoing);
      if (landed.length > 0) this.options.landed?.(landed, reporter);
      if (phase === 'closing') await copy.repos.sendOut(sandboxFiles, reporter, held);
      const gitRaced = phase !== 'live' && !(await copy.repos.sendIn(write, reporter));
      copy.save();
      this.interrupted = false;
      return raced || gitRaced;
    } catch (error) {
      throw isDiskFull(errnoOf(error)) ? diskFull() : error;
    } finally {
      announceHolds(this.visible(held), reporter);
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

import type { Turns } from '../../base/async';
import { messageOf } from '../../base/errors';
import { refuseSharing } from '../../files/folders/shared';
import { CopyState } from '../../files/sync/copy-state';
import { Gate } from '../../files/sync/gate';
import { GuestFiles } from '../../files/sync/transport/guest-files';
import { HostSide } from '../../files/sync/host-side';
import { HostWatcher } from '../../files/host/watcher';
import { COPY_LIMITS } from '../../files/limits';
import { localSeed } from '../../files/sync/transport/local-seed';
import { previewCopy } from '../../files/sync/transport/preview';
import { Scope } from '../../files/rules/scope';
import { LatestMakers } from '../../files/review/credit';
import { BACKGROUND_ID } from '../../files/review/history';
import { LandedFiles } from '../../files/review/landed';
import type { Store } from '../../files/review/store';
import type { Author, Reporter } from '../../files/types';
import { FILES } from '../../guest-link/protocol';
import { guestProgram } from '../../tiers/guest-program';
import type { CopyPlace } from '../../tiers/tier';
import { TRAITS } from '../../tiers/traits';
import type { Command, Requester, StartedGuest, Workspace } from '../part';
import { makersAmong } from './files-makers';
import { PackageFlow } from './files-packages';
import type { GitIgnore } from './git-settings';
import { Repos } from '../../files/git/repos';

/** Lets an editor's save, which is several calls, finish first. */
const FLOW_DELAY_MS = 40;
/** Where only a scan finds the host's edits, it takes at most a tenth of the time. */
const SCAN_PAUSE = { leastMs: 500, factor: 10 };
/** How often a change that waits for an open file is tried again: less often where a round is slow. */
const OPEN_FILE_PAUSE = { leastMs: 500, mostMs: 5000 };
const SYSTEM_PATH = '/usr/local/bin:/usr/bin:/bin';

export const BACKGROUND: Author = { id: BACKGROUND_ID, line: '(a process left running in the sandbox)' };
const WAITED: Author = { line: '(packages that an earlier command installed)' };
const RECOVERED: Author = { line: '(changes found in the sandbox at its start)' };

export function reporterFor(workspace: Workspace, author: Author, requester?: Requester, command?: Command): Reporter {
  return {
    author: { ...author, group: requester?.group },
    unheard: !requester,
    tell: (text) => requester?.tell(text),
    progress: (text) => requester?.progress(text),
    record: (event) => workspace.record(event, command),
  };
}

export function hostSideFor(workspace: Workspace, store: Store, place: CopyPlace): HostSide {
  const { root } = workspace.paths;
  const scope = new Scope(root, workspace.policy().files, place.hostTools && process.platform === 'linux');
  const watcher = new HostWatcher(root);
  return new HostSide(new CopyState(store, place.storage, scope, Repos), watcher, COPY_LIMITS);
}

/** Drives the gate of one running sandbox: at each barrier, and in between whenever either side stirs. */
export class Flow {
  readonly gate: Gate;
  readonly packages: PackageFlow;
  private readonly watcher: HostWatcher;
  private readonly stopListening: () => void;
  private readonly landed: LandedFiles;
  private readonly packageMakers = new LatestMakers();
  private readonly told = new Set<string>();
  private timer?: NodeJS.Timeout;
  private retry?: NodeJS.Timeout;
  private guestStirred = false;
  private state: 'starting' | 'running' | 'ended' = 'starting';

  constructor(
    private readonly workspace: Workspace,
    host: HostSide,
    private readonly turns: Turns,
    readonly sandbox: StartedGuest,
    { caller }: Requester,
    private readonly git: GitIgnore,
  ) {
    const { root } = workspace.paths;
    const { guest, launched } = sandbox;
    const { staging } = host.copy.store;
    const searchPath = `${(launched.hostTools ? caller.env.PATH : launched.imageEnv.PATH) ?? SYSTEM_PATH}:${SYSTEM_PATH}`;
    const { localCopy } = launched;
    const preview =
      localCopy !== undefined && TRAITS[sandbox.tier].guest.sparesFileCalls
        ? (leftOut: string[]) => previewCopy(guestProgram(process.arch), localCopy, leftOut)
        : undefined;
    this.landed = new LandedFiles(host.copy.store.history);
    this.watcher = host.watcher;
    this.watcher.onActivity = () => this.stir();
    this.gate = new Gate({
      host,
      sandboxFiles: new GuestFiles({ guest, root, staging, limits: COPY_LIMITS, searchPath, preview }),
      quickSeed: () => (localCopy === undefined ? undefined : localSeed(localCopy)),
      landed: (paths, reporter) => {
        this.landed.record(paths, reporter);
        this.packages.crossed('landed', paths);
      },
      sent: (paths) => this.packages.crossed('sent', paths),
      makersOf: (execs) => this.makersOf(execs),
    });
    this.packages = new PackageFlow(workspace, this.gate);
    this.stopListening = guest.on(FILES.changed, () => {
      this.guestStirred = true;
      this.stir();
    });
  }

  async start(requester: Requester): Promise<void> {
    const reporter = reporterFor(this.workspace, RECOVERED, requester);
    await this.turns.take(() => this.gate.attach(reporter));
    this.state = 'running';
    this.tellNotes(reporter);
    if (this.guestStirred || this.watcher.blind) this.stir();
    this.retryWhileOpen();
  }

  before(command: Command): Promise<void> {
    return this.whileAlive(async () => {
      this.closeEntry(BACKGROUND);
      const reporter = this.reporterOf(command);
      await this.gate.open(reporter);
      this.assertNothingRunsFromShared();
      this.packages.before(reporter);
    });
  }

  after(command: Command): Promise<void> {
    return this.whileAlive(async () => {
      const reporter = this.reporterOf(command);
      try {
        await this.gate.close(reporter, this.workspace.runningCommands().length > 1, command.settled);
        if (await this.packages.after(this.forPackages(reporter))) command.packagesDiffer = true;
      } finally {
        this.closeEntry(reporter.author);
        // What a server did at this command's request can be undone at once.
        this.closeEntry(BACKGROUND);
      }
      this.tellNotes(reporter);
    });
  }

  bringPackagesBack(requester: Requester): Promise<string[]> {
    return this.turns.take(async () => {
      const reporter = reporterFor(this.workspace, { id: 'packages', line: 'bulkhead packages sync' }, requester);
      await this.gate.open(reporter);
      return this.packages.catchUp(reporter).finally(() => this.closeEntry(reporter.author));
    });
  }

  async end(): Promise<void> {
    const wasRunning = this.state === 'running';
    this.state = 'ended';
    this.stopListening();
    clearTimeout(this.timer);
    clearTimeout(this.retry);
    await this.turns.take(async () => {
      try {
        if (wasRunning && this.sandbox.guest.alive) await this.gate.detach(reporterFor(this.workspace, BACKGROUND));
      } finally {
        this.watcher.close();
        this.packages.end();
        this.closeEntry(BACKGROUND);
      }
    });
  }

  notes(): string[] {
    const { blind } = this.watcher;
    return [
      ...(blind ? [`Each command scans the project for your edits, which is slower: ${blind}.`] : []),
      ...(this.gate.sandboxFiles.scanning
        ? ['Each command scans the copy for its changes, which is slower: the sandbox is out of inotify watches.']
        : []),
    ];
  }

  /** Only the gate knows where the project's links and git's settings point. */
  private assertNothingRunsFromShared(): void {
    const { scope, guards } = this.gate.copy;
    for (const path of scope.rules.share) {
      const objection = guards.toName(path, true);
      if (objection) throw refuseSharing(path, { path, reason: objection.reason });
    }
  }

  private closeEntry(author: Author): void {
    this.landed.close(author);
    this.gate.copy.store.history.close(author);
  }

  private tellNotes(reporter: Reporter): void {
    for (const reason of this.notes().filter((note) => !this.told.has(note))) {
      this.told.add(reason);
      reporter.tell(reason);
      reporter.record({ kind: 'limit', verdict: 'allowed', code: 'watch-limit', severity: 'notice', reason });
    }
  }

  private stir(delayMs = FLOW_DELAY_MS): void {
    if (this.timer || this.state !== 'running') return;
    this.timer = setTimeout(() => void this.flow(), delayMs).unref();
  }

  /** Call after whatever may have left a change waiting. */
  retryWhileOpen(tookMs = 0): void {
    const { leastMs, mostMs } = OPEN_FILE_PAUSE;
    clearTimeout(this.retry);
    if (this.gate.waitsForOpenFile)
      this.retry = setTimeout(
        () => this.stir(0),
        Math.min(Math.max(leastMs, tookMs * SCAN_PAUSE.factor), mostMs),
      ).unref();
  }

  private async flow(): Promise<void> {
    let tookMs = 0;
    try {
      await this.whileAlive(async () => {
        const [collect, began, command] = [
          this.guestStirred,
          performance.now(),
          this.workspace.runningCommands().at(-1),
        ];
        this.timer = undefined;
        this.guestStirred = false;
        await this.gate.flow(command ? this.reporterOf(command) : reporterFor(this.workspace, BACKGROUND), collect);
        tookMs = performance.now() - began;
      });
    } catch (error) {
      this.workspace.log(`Between commands, files could not cross: ${messageOf(error)}`);
    }
    if (this.watcher.blind) this.stir(Math.max(SCAN_PAUSE.leastMs, tookMs * SCAN_PAUSE.factor));
  }

  /** The copy lasts, so what a dead sandbox could not hand over is found at the next start. */
  private whileAlive(task: () => Promise<void>): Promise<void> {
    return this.turns.take(async () => {
      if (this.state !== 'running' || !this.sandbox.guest.alive) return;
      const began = performance.now();
      await task().finally(() => this.retryWhileOpen(performance.now() - began));
      await this.git.ignore(this.workspace.paths.root, [...this.gate.copy.masks.given().keys()]);
    });
  }

  private makersOf(execs: string[]): Reporter[] {
    if (this.state === 'starting') return [reporterFor(this.workspace, RECOVERED)];
    return makersAmong(this.workspace.runningCommands(), execs).map((command) =>
      command ? this.reporterOf(command) : reporterFor(this.workspace, BACKGROUND),
    );
  }

  private forPackages(reporter: Reporter): Reporter {
    const { sandboxFiles, copy } = this.gate;
    if (sandboxFiles.touchedPackages.size > 0)
      this.packageMakers.add(this.makersOf([...(sandboxFiles.packagesBy ?? [])]));
    sandboxFiles.packagesBy?.clear();
    return this.packageMakers.sign(copy.store.history, { ...reporter, author: WAITED });
  }

  private reporterOf(command: Command): Reporter {
    return reporterFor(this.workspace, { id: command.id, line: command.line }, command, command);
  }
}

import { rmSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { Turns } from '../../base/async';
import { BulkheadError, messageOf } from '../../base/errors';
import { statePath } from '../../base/stored';
import { CopyState } from '../../files/sync/copy-state';
import { copyOut } from '../../files/sync/private-folders';
import type { UndoEntry } from '../../files/review/history';
import type { HostSide } from '../../files/sync/host-side';
import { digestOf, type Hold } from '../../files/review/holds';
import { compareHeld, listHeld } from '../../files/review/held-changes';
import { Scope } from '../../files/rules/scope';
import { Store } from '../../files/review/store';
import { compareInHistory, undo } from '../../files/review/undo';
import { assertAllLanded, assertFewHolds } from '../../files/sync/unlanded';
import { bytesIn } from '../../files/host/usage';
import { loadTier } from '../../tiers';
import { localFolders } from '../../tiers/local/layout';
import type { CopyPlace } from '../../tiers/tier';
import type { FileMethods, HeldChange, HistoryEntry } from '../../control/api/files';
import type { Handlers, Part, Requester, Sandbox, Command, Workspace } from '../part';
import { LaunchRecord } from '../records';
import { Flow, hostSideFor, reporterFor } from './files-flow';
import { applyHolds, discardHolds, type ReviewContext } from '../../files/sync/apply-discard';
import { gitUndo } from '../../files/git/undo';
import { Repos } from '../../files/git/repos';

/** Lets the tier's last request leave before the scan takes the thread. */
const TIER_HEAD_START_MS = 5;
const LISTED = 200;
const PRUNE_EVERY_MS = 60 * 60_000;

export function createFilesPart(workspace: Workspace): Part<FileMethods> {
  return new FilesPart(workspace);
}

/** The file gate. In `direct` mode there is no copy, and only review and undo of earlier work remain. */
class FilesPart implements Part<FileMethods> {
  private readonly turns = new Turns();
  private readonly folder: string;
  private opened?: Store;
  private flow?: Flow;
  /** Catches up with the project while the sandbox launches. */
  private early?: HostSide;
  private prunedAt = 0;

  readonly methods: Handlers<FileMethods> = {
    'files.held': () => this.held(),
    'files.review': ({ paths }) => listHeld(this.store, paths).map(describeHold),
    'files.compare': ({ path, id, version }) =>
      id === undefined ? compareHeld(this.store, path, version) : compareInHistory(this.store, gitUndo, id, path),
    'files.apply': ({ paths, versions }, requester) =>
      this.review('bulkhead apply', requester, (context) => applyHolds(context, paths, versions)),
    'files.discard': ({ paths }, requester) =>
      this.review('bulkhead discard', requester, (context) => discardHolds(context, paths)),
    'files.history': () => {
      const entries: HistoryEntry[] = [];
      for (const entry of this.store.history.entries()) if (entries.push(summarise(entry)) === LISTED) break;
      return entries;
    },
    'files.undo': ({ id }, requester) =>
      this.turns.take(() => undo(this.store, gitUndo, id, reporterFor(this.workspace, { line: '' }, requester))),
    'files.copyOut': ({ folder }, requester) => this.copyOut(folder, requester),
    'files.usage': (_none: undefined, requester: Requester) => this.usage(requester),
    'files.reset': ({ history, mayLose }, requester) => this.reset(requester, history, mayLose),
  } as Handlers<FileMethods>;

  constructor(private readonly workspace: Workspace) {
    this.folder = statePath(workspace.paths, 'files');
  }

  launching(place: CopyPlace): void {
    if (this.workspace.policy().files.mode === 'direct') return;
    this.turns
      .take(async () => {
        await delay(TIER_HEAD_START_MS);
        this.dropEarly();
        void (this.early = hostSideFor(this.workspace, this.store, place)).catchUp();
      })
      // `attach` meets the same failure, and reports it.
      .catch(() => {});
  }

  launchFailed(): void {
    void this.turns.take(() => this.dropEarly());
  }

  async attach(sandbox: Sandbox, requester: Requester): Promise<void> {
    if (this.workspace.policy().files.mode === 'direct')
      return void (await this.turns.take(() => this.store.landing.recover()));
    // After any review that is under way, which has its own view of this copy.
    const flow = await this.turns.take(() => {
      const host = this.early ?? hostSideFor(this.workspace, this.store, sandbox.launched);
      this.early = undefined;
      return (this.flow = new Flow(this.workspace, host, this.turns, sandbox, requester));
    });
    await flow.start(requester);
  }

  async detach(): Promise<void> {
    try {
      await this.flow?.end();
    } finally {
      this.flow = undefined;
      this.opened?.staging.clear();
    }
  }

  async beforeCommand(command: Command): Promise<void> {
    await this.flow?.before(command);
  }

  async afterCommand(command: Command): Promise<void> {
    await this.flow?.after(command);
    if (Date.now() - this.prunedAt < PRUNE_EVERY_MS) return;
    this.prunedAt = Date.now();
    this.store.history
      .prune()
      .catch((error: unknown) => this.workspace.log(`Could not prune the undo store: ${messageOf(error)}`));
  }

  notes(): string[] {
    return this.flow?.notes() ?? [];
  }

  private get store(): Store {
    const { workspace } = this;
    return (this.opened ??= new Store(workspace.paths.root, this.folder, {
      holdsChanged: () => workspace.broadcast('held', this.held()),
      entryChanged: (entry) => entry.isEmpty || workspace.broadcast('history', summarise(entry)),
    }));
  }

  /** For whatever changes the copy's records behind its back. */
  private dropEarly(): void {
    this.early?.watcher.close();
    this.early = undefined;
  }

  private held(): HeldChange[] {
    return this.store.holds.list().map(describeHold);
  }

  private review(
    line: string,
    requester: Requester,
    act: (context: ReviewContext) => Promise<string[]>,
  ): Promise<{ paths: string[] }> {
    return this.turns.take(async () => {
      const { store, workspace } = this;
      this.dropEarly();
      const gate = this.flow?.sandbox.guest.alive ? this.flow.gate : undefined;
      const copies = new Map<string, ReturnType<ReviewContext['copyFor']>>();
      if (this.flow)
        copies.set(this.flow.gate.copy.storage, { copy: this.flow.gate.copy, sandboxFiles: gate?.sandboxFiles });
      const copyFor: ReviewContext['copyFor'] = (storage) => {
        const known = copies.get(storage) ?? {
          copy: new CopyState(store, storage, new Scope(workspace.paths.root, workspace.policy().files, false), Repos),
        };
        copies.set(storage, known);
        return known;
      };
      const reporter = reporterFor(workspace, { id: 'review', line }, requester);
      try {
        return { paths: await act({ store, reporter, copyFor }) };
      } finally {
        store.history.close(reporter.author);
        await gate?.restore(reporter);
      }
    });
  }

  private async copyOut(folder: string, requester: Requester): Promise<{ files: number }> {
    await this.workspace.ensureSandbox(requester);
    return this.turns.take(async () => {
      if (!this.flow)
        throw new BulkheadError('In direct mode the sandbox has no copy.', 'Its files are in the project already.');
      const { copy, sandboxFiles } = this.flow.gate;
      return { files: await copyOut(copy, sandboxFiles, folder, { line: `bulkhead copy-out ${folder}` }) };
    });
  }

  private async usage({ caller }: Requester): Promise<ReturnType<FileMethods['files.usage']>> {
    const { paths, log } = this.workspace;
    const { copy, home } = localFolders(paths);
    let copyBytes = (await bytesIn(copy)) + (await bytesIn(`${this.folder}/copies`));
    for (const name of new LaunchRecord(paths, log).tiersElsewhere()) {
      const context = { paths, policy: this.workspace.policy(), env: caller.env };
      copyBytes += (await (await loadTier(name)).remoteUsage?.(context).catch(() => 0)) ?? 0;
    }
    const undoBytes = (await bytesIn(`${this.folder}/history`)) + (await bytesIn(`${this.folder}/held`));
    return { copyBytes, homeBytes: await bytesIn(home), undoBytes };
  }

  private async reset({ caller }: Requester, history = false, mayLose?: { held: number }): Promise<void> {
    if (mayLose) {
      assertFewHolds(this.store, mayLose.held);
      // Stopping lands what running commands have done, and may hold some of it.
      await this.workspace.stopSandbox('it is being reset.');
      assertFewHolds(this.store, mayLose.held);
      assertAllLanded(this.store);
    }
    await this.workspace.eraseSandbox(caller);
    await this.turns.take(() => {
      if (this.flow)
        throw new BulkheadError('A command started during the reset.', 'Reset again when it has ended.', 'busy');
      this.dropEarly();
      this.store.landing.recover();
      for (const name of ['copies', 'held', ...(history ? ['history'] : [])])
        rmSync(`${this.folder}/${name}`, { recursive: true, force: true });
      this.opened = undefined;
      this.workspace.broadcast('held', []);
    });
  }
}

function describeHold(hold: Hold): HeldChange {
  const { path, change, reason, command } = hold;
  return { path, change, reason, command, version: digestOf(hold) };
}

function summarise(entry: UndoEntry): HistoryEntry {
  const { command, commandId, time, undone = false } = entry.heading!;
  const changes = entry.changes();
  return { id: entry.id, commandId, command, time, undone, changes: changes.slice(0, LISTED), total: changes.length };
}

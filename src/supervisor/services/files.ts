import { existsSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { Turns } from '../../base/async';
import { BulkheadError, messageOf } from '../../base/errors';
import { gatePath, statePath } from '../../base/stored';
import { printable } from '../../base/text';
import { below } from '../../files/names';
import { CopyState } from '../../files/sync/copy-state';
import { copyOut } from '../../files/sync/packages/copy-out';
import type { UndoEntry } from '../../files/review/history';
import { digestOf, isNewWorktree, type Hold } from '../../files/review/holds';
import { compareHeld, listHeld, selectHeld } from '../../files/review/held-changes';
import { prune, pruneByAge } from '../../files/review/retention';
import { Scope } from '../../files/rules/scope';
import { sharersOf } from '../../files/review/shared';
import { Store } from '../../files/review/store';
import { compareInHistory, findEntry, undo } from '../../files/review/undo';
import { assertAllLanded, assertFewHolds } from '../../files/sync/unlanded';
import { applyHolds, discardHolds, type ReviewContext } from '../../files/sync/apply-discard';
import { anyPostponedIsDue, finishPostponed } from '../../files/sync/postponed';
import { gitUndo } from '../../files/git/undo';
import { Repos } from '../../files/git/repos';
import { bytesIn } from '../../files/host/usage';
import { LeaseWriters, LsofWriters } from '../../files/host/writers';
import { guestProgram } from '../../tiers/guest-program';
import { loadSite } from '../../tiers';
import { localFolders } from '../../tiers/local/layout';
import type { FileMethods, HeldChange, HistoryEntry } from '../../control/api/files';
import type { Handlers } from './handlers';
import type { Requester } from '../../sandbox/part';
import type { FilesPart, LastingFiles } from '../../sandbox/parts/files';
import { BACKGROUND, reporterFor } from '../../sandbox/parts/files-flow';
import { LaunchRecord } from '../../sandbox/records';
import type { ServiceHost } from './host';
import { choosePackages } from './packages';
import { showFile } from './shown-files';

export const LISTED = 200;
export const REVIEW_ID = 'review';
const COUNT_WAIT_MS = 5000;
const POSTPONED_PAUSE_MS = 1000;
const PRUNE_EVERY_MS = 60 * 60_000;
const PRUNE_EVERY_BYTES = 16 * 1024 ** 2;

/** Those that `FolderService` need not answer for all folders at once. */
type FolderMethods = Omit<
  FileMethods,
  'files.held' | 'files.history' | 'files.undoPlan' | 'files.usage' | 'files.reset'
>;

/** One folder's held changes and undo store, which are there whether or not a sandbox runs. */
export class FileService implements LastingFiles {
  readonly turns = new Turns();
  private readonly folder: string;
  private readonly writers =
    process.platform === 'linux' ? new LeaseWriters(() => guestProgram(process.arch)) : new LsofWriters();
  private opened?: Store;
  private prunedAt = 0;
  private postponedTimer?: NodeJS.Timeout;

  readonly methods: Handlers<FolderMethods> = {
    'files.review': ({ paths }) => listHeld(this.store, paths).map(describeHold),
    'files.compare': ({ path, id, version }) =>
      id === undefined ? compareHeld(this.store, path, version) : compareInHistory(this.store, gitUndo, id, path),
    'files.apply': async ({ paths, versions }, requester) => {
      if (selectHeld(this.store, paths).shown.some(isNewWorktree)) await this.workspace.ensureSandbox(requester);
      return this.review('bulkhead apply', requester, (context) => applyHolds(context, paths, versions));
    },
    'files.discard': ({ paths, versions }, requester) =>
      this.review('bulkhead discard', requester, async (context) => {
        const unseen = this.store.shownHolds.newerThanRead(selectHeld(this.store, paths).shown, versions);
        const discarded = await discardHolds(context, paths);
        for (const { path } of unseen)
          requester.tell(
            `${printable(path)} had changed again since its diff was shown. That newer version is gone too.`,
          );
        return discarded;
      }),
    'files.undo': ({ id, shared }, requester) =>
      this.turns
        .take(async () => {
          await this.assertEnded(findEntry(this.store, id));
          return undo(this.store, gitUndo, id, reporterFor(this.workspace, { line: '' }, requester), { shared });
        })
        .finally(() => this.watchPostponed()),
    'files.copyOut': ({ folder }, requester) => this.copyOut(folder, requester),
    'files.packages': ({ rule }, requester) => choosePackages(this.workspace, rule, requester),
    'files.show': ({ path }) => showFile(this.workspace, path),
  };

  constructor(
    private readonly workspace: ServiceHost,
    private readonly runningPart: () => FilesPart | undefined,
    /** What comes before this folder's paths. Empty for the project. */
    private readonly name = '',
  ) {
    this.folder = statePath(workspace.paths, 'files');
  }

  pruneIfDue(): void {
    const { history } = this.store;
    if (Date.now() - this.prunedAt < PRUNE_EVERY_MS && history.bytesAdded < PRUNE_EVERY_BYTES) return;
    this.prunedAt = Date.now();
    history.bytesAdded = 0;
    const repos = this.part?.flow?.gate.copy.repos;
    prune(history, { ignored: repos?.ignored.bind(repos), exclusively: (task) => this.turns.take(task) })
      .then(() => pruneByAge(gatePath(this.folder, 'setAside')))
      .catch((error: unknown) => this.workspace.log(`Could not prune the undo store: ${messageOf(error)}`));
  }

  get store(): Store {
    const { workspace } = this;
    return (this.opened ??= new Store(
      workspace.paths.root,
      this.folder,
      {
        holdsChanged: () => workspace.broadcast('held', this.held()),
        entryChanged: (entry) => entry.isEmpty || workspace.broadcast('history', summarise(entry, this.name)),
      },
      this.writers,
    ));
  }

  private get part(): FilesPart | undefined {
    return this.runningPart();
  }

  /** A command that still runs would write over what was put back. */
  private async assertEnded({ id, heading }: UndoEntry): Promise<void> {
    const { workspace, store } = this;
    const runs =
      workspace.runningCommands().some((command) => command.id === heading?.commandId) ||
      (store.history.openEntry(BACKGROUND)?.id === id && (await workspace.sandbox()?.hasProcesses(COUNT_WAIT_MS)));
    if (!runs) return;
    throw new BulkheadError(
      `Nothing was undone, since this is still running: ${printable(heading?.command ?? '', 100)}`,
      'End it, or run `bulkhead stop`, and undo again.',
      'still-running',
    );
  }

  /** Where the held worktrees are, once the barrier that is under way has ended. */
  heldWorktrees(): Promise<string[]> {
    const { root } = this.workspace.paths;
    return this.turns.take(() =>
      this.store.holds.list().flatMap((hold) => (isNewWorktree(hold) ? [resolve(root, hold.path)] : [])),
    );
  }

  held(): HeldChange[] {
    return this.store.holds.list().map(describeHold);
  }

  private review(
    line: string,
    requester: Requester | undefined,
    act: (context: ReviewContext) => Promise<string[]>,
  ): Promise<{ paths: string[] }> {
    return this.turns.take(async () => {
      const { store, workspace } = this;
      this.part?.dropEarly();
      const flow = this.part?.flow;
      const gate = flow?.sandbox.guest.alive ? flow.gate : undefined;
      const copies = new Map<string, ReturnType<ReviewContext['copyFor']>>();
      if (flow) copies.set(flow.gate.copy.storage, { copy: flow.gate.copy, sandboxFiles: gate?.sandboxFiles });
      const copyFor: ReviewContext['copyFor'] = (storage) => {
        const known = copies.get(storage) ?? {
          copy: new CopyState(store, storage, new Scope(workspace.paths.root, workspace.policy().files, false), Repos),
        };
        copies.set(storage, known);
        return known;
      };
      const reporter = reporterFor(workspace, { id: REVIEW_ID, line }, requester);
      try {
        return { paths: await act({ store, reporter, copyFor }) };
      } finally {
        store.history.close(reporter.author);
        this.watchPostponed();
        // The sandbox of a project that has gone stays for a moment.
        if (existsSync(store.root)) await gate?.restore(reporter);
        flow?.retryWhileOpen();
      }
    });
  }

  /** No watcher reports that a file has closed. */
  private watchPostponed(): void {
    clearTimeout(this.postponedTimer);
    if (!this.opened?.postponed.length) return;
    const look = async (): Promise<void> => {
      if (await anyPostponedIsDue(this.store))
        await this.review('bulkhead apply', undefined, (context) => finishPostponed(context, gitUndo));
    };
    this.postponedTimer = setTimeout(() => {
      void look()
        .catch((error: unknown) => this.workspace.log(`A change that waited for an open file: ${messageOf(error)}`))
        .finally(() => this.watchPostponed());
    }, POSTPONED_PAUSE_MS).unref();
  }

  private async copyOut(folder: string, requester: Requester): Promise<{ files: number }> {
    await this.workspace.ensureSandbox(requester);
    return this.turns.take(async () => {
      const flow = this.part?.flow;
      if (!flow)
        throw new BulkheadError('In direct mode the sandbox has no copy.', 'Its files are in the project already.');
      const { copy, sandboxFiles } = flow.gate;
      return { files: await copyOut(copy, sandboxFiles, folder, { line: `bulkhead copy-out ${folder}` }) };
    });
  }

  async usage({ caller }: Requester): Promise<ReturnType<FileMethods['files.usage']>> {
    const { paths, log } = this.workspace;
    const { copy, home } = localFolders(paths);
    let copyBytes = (await bytesIn(copy)) + (await bytesIn(gatePath(this.folder, 'copies')));
    copyBytes += await bytesIn(statePath(paths, 'readable'));
    for (const name of new LaunchRecord(paths, log).tiersElsewhere()) {
      const context = { paths, policy: this.workspace.policy(), env: caller.env };
      copyBytes += (await (await loadSite(name)).remoteUsage?.(context).catch(() => 0)) ?? 0;
    }
    let undoBytes = 0;
    for (const name of ['history', 'held', 'setAside'] as const)
      undoBytes += await bytesIn(gatePath(this.folder, name));
    return { copyBytes, homeBytes: await bytesIn(home), undoBytes };
  }

  /** Asked of the project's service. The other folders' copies are in the same sandbox, and go with it. */
  async reset(
    { caller }: Requester,
    others: FileService[],
    history = false,
    mayLose?: { held: number },
  ): Promise<void> {
    const all = [this, ...others];
    if (mayLose) {
      const stores = all.map(({ store }) => store);
      assertFewHolds(stores, mayLose.held);
      // Stopping lands what running commands have done, and may hold some of it.
      await this.workspace.stopSandbox('it is being reset.');
      assertFewHolds(stores, mayLose.held);
      stores.forEach(assertAllLanded);
    }
    await this.workspace.eraseSandbox(caller);
    for (const service of all) await service.forget(history);
  }

  private async forget(history: boolean): Promise<void> {
    await this.turns.take(() => {
      if (this.part?.flow)
        throw new BulkheadError('A command started during the reset.', 'Reset again when it has ended.', 'busy');
      this.part?.dropEarly();
      this.store.landing.recover();
      for (const name of ['copies', 'held', ...(history ? (['history', 'setAside'] as const) : [])] as const)
        rmSync(gatePath(this.folder, name), { recursive: true, force: true });
      this.opened = undefined;
      this.workspace.broadcast('held', []);
    });
  }
}

function describeHold(hold: Hold): HeldChange {
  const { path, change, reason, command } = hold;
  const stays = path === '.git' && change === 'deleted';
  return { path, change, reason, command, version: digestOf(hold), ...(stays && { stays }) };
}

export function summarise(entry: UndoEntry, folder: string): HistoryEntry {
  const { command, commandId, time, undone = false } = entry.heading!;
  const changes = entry.changes().map((change) => ({ ...change, path: below(folder, change.path) }));
  const count = changes.filter(({ shared }) => shared).length;
  return {
    id: entry.id,
    commandId,
    command,
    time,
    undone,
    changes: changes.slice(0, LISTED),
    total: changes.length,
    ...(count > 0 && { shared: { count, with: sharersOf([entry]) } }),
  };
}

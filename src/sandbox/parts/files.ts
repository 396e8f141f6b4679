import { setTimeout as delay } from 'node:timers/promises';
import type { Turns } from '../../base/async';
import type { Hint } from '../../control/api/hints';
import type { Store } from '../../files/review/store';
import type { HostSide } from '../../files/sync/host-side';
import { MaskedValues } from '../../files/sync/masked/values';
import type { CopyPlace } from '../../tiers/tier';
import type { Failure } from '../hints/hint';
import { hintsForPackages } from '../hints/packages';
import type { Command, Part, Requester, StartedGuest, Workspace } from '../part';
import { Flow, hostSideFor } from './files-flow';
import type { GitIgnore } from './git-settings';

/** Lets the tier's last request leave before the scan takes the thread. */
const TIER_HEAD_START_MS = 5;

/** What the gate shares with review and undo, which work without a sandbox too. */
export interface LastingFiles {
  readonly store: Store;
  /** Whoever changes the store takes a turn. */
  readonly turns: Turns;
  pruneIfDue(): void;
}

/** One sandbox's file gate. There is no copy, and so no flow, in `direct` mode or within another folder's copy. */
export class FilesPart implements Part {
  flow?: Flow;
  readonly dotenv: MaskedValues;
  /** Catches up with the project while the sandbox launches. */
  private early?: HostSide;
  private mounted: ReadonlyMap<string, string> = new Map();

  constructor(
    private readonly workspace: Workspace,
    private readonly files: LastingFiles,
    private readonly git: GitIgnore,
  ) {
    this.dotenv = new MaskedValues(workspace.paths, () => this.flow?.gate.copy.masks.given() ?? this.mounted);
  }

  launching(place: CopyPlace): void {
    if (this.workspace.policy().files.mode === 'direct') return;
    this.files.turns
      .take(async () => {
        await delay(TIER_HEAD_START_MS);
        this.dropEarly();
        void (this.early = hostSideFor(this.workspace, this.files.store, place)).catchUp();
      })
      // `attach` meets the same failure, and reports it.
      .catch(() => {});
  }

  async attach(started: StartedGuest, requester: Requester): Promise<void> {
    const { workspace, files } = this;
    if (workspace.policy().files.mode === 'direct') {
      this.mounted = started.masked ?? this.mounted;
      await this.git.ignore(workspace.paths.root, [...this.mounted.keys()]);
      return void (await files.turns.take(() => files.store.landing.recover()));
    }
    if (started.folders?.around && started.folders.around !== workspace.paths.root) {
      return void (await files.turns.take(() => {
        this.dropEarly();
        return files.store.landing.recover();
      }));
    }
    // After any review that is under way, which has its own view of this copy.
    const flow = await files.turns.take(() => {
      const host = this.early ?? hostSideFor(workspace, files.store, started.launched);
      this.early = undefined;
      return (this.flow = new Flow(workspace, host, files.turns, started, requester, this.git));
    });
    await flow.start(requester);
  }

  async detach(): Promise<void> {
    if (!this.flow) return this.files.turns.take(() => this.dropEarly());
    try {
      await this.flow.end();
    } finally {
      this.files.store.staging.clear();
    }
  }

  async beforeCommand(command: Command): Promise<void> {
    await this.flow?.before(command);
  }

  async afterCommand(command: Command): Promise<void> {
    await this.flow?.after(command);
    this.files.pruneIfDue();
  }

  explain(failure: Failure): Hint[] {
    const copy = this.flow?.gate.copy;
    if (!copy) return [];
    return hintsForPackages(failure, copy.store.root, copy.scope, (path) => copy.base.get(path) !== undefined);
  }

  notes(): string[] {
    return this.flow ? [...this.flow.notes(), ...this.flow.packages.notes(), ...this.flow.gate.copy.masks.notes()] : [];
  }

  /** For whatever changes the copy's records behind its back. */
  dropEarly(): void {
    this.early?.watcher.close();
    this.early = undefined;
  }
}

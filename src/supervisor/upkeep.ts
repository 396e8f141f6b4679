import { statSync } from 'node:fs';
import { errnoOf, messageOf } from '../base/errors';
import { recordProject } from '../base/project-record';
import { KEPT_FOR, nextStep, standingOf, sweepIfDue } from '../upkeep/schedule';
import type { Supervisor } from './supervisor';

/** Tools delete a folder and make it again, as `rm -rf app && git clone` does. */
const MISSING_MS = 2000;
const FIRST_SWEEP_MS = 10_000;
const SWEEP_EVERY_MS = 60_000;
/** A supervisor whose own project is gone looks more often, since it stays only for that. */
const OWN_LOOK_MS = 2000;

/** Stops the sandbox when its project vanishes, and has the state of every vanished project freed in time. */
export class Upkeep {
  /** The copy of this workspace is about to be freed, and there may be no other process to see to that. */
  isWaiting = false;
  private missingSince?: number;
  private lookedAt = performance.now() - SWEEP_EVERY_MS + FIRST_SWEEP_MS;
  private isLooking = false;
  private isStopping = false;

  constructor(private readonly supervisor: Supervisor) {}

  tick(): void {
    const { keeper, workspace } = this.supervisor;
    const now = performance.now();
    if (isMissing(workspace.paths.root)) this.missingSince ??= now;
    else if (this.missingSince !== undefined) this.welcomeBack();
    const isGone = now - (this.missingSince ?? now) >= MISSING_MS;
    if (isGone && keeper.sandbox && !this.isStopping) this.stopSandbox();
    if (this.isLooking || now - this.lookedAt < (isGone ? OWN_LOOK_MS : SWEEP_EVERY_MS)) return;
    this.isLooking = true;
    void this.look()
      .catch((error: unknown) => workspace.log(`Could not look for projects that are gone: ${messageOf(error)}`))
      .finally(() => {
        this.isLooking = false;
        this.lookedAt = performance.now();
      });
  }

  private welcomeBack(): void {
    this.missingSince = undefined;
    this.isWaiting = false;
    recordProject(this.supervisor.workspace.paths);
  }

  private stopSandbox(): void {
    const { keeper, workspace } = this.supervisor;
    this.isStopping = true;
    void keeper
      .stop(`${workspace.paths.root} no longer exists.`, '`bulkhead list` says what is kept of it, and for how long.')
      .catch((error: unknown) => workspace.log(messageOf(error)))
      .finally(() => (this.isStopping = false));
  }

  private async look(): Promise<void> {
    const { paths, policy } = this.supervisor.workspace;
    const own = nextStep(await standingOf(paths.home, 'workspaces', paths.id));
    this.isWaiting = own?.frees === 'copy' && own.at - Date.now() <= KEPT_FOR.copyMs;
    // The sweep may call other projects' microVM hosts, to which SSH could send these.
    const secret = new Set(Object.values(policy().secrets).map(({ from }) => from));
    const env = Object.entries(process.env).filter(([name]) => !secret.has(`env:${name}`));
    await sweepIfDue(paths.home, Object.fromEntries(env));
  }
}

/** A disk that fails to answer has deleted nothing. */
function isMissing(root: string): boolean {
  try {
    return statSync(root, { throwIfNoEntry: false }) === undefined;
  } catch (error) {
    return errnoOf(error) === 'ENOTDIR';
  }
}

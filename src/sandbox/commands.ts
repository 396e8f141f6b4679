import { randomBytes } from 'node:crypto';
import { allToEnd } from '../base/async';
import { messageOf, NOT_RUN_STATUS } from '../base/errors';
import type { TierName } from '../policy/types';
import type { Failure } from './hints/hint';
import { explain } from './hints/offer';
import type { Command, Part, Requester, Workspace } from './part';

/** Background processes outlive their command, and their events still name it. */
const REMEMBERED_COMMANDS = 500;
const MAX_LINE = 4096;

export function newId(): string {
  return randomBytes(4).toString('hex');
}

type Facts = Pick<Command, 'execId' | 'line' | 'cwd' | 'origin' | 'reader'>;
export type Outcome = { status: number } | { error: unknown };

function newCommand(requester: Requester, facts: Facts): Command {
  return { ...requester, ...facts, line: facts.line.slice(0, MAX_LINE), id: newId(), startedAt: new Date() };
}

function recordEnd(workspace: Workspace, command: Command, outcome: Outcome): void {
  const durationMs = Date.now() - command.startedAt.getTime();
  const result =
    'status' in outcome
      ? ({ verdict: 'allowed', reason: `Ended with status ${outcome.status}.`, status: outcome.status } as const)
      : ({ verdict: 'blocked', reason: messageOf(outcome.error), status: NOT_RUN_STATUS } as const);
  workspace.record({ kind: 'command', code: 'command-finished', durationMs, ...result }, command);
}

/** For a command that never came as far as a sandbox. */
export function recordRefusal(workspace: Workspace, requester: Requester, facts: Facts, error: unknown): void {
  recordEnd(workspace, newCommand(requester, facts), { error });
}

/** Knows which commands run in one sandbox, and takes each through the parts' hooks and the journal. */
export class Commands {
  private readonly running = new Set<Command>();
  private readonly latestOfExec = new Map<string, Command>();

  constructor(
    private readonly workspace: Workspace,
    private readonly tier: () => TierName,
    private readonly parts: () => Part[],
    private readonly changed: () => void,
  ) {}

  list(): Command[] {
    return [...this.running];
  }

  find(execId?: string): Command | undefined {
    if (execId) return this.latestOfExec.get(execId);
    return this.running.size === 1 ? this.list()[0] : undefined;
  }

  latest(): Command | undefined {
    return [...this.latestOfExec.values()].at(-1);
  }

  /** When this throws, the command is over and must not run. */
  async begin(requester: Requester, facts: Facts): Promise<Command> {
    const command = newCommand(requester, facts);
    this.running.add(command);
    this.remember(command);
    try {
      const reason = `Started in the ${this.tier()} sandbox.`;
      this.workspace.record({ kind: 'command', verdict: 'allowed', code: 'command-started', reason }, command);
      this.changed();
      await allToEnd(this.parts().map((part) => part.beforeCommand?.(command)));
      return command;
    } catch (error) {
      await this.finish(command, { error }).catch(() => {});
      throw error;
    }
  }

  explain(command: Command, failure: Failure): Promise<void> {
    return explain(this.workspace, this.parts(), command, failure);
  }

  async finish(command: Command, outcome: Outcome): Promise<void> {
    try {
      await allToEnd(this.parts().map((part) => part.afterCommand?.(command)));
    } finally {
      this.running.delete(command);
      // What is remembered must not keep a client's connection and environment alive.
      if (this.latestOfExec.get(command.execId) === command) {
        this.remember({ ...command, caller: { env: {} }, output: undefined, tell() {}, progress() {} });
      }
      recordEnd(this.workspace, command, outcome);
      this.changed();
    }
  }

  private remember(command: Command): void {
    this.latestOfExec.delete(command.execId);
    this.latestOfExec.set(command.execId, command);
    if (this.latestOfExec.size <= REMEMBERED_COMMANDS) return;
    for (const [execId, old] of this.latestOfExec) {
      if (!this.running.has(old)) return void this.latestOfExec.delete(execId);
    }
  }
}

import { once } from 'node:events';
import { isAbsolute } from 'node:path';
import { settlesWithin } from '../base/async';
import { asBulkheadError, BulkheadError, NOT_RUN_STATUS } from '../base/errors';
import { bound, inSeconds } from '../base/patience';
import { isWithin, realFolder } from '../base/paths';
import { currentUmask } from '../base/programs';
import { readerOf } from '../base/reader';
import { plural } from '../base/text';
import { gatedFolders } from '../files/folders/gated';
import { Execution } from '../guest-link/exec';
import { guestFiles } from '../guest-link/messages';
import type { Exit, ShellMark } from '../guest-link/protocol';
import type { RunRequest, RunResult } from '../control/api/core';
import type { Channel } from '../control/channel';
import { cancelledBy, Control, ENDING_SIGNALS } from '../control/protocol';
import { readRunInput, type RunInput } from '../control/requests';
import { newId, recordRefusal, type Outcome } from '../sandbox/commands';
import { CreationPart } from '../sandbox/creation';
import { hidesFailure } from '../sandbox/hints/mentions';
import { Tail } from '../sandbox/hints/tail';
import type { Command, Requester, Workspace } from '../sandbox/part';
import { NetworkPart } from '../sandbox/parts/network';
import { WatchPart } from '../sandbox/parts/watch';
import type { PolicyCache } from '../sandbox/policies';
import type { Lease, Sandbox } from '../sandbox/sandbox';
import { invocationOf, type Invocation } from '../sandbox/shell';
import type { SandboxKeeper } from './keeper';

/** As `timeout` reports it. */
const TIMED_OUT_STATUS = 124;
const TERM_GRACE_MS = 3000;
const MAX_TIMER_MS = 2 ** 31 - 1;
const OWN_UMASK = currentUmask();

export interface RunHost {
  workspace: Workspace;
  keeper: SandboxKeeper;
  policies: PolicyCache;
}

/** One client's `run`: a process tree in the guest, and the command or the shell's lines that it stands for. */
export class Run {
  private readonly execId = newId();
  private readonly invocation: Invocation;
  private readonly output = new Tail();
  private readonly left = new AbortController();
  private cwd = '';
  private sandbox?: Sandbox;
  private execution?: Execution;
  private command?: Command;
  private commandId = '';
  private marking: Promise<unknown> = Promise.resolve();
  private timer?: NodeJS.Timeout;
  private timedOut = false;
  private discardsOutput = false;
  /** The signal that came before there was a process to give it to. */
  private cancelledBy?: NodeJS.Signals;
  private onCancel = (): void => {};

  constructor(
    private readonly host: RunHost,
    private readonly channel: Channel,
    private readonly requester: Requester,
    private readonly request: RunRequest,
  ) {
    this.invocation = invocationOf(request, this.execId);
    channel.onFrame = (frame) => this.obey(readRunInput(frame));
    channel.whenDrained(() => this.execution?.resumeOutput());
    void channel.closed.then(() => (this.execution ? this.kill() : this.cancel('SIGKILL')));
  }

  /** A client that cancels during a long start is answered at once, while the start goes on for the next one. */
  perform(): Promise<RunResult> {
    const cancelled = new Promise<RunResult>((resolve) => (this.onCancel = () => resolve(this.cancelledResult())));
    return Promise.race([this.leaseAndRun(), cancelled]);
  }

  private async leaseAndRun(): Promise<RunResult> {
    const lease = await this.lease();
    const sandbox = (this.sandbox = lease.sandbox);
    try {
      if (this.cancelledBy) return this.cancelledResult();
      if ('shell' in this.request.what) sandbox.shells.add(this.execId);
      this.tellPending();
      await sandbox.part(CreationPart)?.ensure(sandbox, this.requester, this.left.signal);
      if (this.cancelledBy) return this.cancelledResult();
      const command = await this.begin(sandbox, this.line);
      const outcome = await this.execute(lease, command).catch(async (error: unknown) => ({
        error: await causeOf(error, lease),
      }));
      await this.marking;
      sandbox.started.launched.checkLimits?.();
      if ('error' in outcome) {
        await this.finish(sandbox, outcome).catch(() => {});
        throw outcome.error;
      }
      const status = this.timedOut ? TIMED_OUT_STATUS : outcome.status;
      await this.finish(sandbox, { status });
      return {
        status,
        commandId: this.commandId,
        collected: outcome.collected,
        packagesDiffer: command.packagesDiffer,
      };
    } catch (error) {
      const cause = await causeOf(error, lease);
      if (!this.timedOut || !lease.ending.aborted) throw cause;
      // The limit was kept by ending the whole sandbox.
      this.requester.tell(asBulkheadError(cause).message);
      return { status: TIMED_OUT_STATUS, commandId: this.commandId };
    } finally {
      sandbox.shells.delete(this.execId);
      lease.release();
    }
  }

  private get line(): string {
    return this.request.label ?? this.invocation.line;
  }

  private async lease(): Promise<Lease> {
    const { execId, line, request, requester } = this;
    try {
      this.cwd = this.checkedFolder();
      return await this.host.keeper.lease(requester);
    } catch (error) {
      recordRefusal(this.host.workspace, requester, { execId, line, cwd: request.cwd, origin: request.origin }, error);
      throw error;
    }
  }

  private checkedFolder(): string {
    const { root } = this.host.workspace.paths;
    const { cwd } = this.request;
    const folder = isAbsolute(cwd) ? realFolder(cwd) : cwd;
    if (isAbsolute(folder) && isWithin(root, folder)) return folder;
    const { caller } = this.requester;
    const others = gatedFolders(
      this.host.workspace.paths,
      this.host.policies.load(caller).policy.files.write,
      caller.env,
    );
    if (isAbsolute(folder) && others.some((other) => isWithin(other, folder))) return folder;
    throw new BulkheadError(
      `The folder ${cwd} is outside the workspace, ${root}.`,
      'Run the command from a folder of the workspace. The sandbox does not widen to fit a command.',
    );
  }

  private tellPending(): void {
    const { pending } = this.host.policies.load(this.requester.caller);
    if (pending.length === 0) return;
    this.requester.tell(
      `The project's policy asks for ${plural(pending.length, 'change')} not yet approved, and so not in force. ` +
        'The user can review that with `bulkhead policy approve`.',
    );
  }

  private async begin(sandbox: Sandbox, line: string): Promise<Command> {
    const { execId, cwd } = this;
    const { origin, terminal } = this.request;
    const reader = readerOf(origin, terminal !== undefined);
    const begun = sandbox.commands.begin(this.requester, { execId, cwd, line, origin, reader });
    this.command = await this.unlessFrozen(sandbox, begun);
    this.command.output = this.output;
    this.commandId = this.command.id;
    return this.command;
  }

  private async finish(sandbox: Sandbox, outcome: Outcome): Promise<void> {
    const { command } = this;
    this.command = undefined;
    clearTimeout(this.timer);
    if (command) await this.unlessFrozen(sandbox, sandbox.commands.finish(command, outcome));
  }

  /** Copying files does not count against the time limit, but a guest that hangs meanwhile must not escape it. */
  private unlessFrozen<T>(sandbox: Sandbox, barrier: Promise<T>): Promise<T> {
    const { timeoutMs } = this.host.workspace.policy().limits;
    if (!timeoutMs) return barrier;
    const check = async (): Promise<void> => {
      const { guest } = sandbox.started;
      if ((await guest.answersWithin(bound('kill'))) || !guest.alive) return;
      if (!this.timedOut) this.reachLimit(timeoutMs, sandbox.commands.find(this.execId));
      guest.giveUp(bound('kill'));
    };
    const timer = setTimeout(() => void check(), Math.min(timeoutMs, MAX_TIMER_MS));
    return barrier.finally(() => clearTimeout(timer));
  }

  private async execute({ sandbox, ending }: Lease, command: Command): Promise<Exit> {
    if (this.cancelledBy) return this.cancelledResult();
    const { request, invocation, channel } = this;
    const env = {
      ...(request.terminal && { TERM: 'xterm-256color' }),
      ...sandbox.environment(command),
      ...invocation.env,
      ...request.env,
      PWD: this.cwd,
    } as Record<string, string>;
    ending.throwIfAborted();
    channel.send(Control.started);
    const execution = new Execution(
      sandbox.started.guest,
      {
        id: this.execId,
        choices: invocation.choices,
        env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
        cwd: this.cwd,
        umask: request.umask ?? OWN_UMASK,
        terminal: request.terminal,
        oneOutput: request.oneOutput,
        shell: 'shell' in request.what,
        files: guestFiles({ ...request.files, ...invocation.files }).files,
        collect: request.collect,
        watchReads: sandbox.part(NetworkPart)?.maskedFilesToWatch(command),
      },
      {
        output: (which, chunk) => {
          this.output.add(chunk);
          if (!this.discardsOutput && !channel.send(Control[which], chunk)) execution.pauseOutput();
        },
        inputTaken: (bytes) => channel.send(Control.stdinTaken, String(bytes)),
        mark: (mark) => (this.marking = this.obeyMark(sandbox, mark)),
      },
    );
    this.execution = execution;
    this.startClock(command);
    ending.addEventListener('abort', () => this.kill());

    const exit = await execution.exited;
    this.execution = undefined;
    if (this.command) this.command.settled = exit.settled;
    ending.throwIfAborted();
    if (exit.failure && exit.status === NOT_RUN_STATUS) {
      throw new BulkheadError(
        `The command could not start: ${exit.failure}.`,
        'Check its folder and the limits, or run `bulkhead stop` and try again.',
      );
    }
    if (exit.failure) this.requester.tell(exit.failure);
    await this.noteEnd(sandbox, exit);
    return exit;
  }

  /** Hands the parts what the guest saw of the command, and has them explain a failure. */
  private async noteEnd(sandbox: Sandbox, end: Exit | ShellMark): Promise<void> {
    const { command } = this;
    if (command) [command.strays, command.read] = [end.strays, end.read];
    if (command && !this.discardsOutput && (end.status !== 0 || hidesFailure(command.line, () => this.output.text()))) {
      await sandbox.commands.explain(command, {
        line: command.line,
        cwd: 'cwd' in end && isAbsolute(end.cwd) ? end.cwd : command.cwd,
        output: `${this.output.text()}\n${('failure' in end && end.failure) || ''}`,
        unserved: sandbox.part(WatchPart)?.seesConnections ? (end.unserved ?? []) : undefined,
      });
    }
    this.output.clear();
  }

  private async obeyMark(sandbox: Sandbox, mark: ShellMark): Promise<boolean> {
    if (!('shell' in this.request.what)) return true;
    const { phase, status, line } = mark;
    await this.noteEnd(sandbox, mark);
    try {
      await this.finish(sandbox, { status: this.timedOut ? TIMED_OUT_STATUS : status });
      this.timedOut = false;
      if (phase === 'end') return true;
      await this.host.keeper.assertStillFits(sandbox, this.requester.caller);
      const command = await this.begin(sandbox, line || this.invocation.line);
      // After a plain `sh`'s prompt, the clock would count the time that the user takes to type.
      if (phase === 'start') this.startClock(command);
      return true;
    } catch (error) {
      const { message, fix } = asBulkheadError(error);
      this.requester.tell(`${message}\n${fix}`);
      // Only bash can drop one line and go on.
      if (phase === 'prompt') this.kill();
      return false;
    }
  }

  private startClock(command: Command): void {
    const { timeoutMs } = this.host.workspace.policy().limits;
    if (!timeoutMs) return;
    const expired = (): void => {
      this.reachLimit(timeoutMs, command);
      this.execution?.signal('SIGTERM');
      this.timer = setTimeout(() => this.kill(), TERM_GRACE_MS);
    };
    this.timer = setTimeout(expired, Math.min(timeoutMs, MAX_TIMER_MS));
  }

  private reachLimit(timeoutMs: number, command?: Command): void {
    this.timedOut = true;
    const reason = `The command was ended at its time limit of ${plural(timeoutMs / 1000, 'second')} (\`limits.timeout\`).`;
    this.host.workspace.record(
      { kind: 'limit', verdict: 'blocked', code: 'time-limit', severity: 'notice', reason },
      command,
    );
  }

  private obey(input: RunInput): void {
    const { execution } = this;
    if ('signal' in input) {
      if (!execution) this.cancel(input.signal);
      else if (input.signal === 'SIGKILL') this.kill();
      else execution.signal(input.signal);
      if (this.commandId && ENDING_SIGNALS.includes(input.signal)) void this.leaveIfSilent(input.signal);
    } else if ('resize' in input) {
      this.request.terminal &&= input.resize;
      if (this.request.terminal) execution?.resize(this.request.terminal);
    } else if ('stdin' in input) execution?.write(input.stdin);
    else execution?.closeOutput(input.closeOutput);
  }

  /** The client then leaves, and that kills the command as ever. */
  private async leaveIfSilent(signal: NodeJS.Signals): Promise<void> {
    const ms = bound('urgent');
    if (!this.sandbox || (await this.sandbox.started.guest.answersWithin(ms))) return;
    this.requester.tell(
      `The sandbox has not answered for ${inSeconds(ms)}, so the command may not have ended yet. \`bulkhead stop\` ends it.`,
    );
    this.cancelledBy ??= signal;
    this.onCancel();
  }

  private cancel(signal: NodeJS.Signals): void {
    this.cancelledBy ??= signal;
    this.left.abort();
    // Once a command has begun, its closing barrier still comes before the answer.
    if (!this.commandId) this.onCancel();
  }

  private cancelledResult(): RunResult {
    return cancelledBy(this.cancelledBy ?? 'SIGKILL', this.commandId);
  }

  private kill(): void {
    const { execution } = this;
    if (!execution || this.discardsOutput) return;
    this.discardsOutput = true;
    execution.resumeOutput();
    execution.kill();
    const ms = bound('kill');
    const guest = this.sandbox?.started.guest;
    void Promise.all([settlesWithin(execution.exited, ms), guest?.answersWithin(ms)]).then(
      async ([obeyed, answers]) => {
        if (obeyed) return;
        // An orderly end would wait for its answers again.
        if (!answers) guest?.giveUp(ms);
        else await this.host.workspace.stopSandbox('it did not end a command when told to.');
      },
    );
  }
}

/** The keeper finds out why a guest was lost, and that is what the user needs to hear. */
async function causeOf(error: unknown, { sandbox, ending }: Lease): Promise<unknown> {
  await new Promise(setImmediate);
  if (!sandbox.alive && !ending.aborted) await once(ending, 'abort');
  return ending.aborted ? ending.reason : error;
}

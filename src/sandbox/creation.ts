import { messageOf } from '../base/errors';
import { shortHash } from '../base/paths';
import { currentUmask } from '../base/programs';
import { printable, shellQuote } from '../base/text';
import { Execution } from '../guest-link/exec';
import { guestFiles } from '../guest-link/messages';
import { CORE, PATHS } from '../guest-link/protocol';
import { devContainerToOffer } from '../policy/import/devcontainer/offer';
import { newId } from './commands';
import { Tail } from './hints/tail';
import type { Command, Part, Requester, Workspace } from './part';
import type { Sandbox } from './sandbox';

const SHOWN_LINES = 20;
const PROGRESS_MS = 250;

/** Runs the lines of `system.onCreate` before a sandbox's first command, and offers a project's dev container. */
export class CreationPart implements Part {
  private attempt?: { lines: string; done: Promise<void> };
  private readonly waiting = new Set<Requester>();
  private running?: Execution;
  private failure?: string;
  private hasLooked = false;

  constructor(private readonly workspace: Workspace) {}

  /** Each list of lines is tried once in a sandbox. A line is ended when all who waited for it have left. */
  async ensure(sandbox: Sandbox, requester: Requester, left: AbortSignal): Promise<void> {
    this.offer(requester);
    const { onCreate } = this.workspace.policy().system;
    const lines = JSON.stringify(onCreate);
    if (onCreate.length === 0) return void (this.failure = undefined);
    this.waiting.add(requester);
    left.addEventListener('abort', () => this.waiting.delete(requester) && !this.waiting.size && this.running?.kill());
    if (this.attempt?.lines !== lines) {
      const before = this.attempt?.done.catch(() => {}) ?? Promise.resolve();
      const attempt = { lines, done: before.then(() => this.runAll(sandbox, requester, onCreate)) };
      attempt.done.catch(() => this.attempt === attempt && (this.attempt = undefined));
      this.attempt = attempt;
    }
    await this.attempt.done.finally(() => this.waiting.delete(requester));
  }

  notes(): string[] {
    return this.failure ? [this.failure] : [];
  }

  private offer(requester: Requester): void {
    if (this.hasLooked || requester.caller.untrusted) return;
    this.hasLooked = true;
    try {
      const file = devContainerToOffer(this.workspace.paths, this.workspace.policy(), 'terminal');
      if (!file) return;
      requester.tell(
        'This project has a dev container. The user can take its tools, variables and ports as a policy to approve, ' +
          `with \`bulkhead policy import --write ${printable(shellQuote(file))}\`.`,
      );
    } catch (error) {
      this.workspace.log(`Could not offer the dev container: ${messageOf(error)}`);
    }
  }

  private async runAll(sandbox: Sandbox, requester: Requester, lines: string[]): Promise<void> {
    const { guest, home, launched } = sandbox.started;
    const { setup } = this.workspace.policy().system;
    this.failure = undefined;
    for (const [index, line] of lines.entries()) {
      // The mark is in the sandbox's home, so that it is lost exactly when the lines' results are.
      const name = shortHash(
        JSON.stringify([this.workspace.paths.root, launched.image, setup, lines.slice(0, index + 1)]),
      );
      const mark = `${home}/.local/bulkhead/created/${name}`;
      if ((await guest.call(PATHS.nearest, { paths: [mark] }))[0] === mark) continue;
      const title = `Line ${index + 1} of ${lines.length} of \`system.onCreate\``;
      const output = new Tail();
      this.tell(`${title}: ${printable(line, 200)}`);
      const status = await this.run(sandbox, requester, line, output);
      if (status !== 0) {
        this.failure =
          `${title} ended with status ${status}, so the project may not be ready. ` +
          'It is tried again, with those after it, after `bulkhead stop`.';
        return this.tell([...output.lastLines(SHOWN_LINES).map((each) => `  ${each}`), this.failure].join('\n'));
      }
      await guest.call(CORE.put, guestFiles({ [mark]: '' }));
    }
  }

  /** As any other command: in the journal, behind the file gate, and with undo. */
  private async run(sandbox: Sandbox, { caller }: Requester, line: string, output: Tail): Promise<number> {
    const cwd = this.workspace.paths.root;
    const progress = (text: string): void => this.waiting.forEach((each) => each.progress(text));
    const requester = { caller, progress, tell: (text: string) => this.tell(text) };
    const command = await sandbox.commands.begin(requester, { execId: newId(), cwd, line, origin: 'policy' });
    const outcome = await this.execute(sandbox, command, output).then(
      (status) => ({ status }),
      (error: unknown) => ({ error }),
    );
    await sandbox.commands.finish(command, outcome);
    if ('error' in outcome) throw outcome.error;
    return outcome.status;
  }

  private async execute(sandbox: Sandbox, command: Command, output: Tail): Promise<number> {
    const { execId: id, cwd, line } = command;
    const env = { ...sandbox.environment(command), PWD: cwd, workspaceFolder: cwd };
    command.output = output;
    let reportedAt = 0;
    const execution = new Execution(
      sandbox.started.guest,
      {
        id,
        cwd,
        choices: [['sh', '-c', line]],
        env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
        umask: currentUmask(),
        oneOutput: true,
        shell: false,
        files: [],
      },
      {
        output(_, chunk) {
          output.add(chunk);
          if (Date.now() - reportedAt < PROGRESS_MS) return;
          reportedAt = Date.now();
          for (const last of output.lastLines(1)) command.progress(printable(last, 200));
        },
        inputTaken() {},
        mark: async () => true,
      },
    );
    this.running = execution;
    execution.write(Buffer.alloc(0));
    if (this.waiting.size === 0) execution.kill();
    const { timeoutMs } = this.workspace.policy().limits;
    const timer = timeoutMs && setTimeout(() => execution.kill(), Math.min(timeoutMs, 2 ** 31 - 1));
    const exit = await execution.exited.finally(() => {
      clearTimeout(timer);
      this.running = undefined;
    });
    command.settled = exit.settled;
    return exit.status;
  }

  private tell(text: string): void {
    for (const requester of this.waiting) requester.tell(text);
  }
}

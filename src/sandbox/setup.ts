import { Readable } from 'node:stream';
import { BulkheadError, NOT_RUN_STATUS } from '../base/errors';
import { isWithin } from '../base/paths';
import { printable } from '../base/text';
import type { GuestClient } from '../guest-link/client';
import { Execution } from '../guest-link/exec';
import { CORE, GUEST_PATH, SUBCOMMAND, SYSTEM } from '../guest-link/protocol';
import type { Policy } from '../policy/types';
import { setupLines } from '../tiers/system';
import { newId, type Commands } from './commands';
import { Tail } from './hints/tail';
import type { Command, Requester, StartedGuest } from './part';

const SHOWN_LINES = 40;
const PROGRESS_EVERY_MS = 1000;

interface Sandbox {
  policy: Policy;
  started: StartedGuest;
  commands: Commands;
  environment(command: Command): Record<string, string>;
}

/** The policy of the sandbox that a setup runs in. It has root, and so nothing of the user's computer mounted. */
export function policyForSetup(policy: Policy): Policy {
  const { files, system } = policy;
  const hide = [...files.hide, ...files.share.map((folder) => `/${folder}/`)];
  return {
    ...policy,
    system: { ...system, admin: true, docker: false, setup: setupLines(policy) },
    files: { ...files, mode: 'gated', hide, share: [], read: [], write: [], packages: 'private' },
    ports: { ...policy.ports, publish: [] },
  };
}

/** Runs the lines in a sandbox that was started for them, and has its tier keep the system that they leave. */
export async function runSetup(sandbox: Sandbox, requester: Requester, root: string): Promise<void> {
  const lines = sandbox.policy.system.setup;
  requester.tell('Running `system.setup`. Its result is kept for later starts.');
  for (const [index, line] of lines.entries()) {
    const title = `Setup ${index + 1} of ${lines.length}: ${printable(line, 80)}`;
    requester.progress(title);
    const command = await sandbox.commands.begin(requester, { execId: newId(), line, cwd: root, origin: 'setup' });
    const output = (command.output = new Tail());
    const status = await runLine(sandbox, command, title).catch(async (error: unknown) => {
      await sandbox.commands.finish(command, { error }).catch(() => {});
      throw error;
    });
    await sandbox.commands.finish(command, { status });
    if (status !== 0) throw lineFailed(index, line, status, output);
  }
  requester.progress('Keeping the result of the setup');
  const { guest, launched } = sandbox.started;
  await guest.call(SYSTEM.settle, {});
  await launched.keepSetup?.(() => Readable.from(wholeArchive(guest), { objectMode: false }));
}

/** A stream that was cut off ends too, and an engine would keep half a system. */
async function* wholeArchive(guest: GuestClient): AsyncGenerator<Buffer> {
  const stream = guest.open(SYSTEM.archive, {}).end();
  yield* stream as AsyncIterable<Buffer>;
  if (stream.rstCode) throw new Error('the sandbox could not read all of its system files');
  await guest.call(CORE.countProcesses, {});
}

async function runLine(sandbox: Sandbox, command: Command, title: string): Promise<number> {
  const { guest, launched, home } = sandbox.started;
  const env: Record<string, string> = { DEBIAN_FRONTEND: 'noninteractive', ...sandbox.environment(command) };
  // An image's own places for installs, such as its GOPATH, can be written now.
  for (const [name, value] of Object.entries(launched.imageEnv)) {
    if (name !== 'PATH' && name !== 'HOME' && isWithin(home, env[name] ?? home)) env[name] = value;
  }
  let shownAt = Date.now();
  const execution = new Execution(
    guest,
    {
      id: command.execId,
      choices: [[GUEST_PATH, SUBCOMMAND.sudo, 'HOME=/root', '/bin/sh', '-c', command.line]],
      env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
      cwd: command.cwd,
      umask: 0o022,
      oneOutput: true,
      shell: false,
      files: [],
    },
    {
      output(_, chunk) {
        command.output?.add(chunk);
        if (Date.now() - shownAt < PROGRESS_EVERY_MS) return;
        shownAt = Date.now();
        command.progress(`${title} (${printable(command.output?.lastLines(1)[0] ?? '', 60)})`);
      },
      inputTaken() {},
      mark: () => Promise.resolve(false),
    },
  );
  // A line that asks a question must fail, and not wait for ever.
  execution.write(Buffer.alloc(0));
  const { status, failure } = await execution.exited;
  if (failure) command.output?.add(Buffer.from(failure));
  return failure ? NOT_RUN_STATUS : status;
}

function lineFailed(index: number, line: string, status: number, output: Tail): BulkheadError {
  const shown = output.lastLines(SHOWN_LINES).map((each) => `\n  ${printable(each, 300)}`);
  return new BulkheadError(
    `Line ${index + 1} of \`system.setup\` ended with status ${status}: ${printable(line, 200)}${shown.join('')}`,
    'The sandbox did not start, and nothing of the setup was kept. Mend the line, and run the command again.',
    'setup-failed',
  );
}

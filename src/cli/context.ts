import { resolve } from 'node:path';
import { asBulkheadError, BulkheadError, NOT_RUN_STATUS } from '../base/errors';
import {
  currentFolder,
  findWorkspace,
  isWithin,
  realFolder,
  realPath,
  workspacePaths,
  type WorkspacePaths,
} from '../base/paths';
import { addressedTo, type Reader } from '../base/reader';
import { ownWords, printable } from '../base/text';
import { TIER_NAMES, type PolicyChoice, type TierName } from '../policy/types';
import { SupervisorClient, type Feedback } from '../control/client';
import { output } from './outputs';

/** The flags that every command takes. */
export interface GlobalFlags {
  workspace?: string;
  tier?: string;
  policy?: string;
}

export interface CliContext {
  paths: WorkspacePaths;
  choice: PolicyChoice;
  client: SupervisorClient;
  /** Where a command starts: here, or at the root of a `--workspace` that lies elsewhere. */
  cwd: string;
}

let reader: Reader = 'agent';
let progressShown = false;
let lastProgressAt = 0;

/** Says whom Bulkhead's words address from now on. */
export function setReader(who: Reader): void {
  reader = who;
}

export function clearProgress(): void {
  if (progressShown) output('stderr').write('\r\x1b[K');
  progressShown = false;
}

/** Bulkhead's own words go to stderr. */
export const feedback: Required<Feedback> = {
  tell(text) {
    clearProgress();
    const words = ownWords(addressedTo(reader, text));
    // A terminal in raw mode does not return the carriage by itself.
    output('stderr').write(process.stderr.isTTY ? words.replaceAll('\n', '\r\n') : words);
  },
  progress(text) {
    if (process.stderr.isTTY) {
      output('stderr').write(`\r\x1b[K${printable(`bulkhead: ${text}`, (process.stderr.columns || 80) - 1)}`);
      progressShown = true;
    } else if (Date.now() - lastProgressAt > 5000) {
      lastProgressAt = Date.now();
      output('stderr').write(ownWords(text));
    }
  },
};

/** `goneRoot` is the workspace, where its folder no longer exists. */
export function cliContext(flags: GlobalFlags, goneRoot?: string): CliContext {
  const folder = flags.workspace ?? process.env.BULKHEAD_WORKSPACE;
  const paths = workspacePaths(goneRoot ?? (folder ? realFolder(folder) : findWorkspace(currentFolder())));
  const choice: PolicyChoice = {
    tier: flags.tier === undefined ? undefined : tierNamed(flags.tier),
    policyFile: flags.policy === undefined ? undefined : resolve(flags.policy),
    untrusted: process.env.BULKHEAD_UNTRUSTED === '1' || undefined,
  };
  const isElsewhere = goneRoot ?? (flags.workspace && !isWithin(paths.root, realPath('.') ?? '/'));
  const cwd = isElsewhere ? paths.root : currentFolder();
  return { paths, choice, cwd, client: new SupervisorClient(paths, () => ({ ...choice, env: process.env }), feedback) };
}

function tierNamed(name: string): TierName {
  const tier = TIER_NAMES.find((known) => known === name);
  if (!tier) throw new BulkheadError(`There is no tier named "${name}".`, `Use one of: ${TIER_NAMES.join(', ')}.`);
  return tier;
}

/** Prints the cause and the next step, and returns the status to exit with. */
export function reportFailure(error: unknown): number {
  const { message, fix } = asBulkheadError(error);
  feedback.tell(`${message}\n${fix}`);
  return NOT_RUN_STATUS;
}

import { Command, CommanderError } from 'commander';
import { BUILD } from '../../base/build';
import { NOT_RUN_STATUS } from '../../base/errors';
import { clearProgress, reportFailure } from '../context';
import { lostOutput } from '../outputs';
import { addAgentCommands } from './agents';
import { addCompletionCommand } from './completion';
import { addDoctorCommand } from './doctor';
import { addEventCommands } from './events';
import { addFileCommands } from './files';
import { addHostCommands } from './host';
import { addNetworkCommands } from './network';
import { addPackagesCommand } from './packages';
import { addPolicyCommands } from './policy';
import { addPortCommands } from './ports';
import { addSandboxCommands } from './sandbox';
import { addUpkeepCommands } from './upkeep';
import { addVerifyCommands } from './verify';

export function createProgram(): Command {
  const program = new Command('bulkhead')
    .description('Runs commands in a sandbox that has no network, no secrets and only a copy of the project.')
    .version(BUILD.version)
    .enablePositionalOptions()
    .showHelpAfterError('Add --help for the usage.')
    .exitOverride();
  for (const add of [
    addSandboxCommands,
    addUpkeepCommands,
    addFileCommands,
    addPackagesCommand,
    addEventCommands,
    addPolicyCommands,
    addNetworkCommands,
    addPortCommands,
    addAgentCommands,
    addHostCommands,
    addDoctorCommand,
    addVerifyCommands,
    addCompletionCommand,
  ]) {
    add(program);
  }
  return program;
}

export async function runCommandLine(args: string[]): Promise<void> {
  process.stdout.once('error', (error: Error) => {
    const lost = lostOutput(process.stdout, error);
    process.exit(lost ? reportFailure(lost) : process.exitCode);
  });
  try {
    await createProgram().parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : NOT_RUN_STATUS;
    else process.exitCode = reportFailure(error);
  }
  clearProgress();
}

import { Option, type Command } from 'commander';
import { BUILD } from '../../base/build';
import { messageOf } from '../../base/errors';
import { plural, printable } from '../../base/text';
import { loadPolicy } from '../../policy/layers/load';
import { foldersOf, openingsOf } from '../../policy/openings';
import { ORGANISATION_FILE, readOrganisation } from '../../policy/organisation/file';
import type { Status } from '../../control/api/core';
import type { PackagesRule } from '../../control/api/files';
import { supervisorProcess } from '../../control/client/silence';
import { isNewer } from '../../control/versions';
import { runAttached } from '../attach';
import { exitWhenFlushed } from '../outputs';
import { feedback, type CliContext, type GlobalFlags } from '../context';
import { PACKAGES_RULES } from '../packages';
import { contextOf, workspaceCommand } from '../program';
import { runProgram } from '../run';
import { stopAll } from './upkeep';

export function addSandboxCommands(program: Command): void {
  workspaceCommand(program, 'run <program> [arguments...]', 'run a program in the sandbox')
    .passThroughOptions()
    .addHelpText(
      'after',
      "\nThe status is the program's own, 124 at the time limit, or 125 when Bulkhead could not run it.",
    )
    .action(async (name: string, args: string[], flags: GlobalFlags) =>
      exitWhenFlushed(await runProgram(flags, [name, ...args])),
    );

  workspaceCommand(program, 'shell', 'open an interactive shell in the sandbox').action(async (_, command: Command) => {
    const { client, cwd } = contextOf(command);
    exitWhenFlushed((await runAttached(client, { what: { shell: {} }, cwd, origin: 'cli' })).status);
  });

  workspaceCommand(program, 'status', 'show the sandbox, its commands and what it does not enforce')
    .option('--json', 'print JSON')
    .action(async ({ json }: { json?: boolean }, command: Command) => {
      const context = contextOf(command);
      const status = await currentStatus(context);
      console.log(json ? JSON.stringify(status, undefined, 2) : describe(status));
    });

  workspaceCommand(program, 'stop', 'end the sandbox and its commands; its copy and caches stay')
    .addOption(new Option('--all', 'every sandbox of yours, in any project').conflicts('workspace'))
    .action(async ({ all }: { all?: boolean }, command: Command) => {
      if (all) return stopAll();
      const { client, paths } = contextOf(command);
      if ((await client.isRunning()) || supervisorProcess(paths)) await client.call('stop', { exit: true });
      else feedback.tell('Nothing is running.');
    });
}

type ShownStatus = Omit<Status, 'supervisor'> & {
  supervisor?: Status['supervisor'];
  tier?: string;
  packages?: PackagesRule;
  organisation?: string;
  /** While there is no sandbox to have them. */
  notes?: string[];
};

/** Asking starts nothing. */
async function currentStatus({ client, paths, choice }: CliContext): Promise<ShownStatus> {
  const running = (await client.isRunning()) ? await client.call('status') : undefined;
  if (running?.sandbox)
    return {
      ...running,
      tier: running.sandbox.tier,
      packages: packagesUnder(running.sandbox),
      organisation: describeOrganisation(),
    };
  const { policy, pending } = loadPolicy(paths, choice);
  const notes = [...foldersOf(policy.files), ...openingsOf(policy)];
  return {
    workspace: paths.root,
    state: 'stopped',
    commands: [],
    pending,
    ...running,
    tier: policy.tier,
    packages: packagesUnder(policy.files),
    organisation: describeOrganisation(),
    ...(notes.length > 0 && { notes }),
  };
}

function describeOrganisation(): string | undefined {
  try {
    const locked = readOrganisation()?.locked;
    return locked && `${ORGANISATION_FILE}${locked.length > 0 ? `, which locks ${locked.join(', ')}` : ''}`;
  } catch (error) {
    return messageOf(error);
  }
}

/** In direct mode there is nothing to come back. */
function packagesUnder({ mode, packages }: { mode: string; packages?: PackagesRule }): PackagesRule | undefined {
  return mode === 'direct' ? undefined : packages;
}

function describe(status: ShownStatus): string {
  const { workspace, state, tier, packages, sandbox, commands, pending, supervisor, notes = [] } = status;
  const rows: Array<[string, string | undefined]> = [
    ['Workspace', workspace],
    ['Sandbox', state],
    ['Tier', tier ?? 'none chosen; the first that works will be used'],
    ['Image', sandbox?.image === 'host' ? "none: your computer's own tools" : sandbox?.image],
    ['Kernel', sandbox?.kernel],
    ['AppArmor', sandbox?.appArmor],
    ['Files', sandbox?.mode],
    ['Packages', packages && PACKAGES_RULES[packages]],
    ['Ceiling', status.organisation && `set by your organisation: ${status.organisation}`],
    ['Supervisor', supervisor && `process ${supervisor.pid}, version ${supervisor.build.version}`],
    [
      'Update',
      supervisor && isNewer(BUILD.version, supervisor.build.version)
        ? `version ${BUILD.version} takes over after \`bulkhead stop\`, which ends all that runs in the sandbox`
        : undefined,
    ],
    ...commands.map(({ line, origin }): [string, string] => ['Running', `${line} (${origin})`]),
    ...(sandbox?.notes ?? notes).map((note): [string, string] => ['Note', note]),
    [
      'Policy',
      pending.length > 0 ? `${plural(pending.length, 'change')} waiting for \`bulkhead policy approve\`` : undefined,
    ],
  ];
  return rows.flatMap(([label, value]) => (value ? [label.padEnd(12) + printable(value, 400)] : [])).join('\n');
}

import type { Command } from 'commander';
import type { Coverage } from '../../agents/coverage';
import { AGENT_NAMES, agentNamed } from '../../agents/names';
import { bulkheadHome, isWithin, realFolder } from '../../base/paths';
import { printable } from '../../base/text';
import { cliContext, feedback, type GlobalFlags } from '../context';
import { contextOf, workspaceCommand } from '../program';

const NAMES = AGENT_NAMES.join(', ');

export function addAgentCommands(program: Command): void {
  program
    .command('connect <agent>')
    .description(`protect an agent: make it run its commands in the sandbox (${NAMES})`)
    .option('--dry-run', 'show the changes to its settings, and make none')
    .action(connect);

  program
    .command('disconnect <agent>')
    .description('stop protecting an agent, and restore its settings')
    .action(disconnect);

  workspaceCommand(program, 'coverage', 'show which agents run their commands in the sandbox, and which do not')
    .option('--json', 'print JSON')
    .action(showCoverage);

  workspaceCommand(program, 'mcp', 'serve the sandbox to an agent over MCP, on stdin and stdout').action(
    async (flags: GlobalFlags) => {
      const { serveMcp } = await import('../../agents/mcp');
      const { workspaceStartedIn } = await import('../../agents/workspace');
      const here = realFolder(process.cwd());
      const workspace = flags.workspace ?? workspaceStartedIn(here, process.env);
      const { client, choice, paths } = cliContext({ ...flags, workspace });
      await serveMcp(
        { client, choice, cwd: isWithin(paths.root, here) ? here : paths.root },
        { follows: !flags.workspace },
      );
    },
  );
}

async function connect(name: string, { dryRun }: { dryRun?: boolean }): Promise<void> {
  const agent = agentNamed(name);
  const { AGENTS } = await import('../../agents/catalog');
  const { connectAgent, connectionPlan } = await import('../../agents/connect');
  const { agentCoverage } = await import('../../agents/coverage');
  const { describePlan } = await import('../../agents/settings/store');
  const { title, afterwards } = AGENTS[agent];
  const plan = connectionPlan(agent, process.env);
  const changes = describePlan(plan).map((line) => `  ${line}`);
  if (dryRun) return feedback.tell([`Connecting ${title} would change ${plan.file}:`, ...changes].join('\n'));

  const changed = connectAgent(agent, process.env);
  const coverage = agentCoverage(cliContext({}).paths, process.env).find(({ route }) => route === agent);
  feedback.tell(
    [
      ...(changed ? [`Connected ${title}. In ${plan.file}:`, ...changes] : [`${title} is connected already.`]),
      ...afterwards,
      ...(coverage?.state === 'uncovered' ? [`Not protected yet: ${coverage.reason}`] : []),
      ...(coverage?.notes ?? []),
    ].join('\n'),
  );
}

async function disconnect(name: string): Promise<void> {
  const agent = agentNamed(name);
  const { connectionPlan, disconnectAgent } = await import('../../agents/connect');
  const { allRecords } = await import('../../agents/settings/store');
  const { file } = connectionPlan(agent, process.env);
  feedback.tell(
    disconnectAgent(agent, process.env)
      ? `Restored ${file}. Once it restarts, the agent runs its commands outside the sandbox.`
      : `${file} has nothing of Bulkhead's in it.`,
  );
  for (const other of allRecords(bulkheadHome(), () => {}).filter(({ purpose }) => purpose === agent)) {
    feedback.tell(`It is still connected in ${other.file}. Disconnect it with the variable that names that folder.`);
  }
}

async function showCoverage({ json }: { json?: boolean }, command: Command): Promise<void> {
  const { agentCoverage, BEYOND_ANY_SHELL, STATE_WORDS } = await import('../../agents/coverage');
  const agents = agentCoverage(contextOf(command).paths, process.env);
  if (json) return console.log(JSON.stringify({ agents, beyondAnyShell: BEYOND_ANY_SHELL }));

  const describe = ({ title, state, lastSeen, reason, warning, notes, gaps }: Coverage): string[] => [
    `${title}: ${STATE_WORDS[state]}${lastSeen ? `, last command ${lastSeen}` : ''}`,
    ...[reason, ...(warning ? [`Warning: ${warning}`] : []), ...notes].map((line) => `  ${line}`),
    ...(state === 'uncovered' ? [] : [`  Stays outside: ${gaps.join('; ')}.`]),
  ];
  const lines = [
    ...(agents.length > 0 ? agents.flatMap(describe) : ['No agent was found.']),
    "The editor's own agent, its tasks and Cline are in VS Code's Coverage view.",
    'What always stays outside the sandbox:',
    ...BEYOND_ANY_SHELL.map((line) => `  ${line}`),
  ];
  console.log(lines.map((line) => printable(line)).join('\n'));
}

import { existsSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { messageOf } from '../base/errors';
import type { Environment, WorkspacePaths } from '../base/paths';
import { AGENTS, WITHOUT_ROUTE } from './catalog';
import type { Agent, Findings } from './catalog/agent';
import { connectionPlan } from './connect';
import { configFolder } from './folders';
import { launchersIn } from './launchers';
import { AGENT_NAMES, type AgentName, type Route } from './names';
import { runtimeFault } from './runtime';
import { lastSeen } from './last-used';
import { isApplied, recordOf } from './settings/store';

export interface Coverage {
  /** Absent for an agent that Bulkhead cannot connect. */
  route?: Route;
  title: string;
  /** `routed`: the settings are in force, and a command has come by them. `configured`: none has yet. */
  state: 'routed' | 'configured' | 'uncovered';
  /** Whether the user asked for this route, so that `uncovered` is a fault. */
  connected: boolean;
  reason: string;
  lastSeen?: string;
  warning?: string;
  notes: string[];
  /** What this route does not catch. */
  gaps: string[];
}

export const STATE_WORDS: Record<Coverage['state'], string> = {
  routed: 'protected',
  configured: 'set up, not used',
  uncovered: 'not protected',
};

export const BEYOND_ANY_SHELL = [
  "Agents' own file and web tools, unless a hook guards them",
  'Processes that other extensions start',
  'Debug adapters and language servers',
  'MCP servers that an agent starts by itself',
];

export interface RouteFacts extends Findings, Pick<Coverage, 'title' | 'connected' | 'gaps'> {
  route: Route;
  /** When the route's settings last changed. */
  since?: string;
}

/** The one place where facts about a route become a verdict. */
export function judgeRoute(facts: RouteFacts, paths: WorkspacePaths): Coverage {
  const { route, title, connected, gaps, notes = [], skipsApprovals } = facts;
  const fault = connected
    ? (facts.obstacle ?? runtimeFault(paths.home))
    : 'Its commands run outside the sandbox, with your files, keys and network.';
  const seen = fault ? undefined : lastSeen(paths, route, facts.since);
  const state = fault ? 'uncovered' : seen ? 'routed' : 'configured';
  return {
    route,
    title,
    state,
    connected,
    reason:
      fault ??
      (seen
        ? 'Its commands run in the sandbox.'
        : 'Have it run a command in this project, to confirm that the settings work.'),
    lastSeen: seen,
    warning:
      skipsApprovals && state !== 'routed'
        ? `${title} skips approvals (${skipsApprovals}) and is not known to use the sandbox. That option protects nothing.`
        : undefined,
    notes: connected ? notes : [],
    gaps,
  };
}

/** What only the editor knows. */
export interface EditorFacts {
  /** The ids of its extensions, in lower case. */
  extensions: string[];
  /** Flags and editor settings by which an agent skips approvals. */
  skipsApprovals: Partial<Record<AgentName, string>>;
}

/** Every agent that is installed or connected. */
export function agentCoverage(
  paths: WorkspacePaths,
  env: Environment,
  editor: EditorFacts = { extensions: [], skipsApprovals: {} },
): Coverage[] {
  const folders = (env.PATH ?? '').split(delimiter).filter(Boolean);
  const isInstalled = ({ programs, extensions }: Pick<Agent, 'programs' | 'extensions'>): boolean =>
    extensions.some((id) => editor.extensions.includes(id)) ||
    programs.some((program) => folders.some((folder) => existsSync(join(folder, program))));

  const known = AGENT_NAMES.flatMap((agent) => {
    const facts = factsOf(agent, paths, env);
    const skipsApprovals = editor.skipsApprovals[agent] ?? facts.skipsApprovals;
    const isFound =
      facts.connected || skipsApprovals || existsSync(configFolder(agent, env)) || isInstalled(AGENTS[agent]);
    return isFound ? [judgeRoute({ ...facts, skipsApprovals }, paths)] : [];
  });
  const others = WITHOUT_ROUTE.filter(isInstalled).map(({ title, programs: [program] }): Coverage => {
    const advice = program
      ? `Start it with \`bulkhead run ${program}\`.`
      : "Give it Bulkhead's MCP server, and turn its own shell off.";
    return {
      title,
      state: 'uncovered',
      connected: false,
      reason: `Bulkhead cannot set it up for you. ${advice}`,
      notes: [],
      gaps: [],
    };
  });
  return [...known, ...others];
}

function factsOf(agent: AgentName, paths: WorkspacePaths, env: Environment): RouteFacts {
  const { title, gaps, inspect } = AGENTS[agent];
  const plan = connectionPlan(agent, env);
  const record = recordOf(paths.home, plan);
  const facts = { route: agent, title, gaps, connected: record !== undefined, since: record?.time };
  try {
    const findings = inspect({
      env,
      folder: configFolder(agent, env),
      root: paths.root,
      launchers: launchersIn(paths.home),
    });
    if (isApplied({ ...plan, changes: plan.changes.filter(({ optional }) => !optional) })) {
      // An agent may reject an edited file, or stop trusting its hooks, so only a later command is evidence.
      const edited = statSync(plan.file).mtime.toISOString();
      return { ...facts, ...findings, connected: true, since: [edited, facts.since ?? ''].sort().at(-1) };
    }
    return {
      ...facts,
      ...findings,
      obstacle: `Bulkhead's entries in ${plan.file} were changed or removed. Connect it again.`,
    };
  } catch (error) {
    return { ...facts, obstacle: messageOf(error) };
  }
}

import type { Environment } from '../../base/paths';
import { PROTOCOLS } from '../hooks/protocols';
import type { Launchers } from '../launchers';
import type { AgentName } from '../names';
import type { Change } from '../settings/changes';
import type { SettingsPlan } from '../settings/store';

export interface Surroundings {
  env: Environment;
  /** The agent's own configuration folder. */
  folder: string;
  /** The workspace, whose settings may override the user's. */
  root: string;
  launchers: Launchers;
}

/** What an agent's other settings say. */
export interface Findings {
  /** Why commands would not be routed, even with Bulkhead's changes in place. */
  obstacle?: string;
  /** The setting that lets the agent act without asking. */
  skipsApprovals?: string;
  notes?: string[];
}

export interface Agent {
  title: string;
  /** Its programs and VS Code extensions, to tell whether it is installed. */
  programs: string[];
  extensions: string[];
  /** Names of its program that other tools have too, and so no sign that it is installed. */
  sharedNames?: string[];
  /** Its flags that skip approvals. */
  bypassFlags: RegExp;
  /** In its configuration folder. */
  settingsFile: string;
  plainJson?: SettingsPlan['plainJson'];
  changes(launchers: Launchers): Change[];
  /** What the user has to do or know after connecting. */
  afterwards: string[];
  /** What this route does not catch. */
  gaps: string[];
  inspect(surroundings: Surroundings): Findings;
}

export function toolMatcher(agent: AgentName): string {
  const { shellTools, unrouted = [], fileTools } = PROTOCOLS[agent];
  return [...shellTools, ...unrouted, ...Object.keys(fileTools)].join('|');
}

/** Reads a nested value from settings of any shape. */
export function dig(value: unknown, ...keys: string[]): unknown {
  return keys.reduce((inner, key) => (inner as Record<string, unknown> | null | undefined)?.[key], value);
}

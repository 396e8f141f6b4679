import { AGENT_NAMES, type AgentName } from '../names';
import type { Agent } from './agent';
import { claudeCode } from './claude-code';
import { codex } from './codex';
import { cursor } from './cursor';
import { gemini } from './gemini';

export const AGENTS: Record<AgentName, Agent> = { 'claude-code': claudeCode, codex, gemini, cursor };

/** Agents that are named when found, so that nobody takes them for covered. */
export const WITHOUT_ROUTE: Pick<Agent, 'title' | 'programs' | 'extensions'>[] = [
  { title: 'Aider', programs: ['aider'], extensions: [] },
  { title: 'OpenCode', programs: ['opencode'], extensions: ['sst-dev.opencode'] },
  { title: 'Roo Code', programs: [], extensions: ['rooveterinaryinc.roo-cline'] },
  { title: 'Kilo Code', programs: [], extensions: ['kilocode.kilo-code'] },
  { title: 'Continue', programs: [], extensions: ['continue.continue'] },
  { title: 'Amazon Q', programs: [], extensions: ['amazonwebservices.amazon-q-vscode'] },
  { title: 'Gemini Code Assist', programs: [], extensions: ['google.geminicodeassist'] },
];

/** The agent that a shell line starts with approvals off, and the flag that does it. */
export function bypassIn(line: string): { agent: AgentName; flag: string } | undefined {
  const program = /^\s*(?:\w+=\S*\s+)*(?:\S*\/)?(\S+)/.exec(line)?.[1] ?? '';
  const agent = AGENT_NAMES.find((name) => [AGENTS[name].programs, AGENTS[name].sharedNames].flat().includes(program));
  const flag = agent && AGENTS[agent].bypassFlags.exec(line)?.[1];
  return agent && flag ? { agent, flag } : undefined;
}

import { BulkheadError } from '../base/errors';

/** The agents that `connect` knows. */
export const AGENT_NAMES = ['claude-code', 'codex', 'gemini', 'cursor'] as const;
export type AgentName = (typeof AGENT_NAMES)[number];

/** The editor's own routes. Each has a shim of its own, so that a command shows which route it came by. */
export const EDITOR_ROUTES = ['vscode', 'agent-host', 'tasks'] as const;
export type EditorRoute = (typeof EDITOR_ROUTES)[number];

/** `shell` is any other user of the shim. */
export const ROUTES = [...AGENT_NAMES, ...EDITOR_ROUTES, 'cline', 'shell'] as const;
export type Route = (typeof ROUTES)[number];

export function agentNamed(name: string): AgentName {
  const agent = AGENT_NAMES.find((known) => known === name);
  if (agent) return agent;
  throw new BulkheadError(
    `Bulkhead cannot connect "${name}" from here.`,
    `Use one of: ${AGENT_NAMES.join(', ')}. VS Code's agent and Cline are connected in the editor.`,
  );
}

export const CURSOR_SANDBOX =
  "Cursor's own sandbox, which is on by default, keeps commands from reaching Bulkhead's. " +
  'The user can turn it off with "type": "insecure_none" in ~/.cursor/sandbox.json. Commands then still run in Bulkhead.';

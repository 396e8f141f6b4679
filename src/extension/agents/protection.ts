import type { Coverage } from '../../agents/coverage';
import { EDITOR_ROUTES } from '../../agents/names';
import type { Protection } from '../services';

const names = (routes: Coverage[]): string => routes.map(({ title }) => title).join(', ');

/** What the status bar says. "Protected" takes an agent's own command, and no fault or warning on any route. */
export function protectionOf(coverage: Coverage[]): Protection {
  const [routed = [], configured = [], uncovered = []] = (['routed', 'configured', 'uncovered'] as const).map((state) =>
    coverage.filter((route) => route.state === state),
  );
  const warnings = coverage.flatMap(({ warning }) => warning ?? []);
  const details = [
    ...warnings,
    ...(configured.length > 0 ? [`Set up, but not used yet: ${names(configured)}.`] : []),
    ...(uncovered.length > 0 ? [`Not protected: ${names(uncovered)}.`] : []),
    "Agents' own file and web tools, other extensions, debuggers and most MCP servers stay outside the sandbox.",
  ];
  const rest = { details, actions: actionsFor(coverage) };

  const broken = uncovered.find(({ connected }) => connected);
  if (broken) return { state: 'broken', summary: `${broken.title}: ${broken.reason}`, ...rest };
  if (!coverage.some(({ connected }) => connected)) {
    return { state: 'off', summary: 'No agent is protected yet: their commands run outside the sandbox.', ...rest };
  }
  if (!routed.some(({ route }) => route !== 'tasks')) {
    const summary = 'Protection is set up. Ask your agent to run a command, and Bulkhead confirms that it works.';
    return { state: 'unverified', summary, ...rest };
  }
  const summary = `Commands have arrived in the sandbox from: ${names(routed)}.`;
  return { state: warnings.length > 0 ? 'unverified' : 'protected', summary, ...rest };
}

function actionsFor(coverage: Coverage[]): Protection['actions'] {
  const connected = coverage.filter((each) => each.connected).map(({ route }) => route);
  const hint = "VS Code's own agent, and tasks";
  const others = connected.some((route) => route && !EDITOR_ROUTES.some((own) => own === route));
  return [
    ...(connected.length > 0
      ? [{ title: 'Show What Is Protected', icon: 'hubot', command: 'bulkhead.coverage.focus' }]
      : []),
    connected.includes('vscode')
      ? { title: 'Stop Protecting Agent Terminals', icon: 'debug-disconnect', hint, command: 'bulkhead.unprotect' }
      : { title: 'Protect Agent Terminals', icon: 'shield', hint, command: 'bulkhead.protect' },
    {
      title: 'Protect Another Agent',
      icon: 'plug',
      hint: 'Claude Code, Codex, Gemini CLI, Cursor or Cline',
      command: 'bulkhead.connectAgent',
    },
    ...(others
      ? [{ title: 'Stop Protecting Another Agent', icon: 'debug-disconnect', command: 'bulkhead.disconnectAgent' }]
      : []),
  ];
}

import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BulkheadError } from '../../base/errors';
import { bulkheadHome, realPath, workspacePaths, type Environment } from '../../base/paths';
import { SupervisorClient } from '../../control/client';
import { configFolder } from '../folders';
import { launchersIn, portableQuote } from '../launchers';
import type { AgentName } from '../names';
import { workspaceStartedIn, worktreeAround } from '../workspace';
import { killAfter } from './deadline';
import { PROTOCOLS, type ToolCall } from './protocols';
import { carryTemporary } from './temporary';

/** A refusal does not wait long for the journal. */
const REPORT_WAIT_MS = 10_000;
/** The guard's work grows with the model's input, and a hook that the agent has to time out blocks nothing. */
const GUARD_DEADLINE_MS = 30_000;

/** What the hook prints for one tool call. If this throws, the call is blocked. */
export async function answerCall(agent: AgentName, call: ToolCall, env: Environment): Promise<object> {
  const protocol = PROTOCOLS[agent];
  if (protocol.unrouted?.includes(call.tool)) {
    return protocol.deny(`Bulkhead: the ${call.tool} tool runs outside the sandbox. Use ${protocol.shellTools[0]}.`);
  }
  const isShell = protocol.shellTools.includes(call.tool);
  const fileTool = Object.hasOwn(protocol.fileTools, call.tool) ? protocol.fileTools[call.tool] : undefined;
  // Other programs read Claude Code's hooks too, and call them for tools of their own.
  if (!isShell && !fileTool) return protocol.pass;

  const folder = protocol.startFolder(call, env);
  const start = typeof folder === 'string' && folder ? folder : process.cwd();
  const cwd = typeof call.message.cwd === 'string' && call.message.cwd ? call.message.cwd : start;
  const base = workspaceStartedIn(start, env);
  const root = env.BULKHEAD_WORKSPACE ? base : worktreeAround(base, realPath(cwd) ?? base);
  const paths = workspacePaths(root, bulkheadHome(env));
  const launchers = launchersIn(paths.home);
  const client = new SupervisorClient(paths, () => ({ env, untrusted: env.BULKHEAD_UNTRUSTED === '1' || undefined }));
  const sessionFolder = protocol.sessionFolder?.(call);

  if (fileTool) {
    const [, { objectionTo }] = await Promise.all([killAfter(GUARD_DEADLINE_MS), import('./file-guard')]);
    const use = fileTool(call.input, cwd);
    const objection = await objectionTo(use, {
      paths,
      env,
      cwd,
      scratch: protocol.scratch.map((name) => join(configFolder(agent, env), name)),
    });
    if (!objection) {
      const obstacle = await carryTemporary(use, { client, env, cwd, sessionFolder });
      return obstacle ? protocol.deny(`Bulkhead: ${obstacle}`) : protocol.pass;
    }
    const { path, reason, askable } = objection;
    if (askable && protocol.ask) return protocol.ask(`Bulkhead: ${reason}`);
    const report = client.call('events.report', { code: 'file-tool', command: `${agent}: ${call.tool}`, reason, path });
    await Promise.race([report.catch(() => {}), sleep(REPORT_WAIT_MS, undefined, { ref: false })]);
    return protocol.deny(`Bulkhead: ${reason}`);
  }

  if (sessionFolder && String(call.input.command).includes(sessionFolder))
    await carryTemporary({}, { client, env, cwd, sessionFolder });
  if (!protocol.rewrite) {
    if (env.CLAUDE_CODE_SHELL_PREFIX === launchers.claudePrefix) return protocol.pass;
    return protocol.deny(
      'Bulkhead blocked this command, which would have run outside the sandbox: CLAUDE_CODE_SHELL_PREFIX does not ' +
        "name Bulkhead. The user can remove that variable from the project's settings, and restart Claude Code.",
    );
  }
  const { command } = call.input;
  if (typeof command !== 'string' || command.includes('\0')) {
    throw new BulkheadError('This call holds no command that a shell could run.', 'Give the command as plain text.');
  }
  const words = [launchers.run, agent, '--workspace', paths.root, '--line', command];
  return protocol.rewrite(call, words.map(portableQuote).join(' '));
}

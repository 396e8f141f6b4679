// The program that agents take for a shell. It can start nothing on the host but the supervisor.
import { readFileSync } from 'node:fs';
import { isatty } from 'node:tty';
import { currentFolder, isWithin, realFolder } from '../base/paths';
import { asBulkheadError, BulkheadError } from '../base/errors';
import { readerOf } from '../base/reader';
import { runAttached } from './attach';
import { cliContext, feedback, reportFailure, setReader } from './context';
import { exitWhenFlushed } from './outputs';
import type { RunRequest } from '../control/api/core';
import { NO_SUPERVISOR } from '../control/client/connect';
import { CURSOR_SANDBOX } from '../agents/names';
import { markSeen } from '../agents/last-used';
import { parseInvocation, type Invocation, type Work } from '../agents/shell/invocation';
import { readPrefixedLine, reportFolder, type PrefixedLine } from '../agents/shell/prefixed-line';
import { callerVariables, SET_ASIDE_CA_CERTS } from '../agents/shell/variables';
import {
  windowFacts,
  windowRoot,
  workspaceAround,
  workspaceStartedIn,
  worktreeAround,
  type WindowFacts,
} from '../agents/workspace';

const { env } = process;
if (env[SET_ASIDE_CA_CERTS]) env.NODE_EXTRA_CA_CERTS = env[SET_ASIDE_CA_CERTS];

/** Where the agent was started. */
function baseOf({ route, workspace, work }: Invocation, cwd: string, window?: WindowFacts): string {
  const named = workspace ?? env.BULKHEAD_WORKSPACE;
  if (named) return realFolder(named);
  if (route === 'claude-code') {
    return env.CLAUDE_PROJECT_DIR ? workspaceStartedIn(env.CLAUDE_PROJECT_DIR, env) : workspaceAround(cwd, env);
  }
  if (window && (route === 'vscode' || route === 'tasks' || env.CLINE_ACTIVE)) return windowRoot(window, cwd);
  // A terminal starts where the user put it. A single line starts where the last one ended.
  return ('line' in work || 'prefixed' in work || 'argv' in work ? workspaceAround : workspaceStartedIn)(cwd, env);
}

/** Claude Code's hooks name their scripts from the first checkout, which a worktree's sandbox does not have. */
function staysAtBase(base: string, cwd: string, { what, report }: ReturnType<typeof planOf>): boolean {
  if (env.BULKHEAD_WORKSPACE) return true;
  return !report && 'line' in what && what.line.includes('CLAUDE_PROJECT_DIR') && isWithin(base, cwd);
}

function planOf(work: Work): Pick<RunRequest, 'what'> & Omit<PrefixedLine, 'line'> {
  if ('line' in work || 'argv' in work) return { what: work };
  if ('prefixed' in work) {
    const { line, ...rest } = readPrefixedLine(work.prefixed);
    return { what: { line }, ...rest };
  }
  if (work.initFile === undefined && !isatty(0)) return { what: { argv: ['bash'] } };
  return { what: { shell: { initScript: work.initFile && readFileSync(work.initFile, 'utf8') } } };
}

async function main(): Promise<number> {
  const invocation = parseInvocation(process.argv.slice(2));
  const route = invocation.route === 'shell' && env.CLINE_ACTIVE ? 'cline' : invocation.route;
  setReader(readerOf(route, isatty(2)));
  const cwd = realFolder(currentFolder());
  const window = windowFacts(env);
  Object.assign(env, window?.variables);
  const base = baseOf(invocation, cwd, window);
  const plan = planOf(invocation.work);
  const { what, label, report } = plan;
  const { client, paths } = cliContext({ workspace: staysAtBase(base, cwd, plan) ? base : worktreeAround(base, cwd) });

  markSeen(paths, route);
  const { status, collected } = await runAttached(client, {
    what,
    label,
    cwd,
    env: { ...callerVariables(env, route === 'tasks' ? window?.taskVariables : []), ...invocation.env },
    collect: report?.inside,
    origin: route,
  });
  if (report && collected && !reportFolder(report.outside, collected, [paths.root, base])) {
    feedback.tell(`The next command starts in ${cwd} again: only the project's own folders carry over.`);
  }
  return status;
}

function refuse(error: unknown): void {
  const { message, code } = asBulkheadError(error);
  const isWalledIn = env.CURSOR_SANDBOX && (code === NO_SUPERVISOR || !(error instanceof BulkheadError));
  const advice = `${CURSOR_SANDBOX} Until then, ask to run this one outside Cursor's sandbox.`;
  const status = reportFailure(isWalledIn ? new BulkheadError(message, advice) : error);
  if (env.CODEX_SANDBOX_NETWORK_DISABLED) {
    feedback.tell(
      "Codex's own sandbox keeps commands from reaching Bulkhead's. Ask to run this one with escalated permissions, " +
        'or have the user start Codex with `--sandbox danger-full-access`. Either way it runs in Bulkhead.',
    );
  }
  exitWhenFlushed(status);
}

main().then(exitWhenFlushed, refuse);

// The tools that agents get, over MCP and in the editor alike. None of them can approve, apply or allow anything.
import { once } from 'node:events';
import { resolve } from 'node:path';
import * as z from 'zod';
import { asBulkheadError } from '../../base/errors';
import { realPath, workspacePaths } from '../../base/paths';
import { printable } from '../../base/text';
import { readEvents } from '../../events/journal/read';
import { loadPolicy } from '../../policy/layers/load';
import { policyAsWritten } from '../../policy/layers/merge';
import type { PolicyChoice } from '../../policy/types';
import type { SupervisorClient } from '../../control/client';
import { worktreeAround } from '../workspace';
import { BoundedOutput } from './bounded-output';
import { runCaptured } from './captured-run';

const MAX_OUTPUT_BYTES = 16_000;
const DEFAULT_TIMEOUT_SECONDS = 600;
const EVENTS_SEARCHED = 2000;

export interface ToolContext {
  client: SupervisorClient;
  choice: PolicyChoice;
  /** Where a command starts, unless it says otherwise. */
  cwd: string;
  origin: string;
  signal: AbortSignal;
}

export interface ToolResult {
  text: string;
  isError?: boolean;
}

export interface Tool {
  name: string;
  title: string;
  description: string;
  input: z.ZodObject;
  readOnly: boolean;
  /** Never rejects: a failure is a result that the model can read. */
  call(input: unknown, context: ToolContext): Promise<ToolResult>;
}

function tool<Input extends z.ZodObject>(
  about: Omit<Tool, 'call' | 'input'> & { input: Input },
  work: (input: z.infer<Input>, context: ToolContext) => ToolResult | Promise<ToolResult>,
): Tool {
  return {
    ...about,
    async call(input, context) {
      const parsed = about.input.safeParse(input ?? {});
      if (!parsed.success) return { text: z.prettifyError(parsed.error), isError: true };
      try {
        return await work(parsed.data, context);
      } catch (error) {
        const { message, fix } = asBulkheadError(error);
        return { text: bounded(`${message}\n${fix}`), isError: true };
      }
    },
  };
}

/** The client of the worktree that holds `folder`. */
export function clientFor(client: SupervisorClient, folder: string): SupervisorClient {
  const { root, home } = client.paths;
  const worktree = worktreeAround(root, realPath(folder) ?? root);
  return worktree === root ? client : client.at(workspacePaths(worktree, home));
}

function bounded(text: string): string {
  const output = new BoundedOutput(2 * MAX_OUTPUT_BYTES);
  output.add(Buffer.from(text));
  return output.toString();
}

const runInSandbox = tool(
  {
    name: 'run_in_sandbox',
    title: 'Run in Sandbox',
    description:
      "Runs a shell command in the project's sandbox, and returns its exit status and output. File changes come back " +
      'to the project. The network is limited to the policy, and secrets are absent. Each call is a new shell with no ' +
      'input. Long output is cut in the middle.',
    input: z.object({
      command: z.string().min(1).describe('The shell line to run.'),
      cwd: z
        .string()
        .optional()
        .describe('A folder in the project, absolute or relative to its root. In a git worktree, give its path.'),
      timeout_seconds: z
        .number()
        .min(1)
        .max(86_400)
        .optional()
        .describe(`When to end the command. The default is ${DEFAULT_TIMEOUT_SECONDS}.`),
    }),
    readOnly: false,
  },
  async ({ command, cwd, timeout_seconds: seconds = DEFAULT_TIMEOUT_SECONDS }, context) => {
    const { origin } = context;
    const folder = cwd ? resolve(context.client.paths.root, cwd) : context.cwd;
    const client = clientFor(context.client, folder);
    const timeout = AbortSignal.timeout(Math.ceil(seconds * 1000));
    const { status, stdout, stderr } = await runCaptured(
      client,
      { what: { line: command }, cwd: folder, origin },
      { maxBytes: MAX_OUTPUT_BYTES, signal: AbortSignal.any([context.signal, timeout]) },
    );
    const ending = timeout.aborted ? `Ended at its time limit of ${seconds} s.` : 'Cancelled.';
    const outputs = Object.entries({ stdout: stdout.toPlainText(), stderr: stderr.toPlainText() })
      .filter(([, text]) => text !== '')
      .map(([name, text]) => `${name}:\n${text}`);
    return {
      text: [status === undefined ? ending : `Exit status ${status}.`, ...outputs].join('\n'),
      isError: status !== 0,
    };
  },
);

const readPolicy = tool(
  {
    name: 'read_policy',
    title: 'Read Sandbox Policy',
    description:
      'Returns the sandbox policy that is in force, and what the project asks for that the user has not approved.',
    input: z.object({}),
    readOnly: true,
  },
  (_input, { client, choice }) => {
    const { policy, pending } = loadPolicy(client.paths, choice);
    // Where a secret comes from may be a command line that holds another.
    const secrets = Object.fromEntries(
      Object.entries(policy.secrets).map(([name, { hosts, in: places, otherCredentials }]) => [
        name,
        { hosts, in: places, otherCredentials },
      ]),
    );
    const awaitingApproval = pending.map(({ description }) => description);
    return { text: bounded(JSON.stringify({ policy: { ...policyAsWritten(policy), secrets }, awaitingApproval })) };
  },
);

const listRecentBlocks = tool(
  {
    name: 'list_recent_blocks',
    title: 'List Sandbox Blocks',
    description: 'Lists what the sandbox recently blocked or held for review, newest first, with the reason for each.',
    input: z.object({ limit: z.int().min(1).max(50).optional().describe('How many to list. The default is 20.') }),
    readOnly: true,
  },
  ({ limit = 20 }, { client }) => {
    const lines = readEvents(client.paths, { limit: EVENTS_SEARCHED })
      .filter(({ verdict }) => verdict !== 'allowed')
      .slice(-limit)
      .reverse()
      .map(({ time, kind, verdict, host, port, path, reason, command }) =>
        JSON.stringify({ time, kind, verdict, host, port, path, reason, command: printable(command, 200) }),
      );
    return { text: bounded(lines.join('\n')) || 'Nothing was blocked or held recently.' };
  },
);

const ANSWERS = {
  once: 'The user allowed it for one command.',
  session: 'The user allowed it until the sandbox stops.',
  always: 'The user allowed it for this workspace.',
  deny: 'It was refused. Do not look for another way to reach it.',
  unanswered: 'Nobody answered, so it stays blocked. Tell the user what you need, and why.',
};

const requestAccess = tool(
  {
    name: 'request_access',
    title: 'Ask for Network Access',
    description: 'Asks the user to let the sandbox reach a site, and waits for the answer. Only the user can grant it.',
    input: z.object({
      host: z.string().min(1).max(253).describe("The site's name, with no scheme or path."),
      port: z.int().min(1).max(65_535).optional().describe('The default is 443.'),
      reason: z.string().min(1).max(300).describe('Why it is needed, for the user to read.'),
    }),
    readOnly: false,
  },
  async ({ host, port = 443, reason }, { client, signal }) => {
    signal.throwIfAborted();
    const cancelled = once(signal, 'abort').then(() => ({ answer: 'unanswered' as const, partly: undefined }));
    const { answer, partly } = await Promise.race([
      client.call('network.request', { host, port, why: reason }),
      cancelled,
    ]);
    const extent = partly ? ' That covers only some requests, such as reading.' : '';
    return { text: ANSWERS[answer] + extent, isError: answer === 'deny' || answer === 'unanswered' };
  },
);

export const TOOLS: readonly Tool[] = [runInSandbox, readPolicy, listRecentBlocks, requestAccess];

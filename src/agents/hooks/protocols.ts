import { existsSync } from 'node:fs';
import { isAbsolute, resolve } from 'node:path';
import { BulkheadError } from '../../base/errors';
import type { Environment } from '../../base/paths';
import type { AgentName } from '../names';

type Fields = Record<string, unknown>;

export interface ToolCall {
  tool: string;
  input: Fields;
  /** The whole message. */
  message: Fields;
}

/** The paths that one of an agent's own file tools is about to use. */
export interface FileUse {
  reads?: string[];
  writes?: string[];
  /** What the call says of those writes. */
  changes?: FileChange[];
}

export interface FileChange {
  path: string;
  /** All that the file will hold. */
  content?: string;
  /** Some text that an edit puts in, which may be empty. */
  inserted?: string;
  /** The edit moves that file here. */
  from?: string;
  removes?: boolean;
}

export interface Protocol {
  shellTools: string[];
  /** Tools that would run a command on the host, whatever the settings say. */
  unrouted?: string[];
  fileTools: Record<string, (input: Fields, cwd: string) => FileUse>;
  /** Where the user started the agent. No command can change it. */
  startFolder(call: ToolCall, env: Environment): unknown;
  /** Folders in the agent's own configuration folder where it keeps notes and plans. */
  scratch: string[];
  /** A folder below the temporary one that the agent made for this session, and tells its model to use. */
  sessionFolder?(call: ToolCall): string | undefined;
  /** Absent where a prefix does the routing. */
  rewrite?(call: ToolCall, command: string): Fields;
  pass: Fields;
  deny(reason: string): Fields;
  /** Absent where a hook cannot put a call to the user. */
  ask?(reason: string): Fields;
}

const texts = (...values: unknown[]): string[] => values.flat().filter((value) => typeof value === 'string');
const reads =
  (...keys: string[]) =>
  (input: Fields) => ({ reads: texts(...keys.map((key) => input[key])) });
const writes =
  (...keys: string[]) =>
  (input: Fields) => {
    const paths = some(texts(...keys.map((key) => input[key])));
    return { writes: paths, changes: paths.map((path) => ({ path, ...textPutBy(input) })) };
  };
const removes =
  (...keys: string[]) =>
  (input: Fields): FileUse => {
    const use = writes(...keys)(input);
    return { ...use, changes: use.writes.map((path) => ({ path, removes: true })) };
  };

/** The agents name these fields alike. An edit that replaces nothing makes the file. */
function textPutBy(input: Fields): Pick<FileChange, 'content' | 'inserted'> {
  const edit = (Array.isArray(input.edits) ? (input.edits.at(-1) as Fields | undefined) : undefined) ?? input;
  const [content] = texts(input.content, input.contents, input.old_string === '' && input.new_string);
  // A notebook keeps its source as JSON, in which only a plain word is sure to be found again.
  const [inserted = ''] = texts(edit.new_string, /\w+/.exec(texts(input.new_source).join())?.[0]);
  return content === undefined ? { inserted } : { content };
}

/** A tool that writes and names no path has changed its form, and cannot be judged. */
function some(paths: string[]): string[] {
  if (paths.length > 0) return paths;
  throw new BulkheadError('This call names no file that Bulkhead can check.', 'Make the change with a shell command.');
}

/** Codex trims each line of Unicode's white space, which is not quite JavaScript's. */
const PATCH_HEADER = /^\p{White_Space}*\*\*\* ((?:Add|Update|Delete) File|Move to): (.*\P{White_Space})/su;

function patchedFiles({ command }: Fields): FileUse {
  const sections: { verb: string; path: string; added: string[] }[] = [];
  for (const line of String(command).split('\n')) {
    const [, verb, path] = PATCH_HEADER.exec(line) ?? [];
    if (verb && path) sections.push({ verb, path, added: [] });
    else if (line.startsWith('+')) sections.at(-1)?.added.push(line.slice(1));
  }
  const changes = sections.map(({ verb, path, added }, at): FileChange => {
    if (verb === 'Add File') return { path, content: added.join('\n') };
    if (verb === 'Delete File' || sections[at + 1]?.verb === 'Move to') return { path, removes: true };
    const inserted = added.reduce((longest, line) => (line.length > longest.length ? line : longest), '');
    return { path, inserted, from: verb === 'Move to' ? sections[at - 1]?.path : undefined };
  });
  return { writes: some(sections.map(({ path }) => path)), changes };
}

/** Gemini CLI looks for a missing file in other folders, so `tasks.json` could turn out to mean `.vscode/tasks.json`. */
function replacedFile(input: Fields, cwd: string): FileUse {
  const use = writes('file_path')(input);
  if (input.old_string === '' || use.writes.every((path) => isAbsolute(path) || existsSync(resolve(cwd, path))))
    return use;
  throw new BulkheadError('There is no file at that path.', "Give the file's absolute path.");
}

const preToolUse = (permissionDecision: string, rest: Fields): Fields => ({
  hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision, ...rest },
});

export const PROTOCOLS: Record<AgentName, Protocol> = {
  'claude-code': {
    shellTools: ['Bash', 'Monitor'],
    unrouted: ['PowerShell'],
    fileTools: {
      Read: reads('file_path'),
      Grep: reads('path', 'glob'),
      Write: writes('file_path'),
      Edit: writes('file_path'),
      MultiEdit: writes('file_path'),
      NotebookEdit: writes('notebook_path'),
    },
    startFolder: ({ message }, env) => env.CLAUDE_PROJECT_DIR ?? message.cwd,
    scratch: ['plans', 'projects', 'todos'],
    sessionFolder: ({ message }) => texts(message.scratchpad_dir)[0],
    pass: {},
    deny: (permissionDecisionReason) => preToolUse('deny', { permissionDecisionReason }),
    ask: (permissionDecisionReason) => preToolUse('ask', { permissionDecisionReason }),
  },
  codex: {
    shellTools: ['Bash'],
    fileTools: { apply_patch: patchedFiles, view_image: reads('path') },
    // The message's `cwd` is the folder that the model asked for.
    startFolder: () => process.cwd(),
    scratch: [],
    rewrite: (_call, command) => preToolUse('allow', { updatedInput: { command } }),
    pass: {},
    deny: (permissionDecisionReason) => preToolUse('deny', { permissionDecisionReason }),
  },
  gemini: {
    shellTools: ['run_shell_command'],
    fileTools: {
      read_file: reads('file_path', 'absolute_path'),
      read_many_files: reads('include', 'paths'),
      grep_search: reads('dir_path', 'include_pattern'),
      search_file_content: reads('dir_path', 'include_pattern', 'include'),
      write_file: writes('file_path'),
      replace: replacedFile,
    },
    startFolder: ({ message }) => message.cwd,
    scratch: ['tmp'],
    rewrite: ({ input }, command) => ({
      hookSpecificOutput: { hookEventName: 'BeforeTool', tool_input: { ...input, command } },
    }),
    pass: {},
    deny: (reason) => ({ decision: 'deny', reason }),
  },
  cursor: {
    shellTools: ['Shell'],
    fileTools: {
      Read: reads('file_path', 'path', 'target_file'),
      Grep: reads('file_path', 'path', 'glob'),
      Write: writes('file_path', 'path', 'target_file'),
      Delete: removes('file_path', 'path', 'target_file'),
    },
    startFolder({ message, input }) {
      const roots = texts(message.workspace_roots);
      const [place = ''] = texts(input.working_directory, input.cwd, input.file_path, input.path, message.cwd);
      return roots.find((root) => `${place}/`.startsWith(`${root}/`)) ?? roots[0] ?? message.cwd;
    },
    scratch: ['plans', 'projects'],
    rewrite: ({ input }, command) => ({ permission: 'allow', updated_input: { ...input, command } }),
    pass: { permission: 'allow' },
    deny: (reason) => ({ permission: 'deny', user_message: reason, agent_message: reason }),
  },
};

export function parseToolCall(text: string): ToolCall {
  const message = JSON.parse(text) as Fields | null;
  const input = message?.tool_input;
  if (typeof message?.tool_name !== 'string' || typeof input !== 'object' || input === null) {
    throw new BulkheadError(
      "The hook's input is not a tool call.",
      'Update Bulkhead, since the agent may have changed.',
    );
  }
  return { tool: message.tool_name, input: input as Fields, message };
}

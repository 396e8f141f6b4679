// Agents' own file tools, played as each agent does: the hook that its settings name comes first, and then the tool.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { AgentName } from '../../src/agents/names';
import type { AgentFixture } from './agents';

type Call = [tool: string, input: object];

const patch = (...lines: string[]): Call => [
  'apply_patch',
  { command: ['*** Begin Patch', ...lines, '*** End Patch'].join('\n') },
];
const replacing =
  (tool: string, more = {}) =>
  (file_path: string, old_string: string, new_string: string) =>
    [tool, { file_path, old_string, new_string, ...more }] as Call;

export const FILE_TOOLS = {
  'claude-code': {
    settings: '../.claude/settings.json',
    write: (file_path: string, content: string): Call => ['Write', { file_path, content }],
    edit: replacing('Edit'),
    read: (file_path: string): Call => ['Read', { file_path }],
  },
  codex: {
    settings: '../.codex/hooks.json',
    write: (path: string, content: string) =>
      patch(`*** Add File: ${path}`, ...content.split('\n').map((line) => `+${line}`)),
    edit: (path: string, old: string, next: string) => patch(`*** Update File: ${path}`, '@@', `-${old}`, `+${next}`),
    read: (path: string): Call => ['view_image', { path }],
  },
  gemini: {
    settings: '../.gemini/settings.json',
    write: (file_path: string, content: string): Call => ['write_file', { file_path, content }],
    edit: replacing('replace', { instruction: 'Change the text.' }),
    read: (file_path: string): Call => ['read_file', { file_path }],
  },
  cursor: {
    settings: '../.cursor/hooks.json',
    write: (file_path: string, content: string): Call => ['Write', { file_path, content }],
    edit: replacing('Write'),
    read: (file_path: string): Call => ['Read', { file_path }],
  },
};

export function fileToolsOf(box: AgentFixture, agent: AgentName, fields = {}) {
  const tools = FILE_TOOLS[agent];
  /** Throws the hook's answer when it refuses. */
  async function hook([tool_name, tool_input]: Call, env = {}) {
    const groups = Object.values(JSON.parse(box.read(tools.settings)).hooks).flat() as Record<string, never>[];
    const group = groups.find(({ matcher }) => new RegExp(matcher).test(tool_name))!;
    const { command } = group.hooks?.[0] ?? group;
    const input = JSON.stringify({ cwd: box.root, tool_name, tool_input, ...fields });
    const { exitCode, stdout, stderr } = await box.spawn('sh', ['-c', command], { input, env });
    if (exitCode !== 0 || /"(deny|ask)"/.test(stdout)) throw new Error(stdout + stderr);
  }
  return {
    hook,
    async write(path: string, content: string) {
      await hook(tools.write(path, content));
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content);
    },
    async edit(path: string, old: string, next: string) {
      await hook(tools.edit(path, old, next));
      writeFileSync(path, readFileSync(path, 'utf8').replace(old, next));
    },
    async read(path: string) {
      await hook(tools.read(path));
      return readFileSync(path);
    },
  };
}

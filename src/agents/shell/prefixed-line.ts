// Claude Code hands its prefix one line: `source SNAPSHOT && … && eval 'COMMAND' < /dev/null && pwd -P >| FILE`.
// The whole line goes into the sandbox whatever its shape. Only the two files, which are on the host, need care.
import { realpathSync, statSync, writeFileSync } from 'node:fs';
import { isWithin } from '../../base/paths';

const WORD = String.raw`(?:'[^']*'|"'"|\\.|[^\s'"\\&|;<>])+`;
const SNAPSHOT = new RegExp(String.raw`^source (${WORD})(?: 2>/dev/null \|\| true)? && `);
const FOLDER_REPORT = new RegExp(String.raw` && pwd -P >\| (${WORD})$`);
const EVALUATED = new RegExp(String.raw`(?:^|&& )eval (${WORD})(?: \\?< /dev/null)?$`);

export interface PrefixedLine {
  line: string;
  /** The agent's own command, without what was put around it. */
  label?: string;
  /** Where the line now writes its last folder, and where the agent looks for that. */
  report?: { inside: string; outside: string };
}

export function readPrefixedLine(whole: string): PrefixedLine {
  const ending = FOLDER_REPORT.exec(whole);
  const outside = unquote(ending?.[1] ?? '');
  if (!ending || !/^\/(.*\/)?(claude-[\w-]+-cwd|cwd-[\w-]+)$/.test(outside)) return { line: whole };
  // The snapshot holds the user's functions and exported variables, and so perhaps secrets. It stays outside.
  const body = whole
    .slice(0, ending.index)
    .replace(SNAPSHOT, (text, file: string) => (file.includes('/shell-snapshots/') ? '' : text));
  const evaluated = EVALUATED.exec(body)?.[1];
  const inside = `/run/bulkhead/cwd-${process.pid}-${Date.now()}`;
  return {
    line: `${body} && pwd -P >| ${inside}`,
    label: evaluated && unquote(evaluated),
    report: { inside, outside },
  };
}

/** Tells the agent the folder that a command ended in. False when that is not a folder of these workspaces on the host. */
export function reportFolder(file: string, reported: string, roots: string[]): boolean {
  try {
    const folder = realpathSync.native(reported.replace(/\n$/, ''));
    // The agent trims what it reads, which must not turn one path into another.
    if (!reported.startsWith('/') || folder !== folder.trim() || folder.includes('\n')) return false;
    if (!roots.some((root) => isWithin(root, folder)) || !statSync(folder).isDirectory()) return false;
    writeFileSync(file, `${folder}\n`, { flag: 'wx', mode: 0o600 });
    return true;
  } catch {
    return false;
  }
}

function unquote(word: string): string {
  return word.replace(
    /'([^']*)'|"(')"|\\(.)/g,
    (_all, ...parts: (string | undefined)[]) => parts[0] ?? parts[1] ?? parts[2] ?? '',
  );
}

import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { diffLines } from 'diff';
import type { Desk, Ran } from './desk';

/** What a user can tell of one run, by subject: a step's status or output, a file, a repository. */
export type Seen = Map<string, string>;

/** What differs between two runs with no sandbox, too. */
const NOISE: Array<[RegExp, string]> = [
  [/\b(\d+m )?\d+(\.\d+)? ?m?s\b/g, 'DURATION'],
  [/\d+(?=\p{Cc}\[2mms)/gu, 'DURATION'], // Vitest dims the unit
  [/(?<= in )\d+m\b/g, 'DURATION'], // npm rounds to minutes
  [/\b\d\d:\d\d:\d\d\b/g, 'TIME'],
  [/^Progress: resolved .*(?<!done)\n/gm, ''], // pnpm reports on a timer
  [/^ +[━╸╺ ]+ .*\n/gm, ''], // so does pip
  [/(?<=deps\/\w+)-[0-9a-f]{16}/g, ''], // cargo names its output by the project's path
];

/** Tools make these anew when they are missing. */
const BUILD_CACHES = /^(__pycache__|\.pytest_cache|target|\.vite|\.vite-temp)$/;

/** Installed packages record their paths and times, so only each one's manifest is compared. */
const PACKAGES = /(^|\/)(node_modules|\.venv)\//;
const MANIFESTS = /^(package\.json|METADATA)$/;

const REPOSITORY = `git for-each-ref; git symbolic-ref HEAD; git ls-files --stage; git stash list
  git status --porcelain; git config --local --list | sort`;

const BULKHEAD_LINE = /^bulkhead: .*\n?/gm;

function steady(text: string, desk: Desk): string {
  const lines = `${text.replaceAll(desk.box.home, '~')}\n`;
  return NOISE.reduce((rest, [noise, word]) => rest.replace(noise, word), lines).trim();
}

/** Bulkhead's own lines, which are not compared. */
export function notesIn({ stderr }: Ran): string[] {
  return stderr.match(BULKHEAD_LINE)?.map((line) => line.trim()) ?? [];
}

export function seeStep(seen: Seen, step: string, { status, stdout, stderr }: Ran, desk: Desk): void {
  seen.set(`the status of ${step}`, String(status));
  seen.set(`the errors of ${step}`, steady(stderr.replace(BULKHEAD_LINE, ''), desk));
  seen.set(`the output of ${step}`, steady(stdout, desk));
}

function contentOf(path: string, desk: Desk): string {
  const bytes = readFileSync(path);
  const content = bytes.includes(0)
    ? createHash('sha256').update(bytes).digest('hex')
    : bytes.toString().replaceAll(desk.box.home, '~');
  return `mode ${(statSync(path).mode & 0o777).toString(8)}\n${content}`;
}

/** The project and its siblings, as the user has them. */
export async function seeFiles(seen: Seen, desk: Desk, folder = dirname(desk.box.root)): Promise<void> {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    const name = relative(desk.box.root, path) || '.';
    const printed = async (line: string): Promise<string> => {
      const { stdout, stderr } = await desk.run(line, folder);
      return `${stdout}\n${stderr}`.trim().replaceAll(desk.box.home, '~');
    };
    if (entry.name === '.bulkhead' || BUILD_CACHES.test(entry.name) || /\.db-(wal|shm)$/.test(name)) continue;
    if (entry.name === '.git') seen.set(`the repository in ${basename(folder)}`, await printed(REPOSITORY));
    else if (entry.isDirectory()) await seeFiles(seen, desk, path);
    else if (entry.isSymbolicLink()) seen.set(name, `a link to ${readlinkSync(path).replace(desk.box.home, '~')}`);
    else if (name.endsWith('.db')) seen.set(name, await printed(`sqlite3 '${entry.name}' .dump`));
    else if (!PACKAGES.test(name) || MANIFESTS.test(entry.name)) seen.set(name, contentOf(path, desk));
  }
}

/** One paragraph for each subject that differs, with `-` for outside and `+` for inside. */
export function differences(outside: Seen, inside: Seen): string[] {
  return [...new Set([...outside.keys(), ...inside.keys()])].flatMap((subject) => {
    const [wanted, got] = [outside.get(subject), inside.get(subject)];
    if (wanted === got) return [];
    if (wanted === undefined || got === undefined) return [`${subject} is ${got === undefined ? 'missing' : 'extra'}`];
    const lines = diffLines(`${wanted}\n`, `${got}\n`)
      .filter(({ added, removed }) => added || removed)
      .flatMap(({ added, value }) =>
        value.split('\n', 7).flatMap((line) => (line ? `${added ? '+' : '-'} ${line}` : [])),
      );
    return [[`${subject}:`, ...lines.slice(0, 14).map((line) => `  ${line.slice(0, 200)}`)].join('\n')];
  });
}

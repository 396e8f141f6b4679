// A folder tree as data that can be put back at another path. State names paths, hashes of paths and the inodes of
// the project's files, so those are stored as placeholders. All else is kept byte for byte.
import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { chmodSync, lstatSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** One with neither `text` nor `base64` is a folder. */
export interface SnapshotEntry {
  path: string;
  mode: string;
  /** In microseconds. */
  mtime?: number;
  text?: string;
  base64?: string;
}

/** Paths whose hashes name stored files. */
const HASHED = ['home/project', 'home/.claude/settings.json', 'home/.codex/hooks.json'];

/** The file gate compares these files' times. Other files get today's, or the undo store would expire. */
const DATED = /^home\/project\/|\/copy\//;

/** The hash is spelt out here, so that a change to Bulkhead's own is noticed. */
function placeholders(base: string): [placeholder: string, value: string][] {
  const hash = (path: string): string => createHash('sha256').update(join(base, path)).digest('hex').slice(0, 16);
  return [
    ['{{base}}', base],
    ['{{node}}', process.execPath],
    ...HASHED.map((path): [string, string] => [`{{hash ${path.replaceAll('/', ' ')}}}`, hash(path)]),
  ];
}

/** How the file gate knows a file of the project to be unchanged, without reading it. */
function stampOf(file: string): string {
  const { ino, size, mtimeMs, ctimeMs } = lstatSync(file);
  return [ino, size, Math.round(mtimeMs * 1000), Math.round(ctimeMs * 1000)].join(':');
}

export function takeSnapshot(base: string, leftOut: RegExp): SnapshotEntry[] {
  const paths = readdirSync(base, { recursive: true, encoding: 'utf8' }).filter((path) => !leftOut.test(path));
  const pairs = placeholders(base);
  for (const path of paths.filter((each) => each.startsWith('home/project/')))
    pairs.push([`{{stamp ${path}}}`, stampOf(join(base, path))]);
  const general = (text: string): string => pairs.reduce((all, [name, value]) => all.replaceAll(value, name), text);
  return paths.sort().map((path) => {
    const stats = lstatSync(join(base, path));
    const entry = { path: general(path), mode: (stats.mode & 0o777).toString(8) };
    if (stats.isDirectory()) return entry;
    if (!stats.isFile()) throw new Error(`${path} is neither a file nor a folder, so it cannot be recorded.`);
    const bytes = readFileSync(join(base, path));
    const isText = isUtf8(bytes) && !bytes.includes(0);
    if (!isText && bytes.includes(base)) throw new Error(`${path} names its own folder, so it cannot be moved.`);
    // The journal tells of the past, and a change would break its chain.
    const text = path.includes('/journal/') ? bytes.toString() : general(bytes.toString());
    return {
      ...entry,
      ...(DATED.test(path) && { mtime: Math.round(stats.mtimeMs * 1000) }),
      ...(isText ? { text } : { base64: bytes.toString('base64') }),
    };
  });
}

export function restoreSnapshot(entries: SnapshotEntry[], base: string): void {
  const pairs = placeholders(base);
  // In the order of paths, the project is whole before the state that stamps it is written.
  const local = (text: string): string =>
    pairs
      .reduce((all, [name, value]) => all.split(name).join(value), text)
      .replace(/\{\{stamp (.*?)\}\}/g, (_, path: string) => stampOf(join(base, path)));
  for (const { path, mode, mtime, text, base64 } of entries) {
    const target = join(base, local(path));
    const content = base64 === undefined ? text && local(text) : Buffer.from(base64, 'base64');
    mkdirSync(content === undefined ? target : dirname(target), { recursive: true });
    if (content !== undefined) writeFileSync(target, content);
    chmodSync(target, mode);
    // Node cuts a time down to whole microseconds.
    if (mtime !== undefined) utimesSync(target, new Date(), (mtime + 0.5) / 1e6);
  }
}

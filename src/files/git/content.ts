import { createHash } from 'node:crypto';
import { hashFile } from '../host/tree';
import { decodeName, encodeName } from '../names';
import type { Version } from '../version';
import type { HashName } from './index-file';
import { missingAmong } from './objects';
import { GitError, lines, type Git } from './run';

const RAW = [
  '--raw',
  '-z',
  '--no-abbrev',
  '--no-renames',
  '--no-color',
  '--no-ext-diff',
  '--no-textconv',
  '--ignore-submodules=none',
];
/** For a merge, `-c` lists only what differs from every parent. */
const LOG = ['log', '--format=', '--root', '-c', ...RAW];
const HISTORY_TIMEOUT_MS = 5000;
const PATHS_PER_CALL = 500;

/** What a commit or the index puts at a path. A deletion has mode 0. */
export interface TreeChange {
  path: string;
  mode: number;
  oid: string;
  /** What the first parent, or the other side of a comparison, has there. */
  oldOid?: string;
}

function parseRaw(output: Buffer): TreeChange[] {
  const fields = decodeName(output).split('\0');
  const changes: TreeChange[] = [];
  for (let at = 0; at + 2 < fields.length; at++) {
    const [, colons, rest] = /^\n*(:+)(.*)$/.exec(fields[at]!) ?? [];
    if (!colons) continue;
    const words = rest!.split(' ');
    const [mode, oldOid] = [Number.parseInt(words[colons.length]!, 8), words[colons.length + 1]];
    changes.push({ path: fields[++at]!, mode, oid: words.at(-2)!, oldOid });
  }
  return changes;
}

/** Everything that the commits change which the host's refs do not reach yet. */
export async function changesInNewCommits(git: Git, tips: string[]): Promise<TreeChange[]> {
  return tips.length === 0 ? [] : parseRaw(await git([...LOG, '--stdin', '--not', '--all'], { input: lines(tips) }));
}

export async function deletedBetween(git: Git, from: string, to: string): Promise<TreeChange[]> {
  return parseRaw(await git(['diff-tree', '-r', ...RAW, '--diff-filter=D', from, to]));
}

/** Which of these the host's refs have had at that very path. In a history too long to search, the old part counts as unknown. */
export async function inHistory<Item extends TreeChange>(git: Git, items: Item[]): Promise<Set<Item>> {
  const paths = [...new Set(items.map(({ path }) => path))];
  const known = new Set<string>();
  const keyOf = ({ path, mode, oid }: TreeChange): string => `${mode >> 12} ${oid} ${path}`;
  for (let at = 0; at < paths.length; at += PATHS_PER_CALL) {
    const options = { lenient: true, timeoutMs: HISTORY_TIMEOUT_MS, env: { GIT_LITERAL_PATHSPECS: '1' } };
    const output = await git(
      [...LOG, '--all', '--full-history', '--', ...paths.slice(at, at + PATHS_PER_CALL)],
      options,
    );
    for (const change of parseRaw(output)) known.add(keyOf(change));
  }
  return new Set(items.filter((item) => known.has(keyOf(item))));
}

/** Each blob's id with its content, or with none where it is missing. */
export async function* readBlobs(git: Git, oids: string[]): AsyncGenerator<[string, Buffer | undefined]> {
  const missing = new Set(await missingAmong(git, oids));
  for (const oid of missing) yield [oid, undefined];
  const present = oids.filter((oid) => !missing.has(oid));
  for (let first = 0; first < present.length; first += PATHS_PER_CALL) {
    const batch = present.slice(first, first + PATHS_PER_CALL);
    const output = await git(['cat-file', '--batch=%(objectsize)'], { input: lines(batch) });
    let at = 0;
    for (const oid of batch) {
      const start = output.indexOf('\n', at) + 1;
      const size = Number(output.toString('latin1', at, start));
      if (start === 0 || Number.isNaN(size)) throw new GitError(`its object ${oid} cannot be read`);
      yield [oid, output.subarray(start, start + size)];
      at = start + size + 1;
    }
  }
}

/** The id that git would give a file or a link. */
export async function blobId(
  version: Version,
  content: string | undefined,
  hashName: HashName,
): Promise<string | undefined> {
  if (version.kind === 'link') {
    const target = encodeName(version.id);
    return createHash(hashName).update(`blob ${target.length}\0`).update(target).digest('hex');
  }
  if (version.kind !== 'file' || content === undefined) return undefined;
  return hashFile(content, version.size, createHash(hashName).update(`blob ${version.size}\0`));
}

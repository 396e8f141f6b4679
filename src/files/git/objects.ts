import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { removeFile } from '../host/staging';
import { entryAt, readRegular, walk } from '../host/tree';
import type { Edit } from '../sync/transport/sandbox-files';
import { versionOf } from '../version';
import type { HostRepo } from './host-repo';
import { entriesOf, MODE, SKIP_WORKTREE } from './index-file';
import { fileIn } from './layout';
import { gitIn, lines, linesOf, type Git } from './run';
import { isOid, kindOf, nameIn, type KeyChange } from './state';

/** Below this many, objects are stored one to a file, as git's own fetch does. */
const UNPACK_LIMIT = 100;
/** Faults of old histories that endanger nothing. */
const TOLERATED = [
  'zeroPaddedFilemode',
  'badTimezone',
  'missingSpaceBeforeDate',
  'missingTaggerEntry',
  'badEmail',
  'missingEmail',
  'badDate',
];
export const LIST_OBJECTS = ['rev-list', '--objects', '--no-object-names', '--missing=allow-any', '--ignore-missing'];
const LIST_WHOLE = ['rev-list', '--objects', '--missing=allow-promisor', '--stdin'];
const OBJECT_FILE = /^([0-9a-f]{2}\/[0-9a-f]{38,62}|pack\/[\w-]+\.(pack|idx|rev|promisor|mtimes))$/;

/** The commits and tags, and the index's blobs, that new values name. A partial clone needs no blob that is not checked out. */
export function objectsNamed(changes: KeyChange[], partial = false): { tips: string[]; blobs: string[] } {
  const [tips, blobs] = [new Set<string>(), new Set<string>()];
  for (const { key, to } of changes) {
    const kind = kindOf(key);
    if (kind === 'ref' && isOid(to)) tips.add(to);
    if (kind === 'stash' && to !== undefined) tips.add(nameIn(key));
    if (kind === 'index')
      for (const { mode, oid, flags } of entriesOf(to))
        if (mode !== MODE.submodule && !(partial && flags & SKIP_WORKTREE)) blobs.add(oid);
  }
  return { tips: [...tips], blobs: [...blobs] };
}

/** Revisions that leave out all that both sides had. */
export function excluding(base: ReadonlyMap<string, string>): string[] {
  const tips = new Set<string>();
  for (const [key, value] of base) if (key.startsWith('ref:') && isOid(value)) tips.add(`^${value}`);
  return [...tips];
}

/** For each name, its type, or `missing`. */
export async function typesOf(git: Git, names: string[]): Promise<string[]> {
  if (names.length === 0) return [];
  const answers = linesOf(await git(['cat-file', '--batch-check=%(objecttype)'], { input: lines(names) }));
  return answers.map((answer) => answer.slice(answer.lastIndexOf(' ') + 1));
}

/** Asked for a promised object by name, an older git dies. */
export async function missingAmong(git: Git, oids: string[]): Promise<string[]> {
  if (oids.length === 0) return [];
  const present = new Set(
    linesOf(await git([...LIST_OBJECTS, '--no-walk', '--filter=tree:0', '--stdin'], { input: lines(oids) })),
  );
  return oids.filter((oid) => !present.has(oid));
}

/** Every object file of a repository and of those that it borrows from, for a first copy. */
export function allObjects(objects: string, into: string, seen = new Set<string>()): Edit[] {
  if (seen.has(objects)) return [];
  seen.add(objects);
  const edits: Edit[] = [];
  for (const [name, version] of walk(objects)) {
    if (version.kind !== 'file' || !OBJECT_FILE.test(name) || seen.has(name)) continue;
    seen.add(name);
    edits.push({
      path: `${into}/${name}`,
      version: versionOf(version),
      content: `${objects}/${name}`,
      force: true,
    });
  }
  const borrowed = linesOf(readRegular(`${objects}/info/alternates`)).filter((line) => !line.startsWith('#'));
  // Git finds a pack by its index, which must come last.
  edits.sort((a, b) => Number(a.path.endsWith('.idx')) - Number(b.path.endsWith('.idx')));
  return [...edits, ...borrowed.flatMap((line) => allObjects(resolve(objects, line), into, seen))];
}

/** The host's objects for some revisions, as files for the sandbox. Packs are made in `scratch`. */
export async function newObjects(host: HostRepo, revisions: string[], into: string, scratch: string): Promise<Edit[]> {
  const listing = await host.git([...LIST_OBJECTS, '--stdin'], { input: lines(revisions) });
  const oids = linesOf(listing);
  const edits: Edit[] = [];
  const packed = oids.filter((oid) => {
    const name = `${oid.slice(0, 2)}/${oid.slice(2)}`;
    const content = `${host.layout.commonDir}/objects/${name}`;
    const version = oids.length < UNPACK_LIMIT ? entryAt(content) : undefined;
    return !version || !edits.push({ path: `${into}/${name}`, version, content, force: true });
  });
  if (packed.length === 0) return edits;
  mkdirSync(`${scratch}/pack`, { recursive: true });
  const env = {
    GIT_OBJECT_DIRECTORY: scratch,
    GIT_ALTERNATE_OBJECT_DIRECTORIES: quoted(`${host.layout.commonDir}/objects`),
  };
  await host.git(['pack-objects', '--quiet', `${scratch}/pack/pack`], { input: lines(packed), env });
  return [...edits, ...allObjects(scratch, into)];
}

/** Holds the sandbox's objects, verified, where the host's repository does not see them. */
export class Quarantine {
  /** Git, seeing the host's objects and these. */
  readonly git: Git;

  constructor(
    private readonly host: HostRepo,
    private readonly folder: string,
    shallow: Iterable<string>,
    private readonly partial: boolean,
  ) {
    mkdirSync(`${folder}/pack`, { recursive: true, mode: 0o700 });
    const roots = lines(shallow);
    const isShallow = roots !== '' || entryAt(fileIn(host.layout, 'shallow'));
    if (isShallow) writeFileSync(`${folder}/shallow`, roots);
    this.git = gitIn(host.root, host.layout.gitDir, {
      GIT_OBJECT_DIRECTORY: folder,
      GIT_ALTERNATE_OBJECT_DIRECTORIES: quoted(`${host.layout.commonDir}/objects`),
      ...(isShallow ? { GIT_SHALLOW_FILE: `${folder}/shallow` } : {}),
    });
  }

  /** Git computes each object's id itself, and checks its form. In a partial clone, `checkLinks` must follow. */
  async admit(pack: string): Promise<void> {
    const checks = this.partial ? '--fsck-objects' : `--strict=${TOLERATED.map((fault) => `${fault}=ignore`).join()}`;
    try {
      await this.git(['index-pack', '--stdin', checks], { inputFile: pack });
    } finally {
      removeFile(pack);
    }
  }

  /** Fails if these reach an object that is neither there nor promised. */
  async checkLinks(tips: string[]): Promise<void> {
    await this.git([...LIST_WHOLE, '--quiet', '--not', '--all'], { input: lines(tips) });
  }

  /** Gives the host what these objects reach and nothing else, and fails if any of it is missing. */
  async release(wanted: string[]): Promise<void> {
    await this.releaseListed(wanted, ['--not', '--all']);
  }

  /** The same for what the host's refs reach but it lacks: history below shallow roots, or promised blobs. */
  async fillIn(wanted: string[]): Promise<void> {
    await this.releaseListed(wanted, []);
  }

  private async releaseListed(wanted: string[], limits: string[]): Promise<void> {
    if (wanted.length === 0) return;
    const listing = await this.git([...LIST_WHOLE, ...limits], {
      input: lines(wanted),
    });
    const count = linesOf(listing).length;
    if (count === 0) return;
    const pack = `${this.folder}/released`;
    await this.git(['pack-objects', '--quiet', '--stdout'], { input: listing.toString(), outputFile: pack });
    await this.host.git(count < UNPACK_LIMIT ? ['unpack-objects', '-q'] : ['index-pack', '--stdin'], {
      inputFile: pack,
    });
  }

  static empty(folder: string): void {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** A list of folders is split at colons, unless an item is in quotes. */
function quoted(folder: string): string {
  return `"${folder.replace(/[\\"]/g, '\\$&')}"`;
}

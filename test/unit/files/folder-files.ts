import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import { ancestorsOf, isAtOrBelow, parentOf } from '../../../src/files/names';
import {
  CHANGED_INSIDE,
  OPEN_INSIDE,
  type Edit,
  type SandboxFiles,
  type Reported,
} from '../../../src/files/sync/transport/sandbox-files';
import { copyWhole, isDatabase, logsOf, ownerOf, SIDECARS } from '../../../src/files/host/sqlite';
import type { Staging } from '../../../src/files/host/staging';
import { folderVersion, linkVersion, same, type Version } from '../../../src/files/version';

/** The real module, even in a test that makes the gate's own calls fail. */
export const fs = createRequire(__filename)('node:fs') as typeof import('node:fs');

const sha256 = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');
/** The mode of a file that this guest says it cannot read. */
export const UNREADABLE = 0o604;
const SKIPPED = /(^|\/)(node_modules|\.git\/(modules\/.*\/)?objects)$/;
const POINTERS = /(^|\/)(\.git|gitdir)$/;

/** The same text for a folder, and for its neighbours, that are somewhere else. */
function moved(bytes: Buffer, from: string, to: string) {
  const text = bytes.toString();
  const [old, now] = text.includes(`${from}/`) ? [from, to] : [dirname(from), dirname(to)];
  return Buffer.from(text.replace(`${old}/`, `${now}/`));
}

/** The other processes whose open files count. The real check needs the guest's program, and has conformance tests. */
export const WRITING_PIDS = new Set<number>();

function openForWriting(): Set<string> {
  const open = new Set<string>();
  for (const folder of [process.pid, ...WRITING_PIDS].map((pid) => `/proc/${pid}/fd`)) {
    for (const fd of fs.existsSync(folder) ? fs.readdirSync(folder) : []) {
      try {
        if (fs.lstatSync(`${folder}/${fd}`).mode & 0o200) open.add(fs.readlinkSync(`${folder}/${fd}`));
      } catch {
        // It has closed since.
      }
    }
  }
  return open;
}

export const hostWriters = {
  async among(paths: string[]) {
    const open = paths.length > 0 ? openForWriting() : new Set();
    return new Set(paths.filter((path) => open.has(path)));
  },
};

export function snapshot(root: string, skip = SKIPPED, prefix = '', into = new Map<string, Version>()) {
  for (const name of fs.existsSync(root) ? fs.readdirSync(`${root}/${prefix}`).sort() : []) {
    const [path, absolute] = [prefix + name, `${root}/${prefix}${name}`];
    const stats = fs.lstatSync(absolute);
    if (skip.test(path)) continue;
    if (stats.isSymbolicLink()) into.set(path, linkVersion(fs.readlinkSync(absolute)));
    else if (stats.isDirectory()) snapshot(root, skip, `${path}/`, into.set(path, folderVersion(stats.mode)));
    else {
      const [mode, mtime] = [stats.mode & 0o777, Math.round(stats.mtimeMs * 1000)];
      into.set(path, { kind: 'file', mode, size: stats.size, mtime, id: sha256(fs.readFileSync(absolute)) });
    }
  }
  return into;
}

/** An honest guest on a plain folder. It finds changes by reading everything. */
export class FolderFiles implements SandboxFiles {
  readonly scanning = false;
  readonly touchedPackages = new Set<string>();
  private known = new Map<string, Version>();
  private readonly neighbours = new Map<string, FolderFiles>();

  constructor(
    private readonly root: string,
    private readonly staging: Staging,
    /** A real copy has the project's own path. This one has another, which git's pointers must be translated from. */
    private readonly project = root,
  ) {}

  beside(folder: string) {
    const root = resolve(this.root, folder);
    if (!this.neighbours.has(root)) this.neighbours.set(root, new FolderFiles(root, this.staging));
    return this.neighbours.get(root)!;
  }

  async open(marker: string) {
    if (this.project !== this.root || marker === '') fs.mkdirSync(this.root, { recursive: true });
    const found = fs.existsSync(`${this.root}.marker`) ? fs.readFileSync(`${this.root}.marker`, 'utf8') : marker;
    if (marker === '' || found !== marker) return undefined;
    this.known = this.look();
    return [...snapshot(this.root)].map(([path, version]) => ({ path, version }));
  }

  salvage() {
    return this.fetch('');
  }

  async empty() {
    for (const path of [this.root, `${this.root}.marker`]) fs.rmSync(path, { recursive: true, force: true });
    fs.mkdirSync(this.root);
  }

  async adopt(marker: string) {
    fs.writeFileSync(`${this.root}.marker`, marker);
    this.known = this.look();
  }

  async collect(_live: boolean, again: Iterable<string>) {
    const [before, now, forced] = [this.known, this.look(), new Set([...again].map((path) => this.unitOf(path)))];
    this.known = now;
    const reports = [...new Set([...before.keys(), ...now.keys(), ...forced])]
      .filter(
        (path) =>
          forced.has(path) ||
          !same(before.get(path), now.get(path)) ||
          before.get(path)?.mtime !== now.get(path)?.mtime,
      )
      .filter((path) => !SKIPPED.test(path) || !fs.existsSync(`${this.root}/${path}`))
      .map((path) => this.report(path, now.get(path)));
    for (const report of reports) {
      if (!report.staged || !isDatabase(`${this.root}/${report.path}`)) continue;
      await copyWhole(`${this.root}/${report.path}`, report.staged);
      const bytes = fs.readFileSync(report.staged);
      report.version = { ...report.version!, id: sha256(bytes), size: bytes.length };
    }
    return reports;
  }

  async busy(paths: string[]) {
    const [now, open] = [this.look(), openForWriting()];
    return {
      open: new Set(paths.filter((path) => open.has(`${this.root}/${path}`))),
      uncollected: new Set(paths.filter((path) => !same(now.get(path), this.known.get(path)))),
    };
  }

  seed(edits: Edit[]) {
    return this.write(edits.map((edit) => ({ ...edit, force: true })));
  }

  async write(edits: Edit[]) {
    const now = this.look();
    const open = [...openForWriting()];
    const waits = ({ path, force, version }: Edit) =>
      !force &&
      !(version?.kind === 'folder' && now.get(path)?.kind === 'folder') &&
      open.some((file) => isAtOrBelow(`${this.root}/${path}`, file));
    const changed = ({ path, force, version }: Edit) =>
      !force &&
      !same(now.get(path), this.known.get(path)) &&
      !(version?.kind === 'folder' && now.get(path)?.kind === 'folder');
    const refused = edits.some((edit) => edit.locked && changed(edit));
    return edits.map((edit) =>
      changed(edit) || (edit.locked && refused)
        ? { failure: CHANGED_INSIDE }
        : waits(edit)
          ? { failure: OPEN_INSIDE }
          : this.edit(edit, now),
    );
  }

  async fetch(folder: string) {
    return [...snapshot(this.root, /^$/)]
      .filter(([path]) => isAtOrBelow(folder, path))
      .map(([path, version]) => this.report(path, version));
  }

  async read(what: 'listing' | 'digest' | 'content', paths: string[]) {
    const asked = (path: string) => paths.some((top) => (what === 'listing' ? isAtOrBelow(top, path) : top === path));
    return [...snapshot(this.root, /^$/)]
      .filter(([path]) => asked(path))
      .map(([path, version]) =>
        what === 'content'
          ? this.report(path, version)
          : { path, version: what === 'listing' && version.kind === 'file' ? { ...version, id: '' } : version },
      );
  }

  async pack(gitFolder: string, revisions: string[]) {
    const file = this.staging.newName();
    const script = 'git rev-list --objects --ignore-missing --stdin | git pack-objects --quiet --stdout';
    fs.writeFileSync(
      file,
      execFileSync('sh', ['-c', script], {
        cwd: `${this.root}/${gitFolder}`,
        input: `${revisions.join('\n')}\n`,
        stdio: 'pipe',
      }),
    );
    return file;
  }

  private unitOf(path: string) {
    const owner = ownerOf(path);
    return owner !== undefined && isDatabase(`${this.root}/${owner}`) ? owner : path;
  }

  /** A change to a database's sidecar is one to the database. */
  private look() {
    const now = snapshot(this.root);
    for (const [path, { id }] of now) {
      const unit = this.unitOf(path);
      if (unit === path) continue;
      now.delete(path);
      if (!path.endsWith('-shm') && logsOf(`${this.root}/${unit}`).length > 0) now.get(unit)!.id += id;
    }
    return now;
  }

  private report(path: string, version?: Version): Reported {
    // Root reads anything, so a mode stands in for what an ordinary user could not.
    if (version?.kind === 'file' && version.mode === UNREADABLE) return { path, obstacle: 'unreadable' };
    const staged = version?.kind === 'file' ? this.staging.newName() : undefined;
    const bytes = staged && fs.readFileSync(`${this.root}/${path}`);
    if (bytes) fs.writeFileSync(staged, POINTERS.test(path) ? moved(bytes, this.root, this.project) : bytes);
    return { path, version, staged };
  }

  private edit({ path, version, content, force }: Edit, now: Map<string, Version>) {
    const target = `${this.root}/${path}`;
    if ([...ancestorsOf(path)].some((above) => now.has(above) && now.get(above)?.kind !== 'folder')) {
      return version ? { failure: CHANGED_INSIDE } : {};
    }
    const staysFolder = now.get(path)?.kind === 'folder' && version?.kind === 'folder';
    if (!staysFolder && !force && now.get(path)?.kind === 'folder' && fs.readdirSync(target).length > 0) {
      this.known.delete(path);
      return { failure: CHANGED_INSIDE };
    }
    if (isDatabase(target)) for (const suffix of SIDECARS) fs.rmSync(target + suffix, { force: true });
    if (!staysFolder) {
      fs.rmSync(target, { recursive: true, force: true });
      for (const map of [now, this.known])
        for (const other of map.keys()) if (isAtOrBelow(path, other)) map.delete(other);
    }
    if (!version) return {};
    fs.mkdirSync(`${this.root}/${version.kind === 'folder' ? path : parentOf(path)}`, { recursive: true });
    let bytes = typeof content === 'string' && version.kind === 'file' ? fs.readFileSync(content) : (content as Buffer);
    if (version.kind === 'file' && POINTERS.test(path)) bytes = moved(bytes, this.project, this.root);
    const sent = version.kind === 'file' ? { id: sha256(bytes), size: bytes.length } : undefined;
    if (version.kind === 'link') fs.symlinkSync(version.id, target);
    if (sent) fs.writeFileSync(target, bytes);
    if (sent) fs.utimesSync(target, 0, (version.mtime + 0.5) / 1e6);
    if (version.kind !== 'link') fs.chmodSync(target, version.mode);
    for (const map of [now, this.known]) map.set(path, { ...version, ...sent });
    return { sent };
  }
}

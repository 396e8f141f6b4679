import { printable } from '../../base/text';
import type { Step } from '../host/landing';
import { HostTree, readRegular, type HostEntry } from '../host/tree';
import type { HostWatcher } from '../host/watcher';
import { ancestorsOf, below, decodeName, isAtOrBelow, nameOf, native, parentOf } from '../names';
import type { Hold } from '../review/holds';
import { hasGitShape, isShapeName } from '../rules/guards';
import { PRIVATE } from '../rules/patterns';
import type { CopyView, OnAdopted, Repositories } from '../sync/repositories';
import type { Described } from '../sync/transport/entries';
import type { SandboxFiles, Reported, Writer } from '../sync/transport/sandbox-files';
import type { Reporter } from '../types';
import { looksSame } from '../version';
import { blobId, inHistory } from './content';
import { HostRepo } from './host-repo';
import { entriesOf, MODE } from './index-file';
import { findLayout } from './layout';
import { Repo } from './repo';
import { RepoRecord } from './repo-record';
import { GitError, gitIn } from './run';
import { isShadowed } from './shadow';

const MAX_REPOS = 500;
const PRIVATE_NAME = new RegExp(
  `(?:^|/)(?:${PRIVATE.map(({ pattern }) => pattern.replaceAll('.', '\\.')).join('|')})(?=/|$)`,
  'g',
);

/** Every repository in the project. Their folders never cross as files. */
export class Repos implements Repositories {
  private readonly repos = new Map<string, Repo>();
  private watcher?: HostWatcher;

  constructor(private readonly copy: CopyView) {
    for (const key of copy.notes.all.keys()) if (key.startsWith('repo:')) this.add(key.slice('repo:'.length));
  }

  watchWith(watcher: HostWatcher): void {
    this.watcher = watcher;
  }

  close(): void {
    for (const repo of this.repos.values()) repo.close();
  }

  owns(path: string): boolean {
    return this.owner(path) !== undefined;
  }

  /** A repository watches what is inside its folder itself. */
  touchedOnHost(path: string): void {
    const repo = this.owner(path);
    if (repo?.path === path) repo.hostDirty = true;
  }

  /** One that the project tracks is a fixture, not a repository. */
  discover(path: string): boolean {
    const { root } = this.copy.store;
    if (
      !findLayout(root, path) ||
      this.copy.scope.classifier.hidden(path) ||
      this.copy.scope.placeOf(path) !== 'synced'
    )
      return false;
    const outer = nameOf(path) === '.git' ? undefined : this.around(path);
    if (outer && readRegular(`${outer.host.layout.gitDir}/index`)?.includes(`${outer.inside}/HEAD\0`)) return false;
    this.add(path).record.stage = 'wanted';
    return true;
  }

  recheckHost(): void {
    for (const repo of this.repos.values()) repo.hostDirty = true;
  }

  needAttention(outward: boolean): boolean {
    for (const repo of this.repos.values()) if (repo.hostDirty || (outward && repo.record.guestDirty)) return true;
    return false;
  }

  take(reports: Reported[], onAdopted: OnAdopted): Reported[] {
    const reported = new Set(reports.filter(({ version }) => version).map(({ path }) => path));
    for (const path of reported) if (nameOf(path) === 'HEAD') this.adopt(parentOf(path), reported, onAdopted);
    const touched = new Set<Repo>();
    const rest = reports.filter((report) => {
      const repo = this.owner(report.path);
      if (!repo) return true;
      if (!touched.has(repo)) {
        repo.record.guestDirty = true;
        this.copy.notes.save();
      }
      touched.add(repo);
      repo.record.take(report);
      return false;
    });
    for (const repo of touched) repo.record.shadow.save();
    return rest;
  }

  compareListing(listing: Described[]): { rest: Described[]; outdated: string[] } {
    const outdated: string[] = [];
    const listed = new Set<string>();
    const rest = listing.filter(({ path, version }) => {
      const repo = this.owner(path);
      if (!repo) return true;
      const name = path.slice(repo.path.length + 1);
      listed.add(path);
      if (version && isShadowed(name, version) && !looksSame(version, repo.record.shadow.versions.get(name)))
        outdated.push(path);
      return false;
    });
    for (const repo of this.repos.values()) {
      // Nobody saw it go, so it is copied again.
      if (!listed.has(`${repo.path}/HEAD`) && !this.copy.holdAt(repo.path)) repo.record.stage = 'wanted';
      for (const name of repo.record.shadow.versions.keys())
        if (!listed.has(`${repo.path}/${name}`)) outdated.push(`${repo.path}/${name}`);
    }
    return { rest, outdated };
  }

  async sendIn(write: Writer, reporter: Reporter): Promise<boolean> {
    let whole = true;
    for (const repo of [...this.repos.values()])
      if (repo.hostDirty) whole = (await repo.sendIn(write, reporter)) && whole;
    return whole;
  }

  sightHost(): boolean {
    return [...this.repos.values()].map((repo) => repo.sight()).includes(true);
  }

  async keepUp(write: Writer, lags: (path: string) => boolean): Promise<void> {
    for (const repo of [...this.repos.values()]) await repo.keepUp(write, lags);
  }

  async updateGuards(): Promise<void> {
    for (const repo of this.repos.values()) {
      const host = repo.hostDirty && repo.host;
      if (host) await orElse(repo.lookAtHost(host), undefined);
    }
  }

  async prepare(sandboxFiles: SandboxFiles | undefined, reporter: Reporter, held: Hold[]): Promise<void> {
    for (const repo of [...this.repos.values()])
      if (repo.record.guestDirty) await repo.prepare(sandboxFiles, reporter, held);
  }

  async sendOut(
    sandboxFiles: SandboxFiles | undefined,
    reporter: Reporter,
    held: Hold[],
    approved: ReadonlySet<string> = new Set(),
  ): Promise<void> {
    for (const { path, version } of held) {
      if (nameOf(path) !== '.git' || version?.kind !== 'file') continue;
      reporter.tell(
        `${printable(path, 500)} points to a git folder that only the sandbox has. A submodule's or a detached worktree's commits stay there: push them, or set it up outside the sandbox instead.`,
      );
    }
    for (const repo of [...this.repos.values()]) {
      // A new repository's folder has only just landed.
      if (repo.record.guestDirty && repo.record.stage === 'made' && !repo.host)
        await repo.prepare(sandboxFiles, reporter, held);
      await repo.sendOut(reporter, held, approved);
    }
  }

  reconsider(path: string): void {
    const repo = this.owner(path);
    if (repo) repo.record.guestDirty = true;
  }

  async discard(hold: Hold): Promise<void> {
    if (hold.git) await this.owner(hold.git.repo)?.discard(hold);
  }

  isGoneInside(path: string): boolean {
    return this.owner(path)?.record.shadow.versions.size === 0;
  }

  unlanded(): string[] {
    return [...this.repos.values()].flatMap((repo) => repo.unlanded ?? []);
  }

  anyJustLost(): boolean {
    return [...this.repos.values()].some((repo) => repo.justLost);
  }

  async removedByCheckout(): Promise<Set<string>> {
    return new Set(
      (await Promise.all([...this.repos.values()].map((repo) => orElse(repo.removedByCheckout(), [])))).flat(),
    );
  }

  async removedByCommit(): Promise<Set<string>> {
    return new Set(
      (await Promise.all([...this.repos.values()].map((repo) => orElse(repo.removedByCommit(), [])))).flat(),
    );
  }

  deletionsTiedTo(path: string): string[] {
    return this.repos.get(path)?.record.tiedDeletions ?? [];
  }

  async inHistory(steps: Step[]): Promise<Set<string>> {
    const known = new Set<string>();
    for (const [host, group] of this.grouped(steps.filter(({ after }) => after && after.kind !== 'folder'))) {
      const hashName = await orElse(host.hashName(), 'sha1');
      const items = [];
      for (const { item, inside } of group) {
        const oid = (await blobId(item.after!, item.staged, hashName)) ?? '';
        items.push({ path: inside, mode: item.after!.kind === 'link' ? MODE.link : MODE.file, oid, whole: item.path });
      }
      for (const { whole } of await orElse(inHistory(host.git, items), new Set())) known.add(whole);
    }
    return known;
  }

  async ignored(paths: string[]): Promise<Set<string>> {
    const { root, folder } = this.copy.store;
    const groups = [...this.grouped(paths.map((path) => ({ path })))].map(([{ git, layout }, group]) => ({
      git,
      workTree: layout.workTree!,
      group,
    }));
    if (!this.repos.has('.git')) {
      // A project's .gitignore says what is output even before there is a repository.
      const git = gitIn(root, `${folder}/no-repository`);
      await orElse(git(['init', '--quiet', '--bare', '--template=']), undefined);
      groups.push({ git, workTree: root, group: paths.map((path) => ({ item: { path }, inside: path })) });
    }
    const ignored = new Set<string>();
    for (const { git, workTree, group } of groups) {
      const whole = new Map(group.map(({ item, inside }) => [`./${inside}`, item.path]));
      const options = {
        input: [...whole.keys()].join('\0'),
        lenient: true,
        cwd: workTree,
        env: { GIT_WORK_TREE: workTree },
      };
      const output = await orElse(git(['check-ignore', '-z', '--stdin'], options), Buffer.alloc(0));
      for (const path of decodeName(output).split('\0')) if (whole.has(path)) ignored.add(whole.get(path)!);
    }
    return ignored;
  }

  async tracks(path: string): Promise<boolean> {
    const outer = this.around(path);
    return Boolean(outer && (await orElse(outer.host.readIndex(), undefined))?.index.has(outer.inside));
  }

  async sharesThroughGit(path: string, entry: HostEntry): Promise<boolean> {
    const outer = this.around(path);
    const tracked = outer && (await orElse(outer.host.readIndex(), undefined))?.index.get(outer.inside);
    if (!tracked || !this.copy.store.introduced.get(path)) return !!tracked;
    const oid = await blobId(entry, `${this.copy.store.root}/${path}`, await outer.host.hashName());
    return entriesOf(tracked.value).some((each) => each.oid === oid);
  }

  async trackedPrivateFolders(): Promise<Set<string>> {
    const { root, staging } = this.copy.store;
    const layout = findLayout(root, '.git');
    const host = layout && (this.repos.get('.git')?.host ?? new HostRepo(root, layout, staging));
    const folders = new Set<string>();
    const raw = layout && readRegular(`${layout.gitDir}/index`);
    if (!host || !raw || !PRIVATE.some(({ pattern }) => raw.includes(pattern))) return folders;
    for (const path of (await orElse(host.readIndex(), undefined))?.index.keys() ?? []) {
      for (const match of path.matchAll(PRIVATE_NAME)) folders.add(path.slice(0, match.index + match[0].length));
    }
    return folders;
  }

  /** The repository whose git folder is, or holds, this path. */
  private owner(path: string): Repo | undefined {
    for (const repo of this.repos.values()) if (isAtOrBelow(repo.path, path)) return repo;
    return undefined;
  }

  /** The project's work trees that share this repository's refs. */
  private workTreesOf({ layout }: HostRepo): string[] {
    return [...this.repos.values()].flatMap(({ record: { prefix }, host }) =>
      prefix !== undefined && host?.layout.commonDir === layout.commonDir ? [prefix] : [],
    );
  }

  private add(path: string): Repo {
    const repo = new Repo(new RepoRecord(this.copy, path), {
      watcher: () => this.watcher,
      workTreesOf: (host) => this.workTreesOf(host),
      remove: () => this.repos.delete(path),
    });
    this.repos.set(path, repo);
    return repo;
  }

  /** Takes on a repository that the sandbox made, if the host has nothing in its place. Any other stays ordinary, held files. */
  private adopt(path: string, reported: ReadonlySet<string>, onAdopted: OnAdopted): void {
    const { copy } = this;
    const plain = nameOf(path) === '.git';
    if (path === '' || this.owner(path) || this.repos.size >= MAX_REPOS || typeof native(path) !== 'string') return;
    if (!plain && !hasGitShape((name) => reported.has(below(path, name)))) return;
    if (copy.scope.placeOf(path) !== 'synced' || new HostTree(copy.store.root).look(path)) return;
    if (!plain && (copy.guards.toName(path, true) || isShapeName(nameOf(path)))) return;
    this.add(path).record.stage = 'made';
    onAdopted(path, reported);
  }

  /** The repository whose work tree holds a path, and the path within it. */
  private around(
    path: string,
    hosts = new Map<Repo, HostRepo | undefined>(),
  ): { host: HostRepo; inside: string } | undefined {
    for (const folder of [...ancestorsOf(path), '']) {
      const name = below(folder, '.git');
      const repo = this.repos.get(name) ?? (folder === '' && this.discover(name) ? this.repos.get(name) : undefined);
      if (repo && !hosts.has(repo)) hosts.set(repo, repo.host);
      const host = repo && hosts.get(repo);
      if (host) return { host, inside: folder === '' ? path : path.slice(folder.length + 1) };
    }
    return undefined;
  }

  private grouped<Item extends { path: string }>(items: Item[]): Map<HostRepo, { item: Item; inside: string }[]> {
    const groups = new Map<HostRepo, { item: Item; inside: string }[]>();
    const hosts = new Map<Repo, HostRepo | undefined>();
    for (const item of this.repos.size > 0 ? items : []) {
      const outer = this.around(item.path, hosts);
      if (outer && !groups.has(outer.host)) groups.set(outer.host, []);
      if (outer) groups.get(outer.host)!.push({ item, inside: outer.inside });
    }
    return groups;
  }
}

/** Where git cannot answer, the answer is the one that lets least through. */
async function orElse<T>(question: Promise<T>, fallback: NoInfer<T>): Promise<T>;
async function orElse<T>(question: Promise<T>, fallback: undefined): Promise<T | undefined>;
async function orElse<T>(question: Promise<T>, fallback: T): Promise<T> {
  try {
    return await question;
  } catch (error) {
    if (error instanceof GitError) return fallback;
    throw error;
  }
}

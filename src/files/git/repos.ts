import type { Step } from '../host/landing';
import { HostTree, readRegular, type HostEntry } from '../host/tree';
import type { HostWatcher } from '../host/watcher';
import { below, isAtOrBelow, nameOf, native, parentOf } from '../names';
import type { Hold } from '../review/holds';
import { hasGitShape, isShapeName } from '../rules/guards';
import type { CopyView, OnAdopted, Repositories } from '../sync/repositories';
import type { Described } from '../sync/transport/entries';
import type { SandboxFiles, Reported, Writer } from '../sync/transport/sandbox-files';
import type { Reporter } from '../types';
import { looksSame } from '../version';
import { KnownFiles } from './known-files';
import { findLayout } from './layout';
import { Repo } from './repo';
import { POINTER, RepoRecord, type Site } from './repo-record';
import { orElse } from './run';
import { canBeLinked, isFree, listedOutside, siteForHosts, siteNamedBy } from './worktrees/adoption';
import { isConnected } from './worktrees/pointers';
import { concerns } from './worktrees/sharing';
import { Worktrees, type Outward } from './worktrees/worktrees';

const MAX_REPOS = 500;

/** Every repository in the project. Their folders never cross as files. */
export class Repos implements Repositories {
  private readonly repos = new Map<string, Repo>();
  private readonly records = new Map<string, RepoRecord>();
  private readonly worktrees: Worktrees;
  private readonly known: KnownFiles;
  private watcher?: HostWatcher;

  constructor(private readonly copy: CopyView) {
    this.known = new KnownFiles(copy, this.repos, (path) => this.discover(path));
    this.worktrees = new Worktrees(copy, this.repos, (paths) => this.ignored(paths));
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
    const outer = nameOf(path) === '.git' ? undefined : this.known.around(path);
    if (outer && readRegular(`${outer.host.layout.gitDir}/index`)?.includes(`${outer.inside}/HEAD\0`)) return false;
    this.add(path).record.stage = 'wanted';
    return true;
  }

  recheckHost(): void {
    for (const repo of this.repos.values()) repo.hostDirty = true;
  }

  needAttention(outward: boolean): boolean {
    for (const repo of this.repos.values()) if (repo.hostDirty || (outward && mayHaveChanged(repo))) return true;
    return false;
  }

  take(reports: Reported[], onAdopted: OnAdopted): Reported[] {
    const reported = new Set(reports.filter(({ version }) => version).map(({ path }) => path));
    const byDepth = (a: string, b: string): number => a.length - b.length;
    for (const { path, version } of reports) {
      const repo = this.repos.get(path);
      if (repo?.record.site && version?.kind === 'folder' && !repo.host) repo.forget();
    }
    for (const path of [...reported].filter((each) => nameOf(each) === 'HEAD').sort(byDepth))
      this.adopt(parentOf(path), reported, onAdopted);
    for (const report of reports.filter(({ path }) => nameOf(path) === '.git').sort((a, b) => byDepth(a.path, b.path)))
      this.adoptPointer(report, reported, onAdopted);
    const touched = new Set<Repo>();
    const touch = (repo: Repo): void => {
      if (touched.has(repo)) return;
      touched.add(repo);
      repo.record.guestDirty = true;
      this.copy.notes.save();
    };
    const rest = reports.filter((report) => {
      const repo = this.owner(report.path);
      if (!repo) return true;
      const name = repo.record.nameOf(report.path);
      touch(repo);
      for (const inner of this.repos.values())
        if (!touched.has(inner) && inner.record.site?.holder === repo.path && concerns(inner.record, name))
          touch(inner);
      // Which branches a repository carries depends on its worktrees.
      const { parent, holder } = repo.record.site ?? {};
      if (parent !== undefined && this.repos.has(parent)) touch(this.repos.get(parent)!);
      if (holder === undefined && /^worktrees\/.*\/(HEAD|gitdir)$/.test(name)) repo.hostDirty = true;
      repo.record.take(report);
      return false;
    });
    for (const { record } of touched) record.files.save();
    for (const { record } of touched) for (const [path, site] of listedOutside(record)) this.adoptOutside(path, site);
    return rest;
  }

  compareListing(listing: Described[]): { rest: Described[]; outdated: string[] } {
    const outdated: string[] = [];
    const listed = new Set<string>();
    const rest = listing.filter(({ path, version }) => {
      const record = this.owner(path)?.record;
      // An earlier release held a new worktree's or submodule's pointer as a file.
      if (!record && nameOf(path) === '.git' && version?.kind === 'file') outdated.push(path);
      if (!record) return true;
      const name = record.nameOf(path);
      listed.add(path);
      if (version && record.keeps(name, version) && !looksSame(version, record.files.versions.get(name)))
        outdated.push(path);
      return false;
    });
    for (const { path, record } of this.repos.values()) {
      if (record.isOutside) continue;
      // Nobody saw it go, so it is copied again.
      if (!(listed.has(path) && listed.has(record.inside('HEAD'))) && !this.copy.holdAt(path)) record.stage = 'wanted';
      for (const name of record.files.versions.keys()) {
        const each = name === POINTER ? path : `${path}/${name}`;
        if (!listed.has(each)) outdated.push(each);
      }
    }
    return { rest, outdated };
  }

  dropGone(sandboxFiles: SandboxFiles, reporter: Reporter): Promise<void> {
    return this.worktrees.dropGone(sandboxFiles, reporter);
  }

  async sendIn(write: Writer, reporter: Reporter): Promise<boolean> {
    let whole = true;
    const wanted = [...this.records.values()].filter(({ stage }) => stage === 'wanted');
    for (const repo of this.repos.values()) {
      const { site, isOutside } = repo.record;
      if (!site || isOutside) continue;
      if (!this.repos.has(site.holder) || wanted.some(({ gitFolder }) => site.folder.startsWith(`${gitFolder}/`)))
        repo.copyAgain();
    }
    const due = this.inOrder().filter(({ hostDirty }) => hostDirty);
    // A new worktree needs its parent inside.
    const isNewWorktree = (repo: Repo): number => Number(repo.record.stage === 'wanted' && canBeLinked(repo));
    for (const repo of due.sort((a, b) => isNewWorktree(a) - isNewWorktree(b)))
      whole = (await repo.sendIn(write, reporter)) && whole;
    for (const repo of due) await this.worktrees.listOthers(repo, write);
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
    const outward = { sandboxFiles, reporter, held };
    for (const repo of this.inOrder()) if (mayHaveChanged(repo)) await this.prepareOne(repo, outward);
  }

  async sendOut(
    sandboxFiles: SandboxFiles | undefined,
    reporter: Reporter,
    held: Hold[],
    approved: ReadonlySet<string> = new Set(),
  ): Promise<void> {
    const outward = { sandboxFiles, reporter, held, approved };
    await this.worktrees.remove(outward);
    for (const repo of this.inOrder()) {
      const { record } = repo;
      // A new repository's folder has only just landed, as has a new worktree's branch.
      if (mayHaveChanged(repo) && record.stage === 'made' && !repo.host) {
        const linked = record.site?.parent !== undefined;
        if (linked) await this.worktrees.add(repo, outward);
        if (!linked || (sandboxFiles && record.hasBase)) await this.prepareOne(repo, outward);
      }
      await repo.sendOut(reporter, held, approved);
      // It may have waited for a branch that has landed now.
      if (record.stage === 'wanted' && record.site) repo.hostDirty = true;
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
    const record = this.owner(path)?.record;
    return record?.files.versions.size === 0 && !record.parent;
  }

  unlanded(): string[] {
    return [...this.repos.values()].flatMap((repo) => repo.unlanded ?? []);
  }

  anyJustLost(): boolean {
    return [...this.repos.values()].some((repo) => repo.justLost);
  }

  async removedByCheckout(): Promise<Set<string>> {
    const removed = await Promise.all([...this.repos.values()].map((repo) => orElse(repo.removedByCheckout(), [])));
    return new Set([...removed.flat(), ...this.worktrees.removedWithWorktrees()]);
  }

  async removedByCommit(): Promise<Set<string>> {
    return new Set(
      (await Promise.all([...this.repos.values()].map((repo) => orElse(repo.removedByCommit(), [])))).flat(),
    );
  }

  deletionsTiedTo(path: string): string[] {
    return this.repos.get(path)?.record.tiedDeletions ?? [];
  }

  inHistory(steps: Step[]): Promise<Set<string>> {
    return this.known.inHistory(steps);
  }

  ignored(paths: string[]): Promise<Set<string>> {
    return this.known.ignored(paths);
  }

  tracks(path: string): Promise<boolean> {
    return this.known.tracks(path);
  }

  sharesThroughGit(path: string, entry: HostEntry): Promise<boolean> {
    return this.known.sharesThroughGit(path, entry);
  }

  trackedPrivateFolders(): Promise<Set<string>> {
    return this.known.trackedPrivateFolders();
  }

  /** The repository whose git folder is, or holds, this path. */
  private owner(path: string): Repo | undefined {
    for (const repo of this.repos.values()) if (isAtOrBelow(repo.path, path)) return repo;
    return undefined;
  }

  /** Each comes after the one that its git folder lies in. */
  private inOrder(): Repo[] {
    const depth = ({ record }: Repo): number => record.site?.folder.length ?? 0;
    return [...this.repos.values()].sort((a, b) => depth(a) - depth(b));
  }

  private async prepareOne(repo: Repo, outward: Outward): Promise<void> {
    if (!(await this.worktrees.prepare(repo, outward)))
      await repo.prepare(outward.sandboxFiles, outward.reporter, outward.held);
  }

  private add(path: string): Repo {
    const record = new RepoRecord(this.copy, path, this.records);
    const repo: Repo = new Repo(record, {
      watcher: () => this.watcher,
      relativesOf: (host) => this.worktrees.relativesOf(repo, host),
      siteFor: (host) => siteForHosts(repo, host, [...this.repos.values()]),
      enclosing: () => this.known.around(parentOf(path))?.host,
      remove: () => [this.repos, this.records].forEach((map) => map.delete(path)),
    });
    this.records.set(path, record);
    this.repos.set(path, repo);
    return repo;
  }

  /** Takes on a `.git` file that leads into one of the sandbox's git folders. Any other stays an ordinary, held file. */
  private adoptPointer(report: Reported, reported: ReadonlySet<string>, onAdopted: OnAdopted): void {
    const { path } = report;
    const site = siteNamedBy(this.copy, report, [...this.records.values()]);
    const known = this.owner(path)?.record;
    // A worktree that is removed and made again may get another name in the git folder.
    if (site && known?.path === path && known.parent && known.parent.path === site.parent) known.site = site;
    if (!site || known || this.repos.size >= MAX_REPOS || !isFree(this.copy, path)) return;
    Object.assign(this.add(path).record, { stage: 'made', site });
    onAdopted(path, reported);
  }

  private adoptOutside(path: string, site: Site): void {
    const known = this.records.get(path);
    if (known && !isConnected(known)) known.site = site;
    if (!known && this.repos.size < MAX_REPOS) Object.assign(this.add(path).record, { stage: 'made', site });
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
}

/** No report of the project's files tells of a worktree outside it. */
function mayHaveChanged({ record }: Repo): boolean {
  return record.guestDirty || record.isOutside;
}

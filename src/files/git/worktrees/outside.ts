// A linked worktree that the sandbox made outside the project. No gate covers its folder, so the host keeps a record of
// its files until the user decides.
import { mkdirSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { errnoOf } from '../../../base/errors';
import { isWithin } from '../../../base/paths';
import { plural, printable } from '../../../base/text';
import { hasPlaceholder } from '../../dotenv/mask';
import type { Step } from '../../host/landing';
import { removeFile } from '../../host/staging';
import { HostTree, lookAt, namesIn } from '../../host/tree';
import { ancestorsOf, below, parentOf } from '../../names';
import { isInGitFolder } from '../../rules/guards';
import { objectionTo } from '../../rules/objection';
import { createClassifier, foldPath, isDotenv } from '../../rules/patterns';
import { Scope } from '../../rules/scope';
import { keepAside } from '../../sync/damage';
import type { Reported, SandboxFiles } from '../../sync/transport/sandbox-files';
import type { Reporter } from '../../types';
import { looksSame } from '../../version';
import type { GitHold } from '../crossing/git-holds';
import { currentBranchName } from '../crossing/switches';
import type { HostRepo } from '../host-repo';
import { findLayout } from '../layout';
import { RecordedFiles } from '../recorded-files';
import { POINTER, type RepoRecord } from '../repo-record';
import { GitError } from '../run';
import type { RepoState } from '../state';
import { flaggedAmong, worktreeHold, type WorktreeFile } from './arrival';

/** The guest wants a name for each folder that it watches. */
const MARKER = 'worktree';
/** A login shell, Python or Go looks in these as soon as they exist. */
const FOUND_BY_NAME = /^(s?bin|lib|go|library|applications)$/;
const MOVE_IT = 'Move it inside the sandbox with `git worktree move`';
const builtIn = createClassifier();

export class OutsideWorktree {
  /** From the project, as in `../fix`. */
  readonly name: string;
  private readonly files: RecordedFiles;
  private readonly scope: Scope;
  /** The folder in the running sandbox, since the `gitdir` file was last written. */
  private watched?: { sandbox: SandboxFiles; folder: SandboxFiles; since: unknown };
  private judged?: { of: string; hold: GitHold };
  /** Paths whose content the record lacks. */
  private readonly unfetched = new Set<string>();

  constructor(private readonly record: RepoRecord) {
    const { store, scope } = record.copy;
    this.name = parentOf(record.path);
    this.files = new RecordedFiles(`${record.folder}/outside`);
    this.scope = new Scope(resolve(store.root, this.name), { ...scope.rules, read: [], share: [] }, false);
    this.scope.trackedFolders = scope.trackedFolders;
  }

  /** Why it can never be made on the host. The sandbox reads this, so it goes by spelling alone. */
  get misplaced(): string | undefined {
    const { store, scope } = this.record.copy;
    const [, ...names] = this.name.split('/');
    const folder = resolve(store.root, this.name);
    if (names.length === 0 || names.includes('..')) return 'it is not beside the project';
    if ([...scope.rules.write, ...scope.rules.read].some((other) => isWithin(other, folder) || isWithin(folder, other)))
      return 'the policy already gives the sandbox that folder';
    const special = names.find(
      (name) =>
        name.startsWith('.') ||
        FOUND_BY_NAME.test(foldPath(name)) ||
        (builtIn.heldAsLink(name) ?? builtIn.hidden(name) ?? builtIn.private(name)),
    );
    const searched = (process.env.PATH ?? '').split(':').some((each) => each !== '' && isWithin(folder, each));
    return special !== undefined || searched ? 'programs on your computer may run what is in such a folder' : undefined;
  }

  /** Brings the record up to date. With `afresh`, it does not rely on the guest's watch. */
  async refresh(sandbox: SandboxFiles | undefined, afresh = false): Promise<void> {
    if (!sandbox || this.misplaced) return;
    const { files, unfetched } = this;
    const since = this.record.shadow.versions.get('gitdir');
    const seenBefore = this.watched?.sandbox === sandbox;
    if (!seenBefore || afresh || this.watched!.since !== since) {
      const folder = sandbox.beside(this.name);
      const listing = (await folder.open(MARKER, this.scope.skipRules())) ?? [];
      // The sandbox's /tmp ends with it. Nobody saw these files go, so the record stays.
      if (listing.length === 0 && !seenBefore) return;
      const listed = new Set(listing.map(({ path }) => path));
      for (const path of [...files.versions.keys()]) if (!listed.has(path)) files.put(path, undefined);
      for (const { path, version } of listing)
        if (version && !looksSame(version, files.versions.get(path))) unfetched.add(path);
      this.watched = { sandbox, folder, since };
    }
    const reports = await this.watched!.folder.collect(false, [...unfetched]);
    unfetched.clear();
    for (const { path, version, staged, error, obstacle } of reports) {
      if (error || (obstacle && obstacle !== 'special')) unfetched.add(path);
      else files.put(path, version, staged);
    }
    files.save();
  }

  /** Git has put no work tree there, or that was deleted. */
  get isEmpty(): boolean {
    return !this.misplaced && this.files.versions.size === 0 && this.unfetched.size === 0;
  }

  /** Every command's end asks, so its files are judged again only when they have changed, or with `afresh`. */
  async hold(parent: HostRepo, guest: RepoState, afresh: boolean): Promise<GitHold> {
    const { record, name, misplaced } = this;
    const branch = currentBranchName(guest.keys);
    if (misplaced) {
      const what = `it is a worktree that only the sandbox has. It cannot be applied, since ${misplaced}. Commits on a branch land. To keep more, commit it, or move the worktree into the project`;
      return worktreeHold(record, name, what, [], [`on ${branch}`]);
    }
    const of = `${this.files.revision} ${branch}`;
    if (this.judged?.of === of && !afresh) return this.judged.hold;
    const files = this.landing().flatMap(({ path, version, staged }): WorktreeFile[] =>
      version!.kind === 'folder' ? [] : [{ name: path, version: version!, content: staged! }],
    );
    const masked = files.filter(({ name }) => isDotenv(name) && hasPlaceholder(String(this.files.read(name))));
    const notes = [
      `on ${branch}, with ${plural(files.length, 'file')}`,
      ...masked.map((file) => `${printable(file.name, 500)} has placeholders in the place of your secrets`),
    ];
    const what =
      'it is a worktree outside the project, and applying this makes it on your computer. Commits on its branch land meanwhile';
    this.judged = { of, hold: worktreeHold(record, name, what, await flaggedAmong(record, parent, files), notes) };
    return this.judged.hold;
  }

  /** Makes its folder on the host, which must not exist, and lands its files there. */
  async land(parent: HostRepo, reporter: Reporter): Promise<void> {
    const { store } = this.record.copy;
    const obstacle = this.misplaced ?? (await this.whatWouldBeLost()) ?? this.whatIsInTheWay(parent);
    if (obstacle) throw new GitError(obstacle);
    const folder = resolve(store.root, this.name);
    try {
      mkdirSync(dirname(folder), { recursive: true });
      mkdirSync(folder);
    } catch (error) {
      throw new GitError(`your computer could not make ${folder} (${errnoOf(error)}). ${MOVE_IT}`);
    }
    const steps = this.landing().map(({ path, version, staged }): Step => ({
      path: below(this.name, path),
      after: version,
      staged: version!.kind === 'file' ? store.staging.copyOf(staged!) : undefined,
    }));
    const entry = store.history.entryFor(reporter.author);
    const outcomes = await store.landing.land(steps, entry);
    for (const { staged } of steps) removeFile(staged);
    store.listener.entryChanged(entry);
    for (const [path, outcome] of outcomes) {
      if (outcome.result === 'landed') continue;
      const { reason } = objectionTo(outcome);
      throw new GitError(`${printable(path, 300)} did not land: ${reason}. Delete ${folder} before you apply it again`);
    }
  }

  /** Deletes its folder inside. After an apply, what has changed there since is set aside first. */
  async retire(sandbox: SandboxFiles, applied: boolean, reporter: Reporter): Promise<void> {
    if (this.misplaced) return;
    await this.refresh(sandbox, true);
    const tree = new HostTree(this.record.copy.store.root);
    const differs = ({ path, version }: Reported): boolean => {
      const landed = tree.entry(below(this.name, path));
      return (
        !landed ||
        !looksSame({ ...version!, mtime: landed.mtime }, landed) ||
        (Math.abs(landed.mtime - version!.mtime) > 1 && landed.kind === 'file')
      );
    };
    if (applied)
      await this.setAside(this.landing().filter(differs), 'changed in the sandbox after you applied it', reporter);
    const folder = sandbox.beside(this.name);
    await folder.write([{ path: '', force: true }]);
    // This ends the guest's watch.
    await folder.open(MARKER, this.scope.skipRules());
    await folder.collect(false, []);
  }

  /** For one that git no longer lists inside. */
  async abandon(sandbox: SandboxFiles, reporter: Reporter): Promise<void> {
    await this.refresh(sandbox, true);
    await this.setAside(this.landing(), 'is no worktree any more, and had not reached your computer', reporter);
  }

  private async setAside(entries: Reported[], why: string, reporter: Reporter): Promise<void> {
    if (entries.every(({ version }) => version!.kind === 'folder')) return;
    const parents = new Set(entries.flatMap(({ path }) => [...ancestorsOf(path)]));
    const all = this.landing().filter(({ path }) => parents.has(path));
    const folder = await keepAside(this.record.copy.store, [
      ...all,
      ...entries.filter(({ path }) => !parents.has(path)),
    ]);
    const reason = `${printable(this.name, 300)} ${why}. Those files are in ${folder} for 14 days, unreviewed.`;
    reporter.record({ kind: 'file', verdict: 'allowed', code: 'copy-set-aside', severity: 'notice', reason });
    reporter.tell(reason);
  }

  /** All but private folders and git's own. Each `staged` is the record's own file. */
  private landing(): Reported[] {
    const { files, scope } = this;
    scope.forget();
    return [...files.versions]
      .filter(
        ([path]) => !isInGitFolder(path) && scope.placeOf(path, (other) => files.versions.has(other)) === 'synced',
      )
      .map(([path, version]) => ({ path, version, staged: files.fileOf(path) }));
  }

  private async whatWouldBeLost(): Promise<string | undefined> {
    const paths = [...this.files.versions.keys()];
    const [unfetched] = this.unfetched;
    if (unfetched !== undefined) return `its ${printable(unfetched, 200)} is unreadable or too large`;
    const nested = paths.find((path) => path !== POINTER && isInGitFolder(path));
    if (nested !== undefined)
      return `its ${printable(nested, 200)} is a repository, whose commits would be lost. Push them and delete it first`;
    const [open] = (await this.watched?.folder.busy(paths))?.open ?? [];
    return open && `a program in the sandbox has its ${printable(open, 200)} open for writing`;
  }

  /** A folder on the way must be new, or have only this repository's worktrees: any other may be someone's project. */
  private whatIsInTheWay(parent: HostRepo): string | undefined {
    const { root } = this.record.copy.store;
    const folder = resolve(root, this.name);
    if (lookAt(folder)) return `${folder} exists on your computer, and stays as it is. ${MOVE_IT}`;
    const tree = new HostTree(root);
    const holdsOnlyWorktrees = (path: string): boolean =>
      tree.isFolder(path) &&
      (namesIn(tree.absolute(path)) ?? ['']).every((name) => {
        const inner = below(path, name);
        if (name === '.DS_Store' || findLayout(root, `${inner}/.git`)?.commonDir === parent.layout.commonDir)
          return true;
        return name !== '' && name !== '.git' && holdsOnlyWorktrees(inner);
      });
    const nearest = [...ancestorsOf(this.name)].find((path) => path !== '..' && lookAt(tree.absolute(path)));
    const linked = [...ancestorsOf(this.name)].some((path) => lookAt(tree.absolute(path)) && !tree.isFolder(path));
    return nearest !== undefined && (linked || !holdsOnlyWorktrees(nearest))
      ? `it lies in your ${resolve(root, nearest)}, which has other files than this repository's worktrees. ${MOVE_IT}`
      : undefined;
  }
}

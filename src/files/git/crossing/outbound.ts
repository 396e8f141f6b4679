import { plural, printable } from '../../../base/text';
import { textOfBytes } from '../../review/preview';
import { threeWay } from '../../sync/decide';
import type { SandboxFiles } from '../../sync/transport/sandbox-files';
import type { Reporter } from '../../types';
import { isHarmless, isPartial } from '../config';
import { changesInNewCommits, type TreeChange } from '../content';
import type { HostRepo } from '../host-repo';
import { excluding, missingAmong, objectsNamed, Quarantine, typesOf } from '../objects';
import type { RepoRecord } from '../repo-record';
import { GitError, lines, linesOf } from '../run';
import { isOid, kindOf, nameIn, ofKind, TEXT_FILES, valuesAfter, type KeyChange, type RepoState } from '../state';
import { changesToCarry } from '../worktrees/sharing';
import { checkIndex, concernsOf, type Concern, type Relatives } from './concerns';
import { digestOf, reviewPathOf, settingsHold, type GitHold } from './git-holds';
import { fetchLargeFiles, usesLargeFiles } from './lfs';
import { removedByCheckout, removedByCommit, tiedDeletions } from './removals';
import { currentBranchKey, currentBranchName, isBranchKey, unfollowedSwitch } from './switches';
import { changeHost } from './to-host';

const SHOWN_CONCERNS = 20;
const HARMLESS_FILES = [...TEXT_FILES, 'info/exclude'];

/** What the sandbox did to one repository since the base, on its way to the host. */
export class Outbound {
  /** Refs, stashes and index entries. */
  private readonly transaction: KeyChange[] = [];
  private readonly settings: KeyChange[] = [];
  /** Keys that need no landing, or where the host's value stays. */
  private readonly settled: KeyChange[] = [];
  private readonly overruled: KeyChange[] = [];
  /** Roots of a shallow clone that the sandbox no longer has as roots. */
  private readonly uprooted: KeyChange[] = [];
  private readonly rescued = new Map<string, string>();
  private committed: TreeChange[] = [];
  /** The transaction brings commits to a branch, or moves one that the host has. */
  private movesBranch = false;
  private quarantine!: Quarantine;
  private readonly partial: boolean;

  constructor(
    private readonly repo: RepoRecord,
    private readonly host: HostRepo,
    private readonly hostState: RepoState,
    private readonly guest: RepoState,
    private readonly relatives: Relatives,
  ) {
    this.partial = isPartial(hostState.config);
    const untouched = repo.isFresh;
    for (const { key, from, to } of changesToCarry(repo, guest.keys)) {
      const kind = kindOf(key);
      const change = { key, from: hostState.keys.get(key), to };
      const move = threeWay(untouched && key === 'ref:HEAD' ? change.from : from, change.from, to);
      if (move === 'settle') this.settled.push(change);
      else if (kind === 'shallow' && to === undefined) this.uprooted.push(change);
      else if (kind === 'config' || kind === 'file') this.settings.push(change);
      else (move === 'land' ? this.transaction : this.overruled).push(change);
    }
    // What was already held as it is now was made before the switch.
    if (!untouched && repo.copy.holdAt(repo.path)?.git?.digest !== digestOf(this.transaction))
      repo.switched ??= unfollowedSwitch(repo.base, hostState.keys, guest.keys);
  }

  /** Fetches and verifies the objects. Without a sandbox, those in quarantine must do. */
  async prepare(sandboxFiles: SandboxFiles | undefined): Promise<void> {
    try {
      await this.gather(sandboxFiles);
    } catch (error) {
      if (!this.partial || !(error instanceof GitError)) throw error;
      // What arrived may have holes, and must be asked for again.
      Quarantine.empty(this.repo.quarantineFolder);
      throw new GitError(
        `${error.message} (this is a partial clone: run \`git fetch\` outside the sandbox, then apply)`,
      );
    }
  }

  private async gather(sandboxFiles: SandboxFiles | undefined): Promise<void> {
    const { repo, transaction } = this;
    if (this.uprooted.length > 0) transaction.push(...(await this.deepen(sandboxFiles)));
    const { git } = (this.quarantine = this.quarantineAfter(transaction));
    const { tips, blobs } = objectsNamed([...transaction, ...ofKind(this.overruled, 'ref')], this.partial);
    await this.fetch(sandboxFiles, [...tips, ...blobs], excluding(repo.base));
    // A blob of an old commit counts as one that both sides have.
    if (this.partial) await this.fetch(sandboxFiles, blobs, []);
    if (this.partial) await this.quarantine.checkLinks(tips);
    await checkIndex(git, transaction, blobs);
    this.movesBranch = repo.switched !== undefined && (await this.findBranchMove());
    await this.rescueCommits();
    this.committed = await changesInNewCommits(git, objectsNamed(transaction).tips);
    if (sandboxFiles && usesLargeFiles(this.guest.config))
      await fetchLargeFiles(this.host, git, sandboxFiles, (repo.parent ?? repo).gitFolder, transaction);
  }

  removedByCheckout(): Promise<string[]> {
    return removedByCheckout(this.repo, this.quarantine.git, this.guest, this.committed);
  }

  /** None if the commits will not land on their branch, since the deletions must then wait with them. */
  async removedByCommit(): Promise<string[]> {
    if (this.overruled.some(({ key }) => isBranchKey(key)) || (await this.concerns()).length > 0) return [];
    return removedByCommit(this.repo, this.quarantine.git, this.guest);
  }

  /** Lands what may land, and returns the rest. `approved` has the digests that the user has applied. */
  async finish(reporter: Reporter, approved: ReadonlySet<string>): Promise<GitHold[]> {
    const { repo, host, transaction } = this;
    const holds: GitHold[] = [];
    const landing: KeyChange[] = [];
    const offer = (hold: GitHold | undefined, changes: KeyChange[]): boolean => {
      if (hold && !approved.has(hold.git.digest)) return !holds.push(hold);
      for (const change of changes) landing.push(change);
      return true;
    };
    const accepted = offer(await this.transactionHold(), transaction);
    const risky = this.settings.filter((change) => !this.isHarmless(change));
    offer(
      undefined,
      this.settings.filter((change) => !risky.includes(change)),
    );
    for (const path of new Set(risky.map(({ key }) => reviewPathOf(repo.path, key)))) {
      const changes = risky.filter(({ key }) => reviewPathOf(repo.path, key) === path);
      offer(settingsHold(repo.path, path, changes), changes);
    }

    if (landing.length > 0) {
      const { tips, blobs } = objectsNamed(landing, this.partial);
      const roots = landing.filter((change) => this.uprooted.includes(change)).map(({ key }) => nameIn(key));
      await this.quarantine.fillIn([...roots, ...(this.partial ? await missingAmong(host.git, blobs) : [])]);
      await this.quarantine.release([...tips, ...blobs]);
      repo.noteIntroduced(ofKind(landing, 'index'));
      const { history, listener } = repo.copy.store;
      const entry = history.entryFor(reporter.author);
      // Written first: undo skips a change that turns out not to have happened.
      entry.recordGit(repo.path, landing);
      entry.save();
      await changeHost(host, this.hostState, landing, `bulkhead: ${printable(reporter.author.line, 200)}`);
      listener.entryChanged(entry);
    }
    const done = [...this.settled, ...landing, ...(accepted ? this.overruled : [])];
    repo.settled(done.map(({ key }) => ({ key, to: this.guest.keys.get(key) })));
    if (accepted) {
      Quarantine.empty(repo.quarantineFolder);
      repo.transactionEnded();
      this.reportOverruled(reporter);
    }
    return holds;
  }

  private async fetch(sandboxFiles: SandboxFiles | undefined, wanted: string[], known: string[]): Promise<void> {
    const missing = await missingAmong(this.quarantine.git, wanted);
    if (missing.length === 0) return;
    if (!sandboxFiles) throw new GitError('its objects are still in the sandbox');
    const pack = await sandboxFiles.pack(this.repo.gitFolder, [...missing, ...known]);
    if (!pack) throw new GitError('git in the sandbox could not pack its new objects');
    await this.quarantine.admit(pack);
  }

  private quarantineAfter(changes: KeyChange[]): Quarantine {
    return new Quarantine(
      this.host,
      this.repo.quarantineFolder,
      valuesAfter(this.hostState.keys, changes, 'shallow').keys(),
      this.partial,
    );
  }

  /** Fetches the history below the old roots. One that the sandbox has merely pruned stays a root on the host. */
  private async deepen(sandboxFiles: SandboxFiles | undefined): Promise<KeyChange[]> {
    const quarantine = this.quarantineAfter([...this.transaction, ...this.uprooted]);
    const parents = this.uprooted.map(({ key }) => `${nameIn(key)}^`);
    let types = await typesOf(quarantine.git, parents);
    const pack =
      types.includes('missing') &&
      (await sandboxFiles?.pack(
        this.repo.gitFolder,
        this.uprooted.map(({ key }) => nameIn(key)),
      ));
    if (pack) {
      await quarantine.admit(pack);
      types = await typesOf(quarantine.git, parents);
    }
    return this.uprooted.filter((_, at) => types[at] === 'commit');
  }

  private async findBranchMove(): Promise<boolean> {
    const moves = this.transaction.filter(({ key, to }) => isBranchKey(key) && isOid(to));
    if (moves.some(({ from }) => from !== undefined)) return true;
    const input = lines(objectsNamed(moves).tips);
    return (
      (await this.quarantine.git(['rev-list', '--max-count=1', '--stdin', '--not', '--all'], { input })).length > 0
    );
  }

  /** Where both sides moved a branch, the host's stays, and the sandbox's commits get a branch of their own. */
  private async rescueCommits(): Promise<void> {
    for (const { key, to } of this.overruled) {
      if (!isOid(to) || !/^ref:(HEAD$|refs\/(?!remotes\/))/.test(key)) continue;
      if ((await this.quarantine.git(['rev-list', '--max-count=1', to, '--not', '--all'])).length === 0) continue;
      const name = `bulkhead-${nameIn(key)
        .replace(/^refs\/\w+\//, '')
        .replaceAll('/', '-')}-${to.slice(0, 8)}`;
      const folder = /^ref:refs\/(tags|notes)\//.exec(key)?.[1] ?? 'heads';
      this.transaction.push({ key: `ref:refs/${folder}/${name}`, to });
      this.rescued.set(nameIn(key), folder === 'notes' ? `refs/notes/${name}` : name);
    }
  }

  private reportOverruled(reporter: Reporter): void {
    const [ours, theirs] = [this.hostState.keys, this.guest.keys];
    if (this.overruled.some(({ key }) => key === 'ref:HEAD') && currentBranchKey(ours) !== currentBranchKey(theirs))
      reporter.tell(
        `You switched to ${printable(currentBranchName(ours), 200)} meanwhile, so both sides are there now. \`git status\` shows what the command's own switch left behind.`,
      );
    for (const [ref, name] of this.rescued) {
      const reason = `You moved ${ref} meanwhile, and its commits stay. The sandbox's commits are on ${name}: merge or cherry-pick them.`;
      reporter.record({
        kind: 'file',
        verdict: 'held',
        code: 'held-conflict',
        severity: 'notice',
        path: this.repo.path,
        reason,
      });
      reporter.tell(reason);
    }
  }

  private isHarmless({ key, from, to }: KeyChange): boolean {
    const { repo, hostState } = this;
    if (from !== repo.base.get(key) && !repo.isFresh) return false;
    if (kindOf(key) === 'file') return HARMLESS_FILES.includes(nameIn(key)) && !to?.startsWith('link:');
    const config = repo.isFresh ? this.guest.config : hostState.config;
    const remotes = new Set([...config.keys()].flatMap((name) => /^remote\.([\w.-]+)\.url$/.exec(name)?.[1] ?? []));
    return isHarmless(nameIn(key), JSON.parse(to ?? '[]') as string[], remotes, repo.isFresh && from === undefined);
  }

  private async concerns(): Promise<Concern[]> {
    const { repo, host, transaction: changes, hostState, guest, committed, relatives } = this;
    const { copy, prefix, switched } = repo;
    if (changes.length === 0) return [];
    const { git } = this.quarantine;
    const reasons: string[] = [];
    if (switched && this.movesBranch)
      reasons.push(
        `you switched ${switched} while the command ran, so its commits may be on the wrong branch and carry the other's changes. Discarding this drops the commits and keeps the files, to commit again`,
      );
    const tied = (repo.tiedDeletions = tiedDeletions(repo, changes));
    if (tied.length > 0)
      reasons.push(`they go with the deletion of ${plural(tied.length, 'file')} that your computer still has`);
    return [
      ...reasons.map((reason) => ({ reason })),
      ...(await concernsOf({ copy, host, git, prefix, relatives, changes, hostState, guest, committed })),
    ];
  }

  private async transactionHold(): Promise<GitHold | undefined> {
    const { repo, transaction: changes } = this;
    const { git } = this.quarantine;
    const concerns = await this.concerns();
    const [first] = concerns;
    if (!first) return undefined;
    const refs = changes.filter(({ key }) => kindOf(key) !== 'index');
    const side = (pick: 'from' | 'to'): string =>
      lines(
        refs
          .filter((change) => change[pick] !== undefined)
          .map((change) => `${change.key.replace(/^ref:/, '')} ${change[pick]}`),
      );
    const tips = objectsNamed(changes).tips;
    const commits =
      tips.length > 0
        ? linesOf(
            await git(['log', '--max-count=50', '--format=commit %h %s', '--stdin', '--not', '--all'], {
              input: lines(tips),
            }),
          )
        : [];
    const details = await Promise.all(concerns.slice(0, SHOWN_CONCERNS).map((concern) => this.describe(concern)));
    const more =
      concerns.length > SHOWN_CONCERNS ? [`\nand ${plural(concerns.length - SHOWN_CONCERNS, 'more reason')}`] : [];
    const after =
      side('to') +
      lines([...commits, `${plural(changes.length - refs.length, 'path')} changed in the index`, ...details, ...more]);
    const reason = `commits, refs and the index wait, because ${first.reason}${concerns.length > 1 ? ` (and ${concerns.length - 1} more)` : ''}`;
    return {
      path: repo.path,
      change: 'modified',
      code: 'held-git',
      reason,
      git: { repo: repo.path, digest: digestOf(changes), before: side('from'), after },
    };
  }

  private async describe({ reason, content }: Concern): Promise<string> {
    const shown = content?.mode && (await this.quarantine.git(['cat-file', 'blob', content.oid], { lenient: true }));
    return `\nHeld because ${reason}${shown ? `\n${textOfBytes(shown, 64 * 1024)}` : ''}`;
  }
}

import { shortHash } from '../../../base/paths';
import { plural, printable } from '../../../base/text';
import { below } from '../../names';
import type { Hold } from '../../review/holds';
import { textOfBytes } from '../../review/preview';
import { threeWay } from '../../sync/decide';
import type { SandboxFiles } from '../../sync/transport/sandbox-files';
import type { Reporter } from '../../types';
import { changeKind } from '../../version';
import { isHarmless, isPartial } from '../config';
import { changesInNewCommits, deletedBetween, type TreeChange } from '../content';
import type { HostRepo } from '../host-repo';
import { excluding, missingAmong, objectsNamed, Quarantine, typesOf } from '../objects';
import type { RepoRecord } from '../repo-record';
import { GitError, lines, linesOf } from '../run';
import {
  changesBetween,
  headOf,
  isOid,
  kindOf,
  MERGE_FILES,
  nameIn,
  ofKind,
  plainFile,
  valuesAfter,
  type KeyChange,
  type RepoState,
} from '../state';
import { checkIndex, concernsOf, type Concern } from './concerns';
import { fetchLargeFiles, usesLargeFiles } from './lfs';
import { changeHost } from './to-host';

const SHOWN_CONCERNS = 20;
const HARMLESS_FILES = [...MERGE_FILES, 'info/exclude'];

export type GitHold = Omit<Hold, 'storage' | 'marker' | 'command'> & Required<Pick<Hold, 'git'>>;

/** The path under which a key's change is reviewed. Refs, stashes and the index are one transaction. */
export function reviewPathOf(repo: string, key: string): string {
  if (kindOf(key) === 'config') return `${repo}/config`;
  return kindOf(key) === 'file' ? `${repo}/${nameIn(key)}` : repo;
}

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
  private quarantine!: Quarantine;
  private readonly partial: boolean;

  constructor(
    private readonly repo: RepoRecord,
    private readonly host: HostRepo,
    private readonly hostState: RepoState,
    private readonly guest: RepoState,
    private readonly workTrees: () => string[],
  ) {
    this.partial = isPartial(hostState.config);
    const untouched = repo.isFresh;
    for (const { key, from, to } of changesBetween(repo.base, guest.keys)) {
      const kind = kindOf(key);
      const change = { key, from: hostState.keys.get(key), to };
      const move = threeWay(untouched && key === 'ref:HEAD' ? change.from : from, change.from, to);
      if (move === 'settle') this.settled.push(change);
      else if (kind === 'shallow' && to === undefined) this.uprooted.push(change);
      else if (kind === 'config' || kind === 'file') this.settings.push(change);
      else (move === 'land' ? this.transaction : this.overruled).push(change);
    }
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
    await this.rescueCommits();
    this.committed = await changesInNewCommits(git, objectsNamed(transaction).tips);
    if (sandboxFiles && usesLargeFiles(this.guest.config))
      await fetchLargeFiles(this.host, git, sandboxFiles, repo.path, transaction);
  }

  /** Workspace paths that are gone only because HEAD moved within history that the host has. */
  async removedByCheckout(): Promise<string[]> {
    const [from, to, { prefix }] = [headOf(this.repo.base), headOf(this.guest.keys), this.repo];
    if (!from || !to || from === to || prefix === undefined) return [];
    const { git } = this.quarantine;
    if ((await git(['rev-list', '--max-parents=0', to, '--not', '--all'])).length > 0) return [];
    const deliberate = new Set(this.committed.filter(({ mode }) => mode === 0).map(({ path }) => path));
    return (await deletedBetween(git, from, to))
      .filter((path) => !deliberate.has(path))
      .map((path) => below(prefix, path));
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
      offer(this.settingsHold(path, changes), changes);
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
      this.reportOverruled(reporter);
    }
    return holds;
  }

  private async fetch(sandboxFiles: SandboxFiles | undefined, wanted: string[], known: string[]): Promise<void> {
    const missing = await missingAmong(this.quarantine.git, wanted);
    if (missing.length === 0) return;
    if (!sandboxFiles) throw new GitError('its objects are still in the sandbox');
    const pack = await sandboxFiles.pack(this.repo.path, [...missing, ...known]);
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
        this.repo.path,
        this.uprooted.map(({ key }) => nameIn(key)),
      ));
    if (pack) {
      await quarantine.admit(pack);
      types = await typesOf(quarantine.git, parents);
    }
    return this.uprooted.filter((_, at) => types[at] === 'commit');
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

  private async transactionHold(): Promise<GitHold | undefined> {
    const { repo, host, transaction: changes, guest, committed } = this;
    if (changes.length === 0) return undefined;
    const { git } = this.quarantine;
    const concerns = await concernsOf({
      copy: repo.copy,
      host,
      git,
      prefix: repo.prefix,
      workTrees: this.workTrees,
      changes,
      hostState: this.hostState,
      guest,
      committed,
    });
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

  private settingsHold(path: string, changes: KeyChange[]): GitHold {
    const isConfig = kindOf(changes[0]!.key) === 'config';
    const text = (pick: 'from' | 'to'): string | undefined => {
      if (isConfig)
        return lines(
          changes.flatMap((change) =>
            (JSON.parse(change[pick] ?? '[]') as string[]).map((value) => `${nameIn(change.key)} = ${value}`),
          ),
        );
      const value = changes[0]![pick];
      const file = value === undefined ? undefined : plainFile(value);
      return file && ('link' in file ? `a link to ${file.link}\n` : textOfBytes(file.content));
    };
    const [before, after] = [text('from'), text('to')];
    const keys = changes
      .slice(0, 3)
      .map(({ key }) => nameIn(key))
      .join(', ');
    const reason = isConfig
      ? `git's configuration can run programs and redirect pushes (${keys})`
      : 'git runs or obeys it on the host';
    return {
      path,
      change: changeKind(before, after),
      code: 'held-config',
      reason,
      git: { repo: this.repo.path, digest: digestOf(changes), before, after },
    };
  }
}

function digestOf(changes: KeyChange[]): string {
  return shortHash(JSON.stringify(changes.map(({ key, to }) => [key, to]).sort()));
}

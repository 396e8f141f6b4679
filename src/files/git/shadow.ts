import { Spare } from '../../base/memory/spare';
import { below } from '../names';
import type { Version } from '../version';
import { configOf, hashNameIn, isOn, otherRefFormat, readSettings, type Config, type Setting } from './config';
import { parseIndex, PartialIndexError, type HashName, type Index } from './index-file';
import { isOwnToWorktree } from './layout';
import type { RecordedFiles } from './recorded-files';
import { GitError, type Git } from './run';
import { assembleState, CONFIG_FILES, isStateFile, type RepoFiles, type RepoState } from './state';

/** Written into each repository inside. Without it, the folder was deleted and made again. */
export const REPO_MARKER = 'bulkhead-copy';
/** Their lists of steps can name programs, so they never cross. */
export const REBASE_FOLDERS = ['rebase-merge', 'rebase-apply'];
export const SEQUENCER = 'sequencer';

/** Where a git folder keeps those of its linked worktrees and submodules. */
const NESTED = /^(worktrees|modules)\//;

export function isShadowed(name: string, version: Version | undefined): boolean {
  // A submodule's name may hold slashes, so any end of the path may be the file's name.
  if (NESTED.test(name))
    return [...name.matchAll(/\//g)].slice(1).some(({ index }) => isState(name.slice(index + 1), version));
  return isState(name, version);
}

function isState(name: string, version: Version | undefined): boolean {
  return (
    [...REBASE_FOLDERS, SEQUENCER].includes(name) ||
    (version?.kind !== 'folder' && ([REPO_MARKER, 'gitdir', 'commondir'].includes(name) || isStateFile(name)))
  );
}

/**
 * One repository's refs, index, configuration and hooks in the sandbox, by their names in a plain git folder. `files`
 * has all of one such folder, in which a submodule has its own at `common`, and a linked worktree a few more at `own`.
 */
export class Shadow implements RepoFiles {
  private listed?: { revision: number; versions: Map<string, Version> };
  private readonly parsed = new Spare<{ revision: number; state: RepoState }>();
  private config?: { from: (Version | undefined)[]; config: Config };
  private readonly index = new Spare<{ from: Version; hashName: HashName; index: Index }>();

  constructor(
    readonly files: RecordedFiles,
    private readonly common = '',
    private readonly own = common,
  ) {}

  get versions(): ReadonlyMap<string, Version> {
    const { files } = this;
    if (this.own === '') return files.versions;
    if (this.listed?.revision !== files.revision) {
      const versions = new Map<string, Version>();
      for (const [stored, version] of files.versions) {
        const name = this.nameOf(stored);
        if (name !== undefined) versions.set(name, version);
      }
      this.listed = { revision: files.revision, versions };
    }
    return this.listed.versions;
  }

  /** Where one of its files is, from the top of `files`. */
  placeOf(name: string): string {
    return below(isOwnToWorktree(name) ? this.own : this.common, name);
  }

  /** The reverse. Undefined for a file that is another repository's. */
  nameOf(stored: string): string | undefined {
    return [this.own, this.common]
      .map((folder) => stored.slice(folder === '' ? 0 : folder.length + 1))
      .find((name) => this.placeOf(name) === stored && !NESTED.test(name));
  }

  read(name: string): Buffer | undefined {
    return this.files.read(this.placeOf(name));
  }

  put(name: string, version: Version | undefined, content?: string | Buffer): void {
    this.files.put(this.placeOf(name), version, content);
  }

  async state(git: Git): Promise<RepoState> {
    const { revision } = this.files;
    const parsed = this.parsed.get();
    if (parsed?.revision === revision) return parsed.state;
    let damaged: string | undefined;
    let config: Config = new Map();
    try {
      config = await this.readConfig(git);
    } catch (error) {
      if (!(error instanceof GitError)) throw error;
      damaged = 'its config is damaged';
    }
    if (otherRefFormat(config)) damaged = 'it needs `git refs migrate --ref-format=files`';
    const hashName = hashNameIn(config);
    let index: Index = new Map();
    try {
      index = this.readIndex(hashName);
    } catch (error) {
      damaged =
        error instanceof PartialIndexError
          ? 'its index needs `git update-index --no-split-index` or `git sparse-checkout reapply --no-sparse-index`'
          : 'its index is damaged';
    }
    const indexTime = this.versions.get('index')?.mtime;
    const state = assembleState(this, { index, indexTime, config, hashName, damaged });
    return this.parsed.set({ revision, state }).state;
  }

  private readIndex(hashName: HashName): Index {
    const from = this.versions.get('index');
    if (!from) return new Map();
    const known = this.index.get();
    if (known?.from === from && known.hashName === hashName) return known.index;
    return this.index.set({ from, hashName, index: parseIndex(this.read('index')!, hashName) }).index;
  }

  private async readConfig(git: Git): Promise<Config> {
    const from = CONFIG_FILES.map((name) => this.versions.get(name));
    if (this.config?.from.every((version, at) => version === from[at])) return this.config.config;
    const read = async (name: string): Promise<Setting[]> =>
      this.versions.get(name)?.kind === 'file' ? readSettings(git, this.files.fileOf(this.placeOf(name))) : [];
    const shared = await read('config');
    const own = isOn(configOf(shared), 'extensions.worktreeconfig') ? await read('config.worktree') : [];
    this.config = { from, config: configOf([...shared, ...own]) };
    return this.config.config;
  }
}

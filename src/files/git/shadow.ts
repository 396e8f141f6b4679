import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { shortHash } from '../../base/paths';
import { removeFile } from '../host/staging';
import { readRegular } from '../host/tree';
import { Ledger } from '../ledger';
import type { Version } from '../version';
import { configOf, hashNameIn, isOn, otherRefFormat, readSettings, type Config, type Setting } from './config';
import { parseIndex, PartialIndexError, type Index } from './index-file';
import { GitError, type Git } from './run';
import { assembleState, CONFIG_FILES, isStateFile, type RepoFiles, type RepoState } from './state';

/** Written into each repository inside. Without it, the folder was deleted and made again. */
export const REPO_MARKER = 'bulkhead-copy';
/** Their lists of steps can name programs, so they never cross. */
export const REBASE_FOLDERS = ['rebase-merge', 'rebase-apply'];
export const SEQUENCER = 'sequencer';

const MAX_FILE_BYTES = 256 * 1024 ** 2;

export function isShadowed(name: string, version: Version | undefined): boolean {
  return (
    [...REBASE_FOLDERS, SEQUENCER].includes(name) ||
    (version?.kind !== 'folder' && (name === REPO_MARKER || isStateFile(name)))
  );
}

/** The host's record of the sandbox's refs, index, configuration and hooks. Git never takes it for a repository. */
export class Shadow implements RepoFiles {
  private readonly ledger: Ledger<Version>;
  private parsed?: RepoState;
  private config?: Config;

  constructor(private readonly folder: string) {
    this.ledger = new Ledger(`${folder}/files.jsonl`);
  }

  get versions(): ReadonlyMap<string, Version> {
    return this.ledger.all;
  }

  read(name: string): Buffer | undefined {
    return this.versions.has(name) ? readRegular(this.fileOf(name), MAX_FILE_BYTES) : undefined;
  }

  /** A file's content is a staged file, which is used up, or the bytes themselves. */
  put(name: string, version: Version | undefined, content?: string | Buffer): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    if (typeof content === 'string') renameSync(content, this.fileOf(name));
    else if (content) writeFileSync(this.fileOf(name), content, { mode: 0o600 });
    else removeFile(this.fileOf(name));
    this.ledger.set(name, version);
    this.parsed = undefined;
    if (CONFIG_FILES.includes(name)) this.config = undefined;
  }

  save(): void {
    this.ledger.save();
  }

  clear(): void {
    this.ledger.clear();
    rmSync(this.folder, { recursive: true, force: true });
    this.parsed = this.config = undefined;
  }

  async state(git: Git): Promise<RepoState> {
    if (this.parsed) return this.parsed;
    let damaged: string | undefined;
    try {
      this.config ??= await this.readConfig(git);
    } catch (error) {
      if (!(error instanceof GitError)) throw error;
      damaged = 'its config is damaged';
    }
    const config: Config = this.config ?? new Map();
    if (otherRefFormat(config)) damaged = 'it needs `git refs migrate --ref-format=files`';
    const hashName = hashNameIn(config);
    let index: Index = new Map();
    try {
      if (this.versions.has('index')) index = parseIndex(this.read('index')!, hashName);
    } catch (error) {
      damaged =
        error instanceof PartialIndexError
          ? 'its index needs `git update-index --no-split-index` or `git sparse-checkout reapply --no-sparse-index`'
          : 'its index is damaged';
    }
    return (this.parsed = assembleState(this, {
      index,
      indexTime: this.versions.get('index')?.mtime,
      config,
      hashName,
      damaged,
    }));
  }

  private async readConfig(git: Git): Promise<Config> {
    const read = async (name: string): Promise<Setting[]> =>
      this.versions.get(name)?.kind === 'file' ? readSettings(git, this.fileOf(name)) : [];
    const shared = await read('config');
    const own = isOn(configOf(shared), 'extensions.worktreeconfig') ? await read('config.worktree') : [];
    return configOf([...shared, ...own]);
  }

  private fileOf(name: string): string {
    return `${this.folder}/${shortHash(JSON.stringify(name))}`;
  }
}

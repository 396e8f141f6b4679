import { copyFileSync, mkdirSync, rmSync } from 'node:fs';
import { Spare } from '../../base/memory/spare';
import { realPath, shortHash, userHome } from '../../base/paths';
import type { Staging } from '../host/staging';
import { entryAt, readRegular, walk, type HostEntry } from '../host/tree';
import { textOf } from '../rules/worktrees';
import {
  configOf,
  hashNameIn,
  isOn,
  otherRefFormat,
  readSettings,
  withoutSecrets,
  type Config,
  type Setting,
} from './config';
import { includedFiles, executedPaths } from './executed-paths';
import { parseIndex, PartialIndexError, type HashName, type Index } from './index-file';
import { fileIn, isOwnToWorktree, linkedFolders, type Layout } from './layout';
import { GitError, gitIn, type Git } from './run';
import { assembleState, isStateFile, SYMBOLIC, TOP_FILES, type RepoState } from './state';

/** A repository as the host has it. */
export class HostRepo {
  readonly git: Git;
  private settings: Setting[] = [];
  private settingsId?: string;
  private readonly parsed = new Spare<{ id: string; index: Index }>();

  constructor(
    readonly root: string,
    readonly layout: Layout,
    readonly staging: Staging,
  ) {
    const git = gitIn(root, layout.gitDir);
    this.git = (args, options) => git(args, { ...options, env: { ...hooksOff(this.settings), ...options?.env } });
  }

  /** `onFolder` hears of each folder before it is read, so that it can be watched. */
  files(onFolder?: (absolute: string) => void): Map<string, HostEntry> {
    const { gitDir, commonDir } = this.layout;
    const files = new Map<string, HostEntry>();
    for (const folder of new Set([gitDir, commonDir, `${commonDir}/logs`, `${commonDir}/logs/refs`]))
      onFolder?.(folder);
    for (const folder of onFolder ? [`${commonDir}/worktrees`, ...linkedFolders(this.layout)] : []) onFolder?.(folder);
    for (const top of ['refs', 'hooks', 'info']) {
      onFolder?.(`${commonDir}/${top}`);
      for (const [name, entry] of walk(`${commonDir}/${top}`, `${top}/`)) {
        if (entry.kind === 'folder') onFolder?.(`${commonDir}/${name}`);
        else if (isStateFile(name) && fileIn(this.layout, name) === `${commonDir}/${name}`) files.set(name, entry);
      }
    }
    for (const name of [...TOP_FILES, 'info/sparse-checkout']) {
      const entry = entryAt(fileIn(this.layout, name));
      if (entry) files.set(name, entry);
    }
    return files;
  }

  /** Changes whenever the state may have. */
  static fingerprint(files: Map<string, HostEntry>): string {
    return shortHash([...files].map(([name, { id }]) => name + id).join('\0'));
  }

  /** Changes with what a checkout writes after its files: the index, HEAD and the current branch. */
  checkoutFingerprint(files: Map<string, HostEntry>): string {
    const names = ['packed-refs', textOf(fileIn(this.layout, 'HEAD')).slice(SYMBOLIC.length)];
    return HostRepo.fingerprint(new Map([...files].filter(([name]) => isOwnToWorktree(name) || names.includes(name))));
  }

  async state(versions = this.files()): Promise<RepoState> {
    const config = await this.readConfig();
    const format = otherRefFormat(config);
    if (format)
      throw new GitError(`its refs are stored as ${format} (\`git refs migrate --ref-format=files\` changes that)`);
    const { index, indexTime } = await this.readIndex();
    const read = (name: string): Buffer | undefined => readRegular(fileIn(this.layout, name));
    // A loose ref that was packed or deleted since the listing is not a damaged one.
    const loose = new Map(
      [...versions].map(([name, version]) => [
        name,
        { version, bytes: name.startsWith('refs/') ? read(name) : undefined },
      ]),
    );
    const present = new Map(
      [...loose]
        .filter(([name, { bytes }]) => bytes || !name.startsWith('refs/'))
        .map(([name, { version }]) => [name, version]),
    );
    const files = { versions: present, read: (name: string) => loose.get(name)?.bytes ?? read(name) };
    return assembleState(files, { index, indexTime, config: withoutSecrets(config), hashName: hashNameIn(config) });
  }

  async hashName(): Promise<HashName> {
    return hashNameIn(await this.readConfig());
  }

  async readIndex(): Promise<Pick<RepoState, 'index' | 'indexTime'>> {
    const [file, hashName] = [fileIn(this.layout, 'index'), await this.hashName()];
    const entry = entryAt(file);
    if (!entry) return { index: new Map() };
    let parsed = this.parsed.get();
    if (parsed?.id !== entry.id)
      parsed = this.parsed.set({ id: entry.id, index: await this.parseIndex(file, hashName) });
    return { index: parsed.index, indexTime: entry.mtime };
  }

  async executedPaths(): Promise<string[]> {
    return executedPaths(this.layout, await this.readSettings());
  }

  /** The file in which a new value of this key takes effect. */
  async configFileFor(key: string): Promise<string> {
    const own =
      (await this.readSettings()).some((each) => each.key === key && each.scope === 'worktree') ||
      (key.startsWith('core.sparsecheckout') && isOn(await this.readConfig(), 'extensions.worktreeconfig'));
    return fileIn(this.layout, own ? 'config.worktree' : 'config');
  }

  private async readConfig(): Promise<Config> {
    return configOf((await this.readSettings()).filter(isOwn));
  }

  private async readSettings(): Promise<Setting[]> {
    const id = this.idOfSettings();
    if (id !== this.settingsId) {
      const settings = await readSettings(this.git);
      // Git lists the rest, and succeeds, when it does not understand a repository's format.
      if (!settings.some(isOwn) && entryAt(fileIn(this.layout, 'config'))?.size)
        throw new GitError('your git does not read its configuration');
      [this.settings, this.settingsId] = [settings, id];
    }
    return this.settings;
  }

  /** Changes with any file that the settings come from, or may come from. */
  private idOfSettings(): string {
    const byBranch = this.settings.some(({ key }) => key.startsWith('includeif.onbranch:'));
    const own = ['config', 'config.worktree', ...(byBranch ? ['HEAD'] : [])].map((name) => fileIn(this.layout, name));
    const others = [`${userHome()}/.gitconfig`, ...this.settings.map(({ file }) => file)];
    return [...new Set([...own, ...others, ...includedFiles(this.settings)])]
      .map((file) => entryAt(realPath(file) ?? file)?.id)
      .join();
  }

  private async parseIndex(file: string, hashName: HashName): Promise<Index> {
    try {
      return parseIndex(readRegular(file)!, hashName);
    } catch (error) {
      if (!(error instanceof PartialIndexError)) throw new GitError('its index on your computer cannot be read');
    }
    const empty = this.staging.newName();
    const whole = `${empty}/.git`;
    try {
      mkdirSync(empty);
      copyFileSync(file, whole);
      // With no files in its work tree, git has no reason to run a filter.
      await this.git(['-c', 'index.sparse=false', 'update-index', '--no-split-index', '--force-write-index'], {
        env: { GIT_INDEX_FILE: whole, GIT_WORK_TREE: empty },
        cwd: empty,
      });
      return parseIndex(readRegular(whole)!, hashName);
    } finally {
      rmSync(empty, { recursive: true, force: true });
    }
  }
}

function isOwn({ scope }: Setting): boolean {
  return scope === 'local' || scope === 'worktree';
}

/** Git 2.54 runs the hooks that settings name, and can turn them off only one by one. */
function hooksOff(settings: Setting[]): Record<string, string> {
  const names = settings.flatMap(({ key }) => /^(hook\..+)\.event$/.exec(key)?.[1] ?? []);
  return Object.fromEntries([
    ['GIT_CONFIG_COUNT', String(names.length)] as const,
    ...names.flatMap((name, at) => [
      [`GIT_CONFIG_KEY_${at}`, `${name}.enabled`] as const,
      [`GIT_CONFIG_VALUE_${at}`, 'false'] as const,
    ]),
  ]);
}

import { createHash } from 'node:crypto';
import type { Environment, WorkspacePaths } from '../../base/paths';
import { Recent } from '../../base/recent';
import type { PresetName } from '../../policy/types';
import type { PresetContext } from '../presets';
import { LoadedPresets } from '../presets/loaded-presets';
import { SettingsCache } from '../presets/settings-cache';

/** docs/network.md lists these. */
export const REMEMBERED = { environments: 64, processTrees: 10_000 };

/** A shell changes these from one command to the next, and no tool's configuration depends on them. */
const SHELL_STATE = new Set(['PWD', 'OLDPWD', 'SHLVL', '_']);

/** An environment outside that commands are started from, and what was read from the configuration that it names. */
export interface Caller {
  env: Environment;
  presets: LoadedPresets;
  toolSettings: SettingsCache;
}

/**
 * The one place where the network keeps environments. A process may outlive its command, and still needs that command's
 * secrets, company proxy and registries. So each process tree has a caller, which those with equal variables share.
 */
export class Callers {
  private readonly byDigest = new Recent<string, Caller>(REMEMBERED.environments);
  private readonly digestOfTree = new Recent<string, string>(REMEMBERED.processTrees);
  /** Those of running commands, which no bound pushes out. */
  private readonly running = new Map<string, Caller>();
  /** Stands in where a connection's process tree is not known. */
  latest: Caller;
  /** Set before the first caller arrives. */
  imageSources?: PresetContext['imageSources'];

  constructor(private readonly paths: WorkspacePaths) {
    this.latest = this.create({});
  }

  /** `execId` is absent for whoever starts the sandbox. */
  arrived(env: Environment, execId?: string): Caller {
    const digest = digestOf(env);
    this.latest = this.byDigest.obtain(digest, () => this.create(env));
    if (execId) {
      this.digestOfTree.set(execId, digest);
      this.running.set(execId, this.latest);
    }
    // The user may have changed a registry or a token since the last command.
    this.latest.presets.expire();
    return this.latest;
  }

  commandEnded(execId: string): void {
    this.running.delete(execId);
  }

  /** What is in use is the last to be forgotten. */
  of(execId = ''): Caller | undefined {
    const digest = this.digestOfTree.get(execId);
    const caller = this.running.get(execId) ?? this.byDigest.get(digest ?? '');
    if (digest && caller) {
      this.digestOfTree.set(execId, digest);
      this.byDigest.set(digest, caller);
    }
    return caller;
  }

  /** Whether it matters which of them a connection belongs to. */
  get differ(): boolean {
    return this.byDigest.size > 1;
  }

  /** For what concerns no one command. A caller's presets are not read until it connects, so the latest may have none. */
  lastRead(names: PresetName[]): LoadedPresets {
    const candidates = [...this.byDigest.values(), this.latest];
    return (candidates.findLast(({ presets }) => presets.hasRead(names)) ?? this.latest).presets;
  }

  expirePresets(): void {
    for (const { presets } of this.byDigest.values()) presets.expire();
  }

  private create(env: Environment): Caller {
    const context = { env, paths: this.paths, imageSources: this.imageSources };
    return { env, presets: new LoadedPresets(context), toolSettings: new SettingsCache(context) };
  }
}

function digestOf(env: Environment): string {
  const lasting = Object.entries(env).filter(([name]) => !SHELL_STATE.has(name));
  return createHash('sha256').update(JSON.stringify(lasting)).digest('base64');
}

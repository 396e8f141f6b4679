import type { Environment, WorkspacePaths } from '../../base/paths';
import { stillUnchanged } from '../../base/stamp';
import { sandboxSettings, type SandboxSettings } from '.';

const MAX_ENVIRONMENTS = 16;
/** No stamp shows that a tool was installed, and a tool brings settings of its own. */
const MAX_AGE_MS = 60_000;
/** A shell changes these from one command to the next, and no tool's configuration depends on them. */
const SHELL_STATE = new Set(['PWD', 'OLDPWD', 'SHLVL', '_']);

/** Reading every tool's configuration takes milliseconds, so a command pays for it only after a change. */
export class SettingsCache {
  private readonly entries = new Map<string, { settings: SandboxSettings; readAt: number; holds(): boolean }>();

  constructor(private readonly paths: WorkspacePaths) {}

  get(env: Environment): SandboxSettings {
    const key = JSON.stringify(Object.entries(env).filter(([name]) => !SHELL_STATE.has(name)));
    const known = this.entries.get(key);
    if (known && Date.now() - known.readAt < MAX_AGE_MS && known.holds()) return known.settings;

    const [readAt, consulted] = [Date.now(), new Set<string>()];
    const settings = sandboxSettings({ env, paths: this.paths, consulted });
    if (this.entries.size >= MAX_ENVIRONMENTS) this.entries.clear();
    this.entries.set(key, { settings, readAt, holds: stillUnchanged([...consulted], readAt) });
    return settings;
  }
}

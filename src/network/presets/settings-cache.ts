import { stillUnchanged } from '../../base/stamp';
import { sandboxSettings, type PresetContext, type SandboxSettings } from '.';

/** No stamp shows that a tool was installed, and a tool brings settings of its own. */
const MAX_AGE_MS = 60_000;

/** Reading every tool's configuration takes milliseconds, so a caller's command pays for it only after a change. */
export class SettingsCache {
  private known?: { settings: SandboxSettings; readAt: number; holds(): boolean };

  constructor(private readonly context: PresetContext) {}

  get(): SandboxSettings {
    const { known } = this;
    if (known && Date.now() - known.readAt < MAX_AGE_MS && known.holds()) return known.settings;

    const [readAt, consulted] = [Date.now(), new Set<string>()];
    const settings = sandboxSettings({ ...this.context, consulted });
    this.known = { settings, readAt, holds: stillUnchanged([...consulted], readAt) };
    return settings;
  }
}

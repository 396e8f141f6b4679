import { guestFiles } from '../../guest-link/messages';
import { CORE, RUN_FOLDER } from '../../guest-link/protocol';
import { BUNDLE } from '../../network/sandbox-settings';
import type { Part, StartedGuest, Workspace } from '../part';

const APT_SETTINGS = `${RUN_FOLDER}/apt.conf`;

/** What `system.admin` needs besides its tier: apt's trust in the gateway, and the words for `status`. */
export class SystemPart implements Part {
  private started?: StartedGuest;

  constructor(private readonly workspace: Workspace) {}

  async attach(started: StartedGuest): Promise<void> {
    if (!this.workspace.policy().system.admin) return;
    this.started = started;
    // apt reads none of the variables that name an authority.
    await started.guest.call(CORE.put, guestFiles({ [APT_SETTINGS]: `Acquire::https::CaInfo "${BUNDLE}";\n` }, 0o644));
  }

  environment(): Record<string, string> {
    return this.started && !Object.hasOwn(this.workspace.policy().env.set, 'APT_CONFIG')
      ? { APT_CONFIG: APT_SETTINGS }
      : {};
  }

  notes(): string[] {
    if (!this.started) return [];
    const { keepsSystem, guestLimitsProcesses } = this.started.launched;
    const notes = [
      keepsSystem
        ? 'Commands may use sudo. What they install is kept until `bulkhead reset`, or a change of the image or `system.setup`.'
        : 'Commands may use sudo. What they install is gone when the sandbox stops; `system.setup` keeps it.',
    ];
    if (guestLimitsProcesses && this.workspace.policy().limits.processes) {
      notes.push('The process limit counts each account by itself here, so root can go over it.');
    }
    return notes;
  }
}

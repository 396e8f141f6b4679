import { messageOf } from '../../base/errors';
import { guestFiles } from '../../guest-link/messages';
import { CORE } from '../../guest-link/protocol';
import { installFiles } from '../installs';
import type { Part, StartedGuest, Workspace } from '../part';

/** Gives the private home the settings that send global installs there. */
export class InstallsPart implements Part {
  constructor(private readonly workspace: Workspace) {}

  async attach({ guest, home }: StartedGuest): Promise<void> {
    const files = guestFiles(installFiles(home)).files.map((file) => ({ ...file, ifMissing: true }));
    // A command may have left anything in the home, and only a sandbox that starts can mend that.
    await guest
      .call(CORE.put, { files })
      .catch((error: unknown) => this.workspace.log(`settings for global installs: ${messageOf(error)}`));
  }
}

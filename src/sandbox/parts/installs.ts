import { messageOf } from '../../base/errors';
import type { Hint } from '../../control/api/hints';
import { guestFiles } from '../../guest-link/messages';
import { CORE, MAX_LOOKED_UP, PATHS } from '../../guest-link/protocol';
import type { Failure } from '../hints/hint';
import { hintsForNpx } from '../hints/npx';
import { besideImageNpmrc, imageNpmrcPaths, installFiles } from '../installs';
import type { Command, Part, Requester, StartedGuest, Workspace } from '../part';
import { warmFromSibling } from '../remote-warm';

/** Gives the private home the settings that send global installs there, and on another machine a sibling's caches. */
export class InstallsPart implements Part {
  private hostTools = false;
  private variables: Record<string, string> = {};

  constructor(private readonly workspace: Workspace) {}

  async attach(started: StartedGuest, requester: Requester): Promise<void> {
    const { guest, home, launched } = started;
    await warmFromSibling(this.workspace, started, requester);
    this.hostTools = launched.hostTools;
    const paths = this.hostTools ? [] : imageNpmrcPaths(launched.imageEnv).slice(0, MAX_LOOKED_UP);
    const nearest = paths.length > 0 ? await guest.call(PATHS.nearest, { paths }) : [];
    const npmrc = paths.find((path, index) => nearest[index] === path);
    if (npmrc) this.variables = besideImageNpmrc(home, npmrc);
    const files = guestFiles(installFiles(home)).files.map((file) => ({ ...file, ifMissing: true }));
    // A command may have left anything in the home, and only a sandbox that starts can mend that.
    await guest
      .call(CORE.put, { files })
      .catch((error: unknown) => this.workspace.log(`settings for global installs: ${messageOf(error)}`));
  }

  environment(): Record<string, string> {
    const chosen = Object.keys(this.workspace.policy().env.set).map((name) => name.toUpperCase());
    return Object.fromEntries(Object.entries(this.variables).filter(([name]) => !chosen.includes(name)));
  }

  explain(failure: Failure, { caller }: Command): Hint[] {
    return this.hostTools ? hintsForNpx(failure, caller.env, this.workspace.paths.root) : [];
  }
}

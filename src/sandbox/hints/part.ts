import { isWithin } from '../../base/paths';
import type { Hint } from '../../control/api/hints';
import { fitsInAnother, topAbove } from '../../files/folders/gated';
import { MAX_LOOKED_UP, PATHS } from '../../guest-link/protocol';
import { LOCAL_STORAGE } from '../../tiers/local/layout';
import { isOnCluster, TRAITS } from '../../tiers/traits';
import type { Command, Part, StartedGuest, Workspace } from '../part';
import type { Failure } from './hint';
import { mentionedPaths } from './mentions';
import { offer } from './offer';
import { hintForPath, hintForStray, hintsForWords, type Surroundings } from './paths';

/** Explains what a command could not find or write, and what it wrote in vain. */
export class PathHintsPart implements Part {
  private started?: StartedGuest;

  constructor(
    private readonly workspace: Workspace,
    private readonly heldWorktrees: () => Promise<string[]>,
  ) {}

  async attach(started: StartedGuest): Promise<void> {
    this.started = started;
  }

  async explain(failure: Failure, command: Command): Promise<Hint[]> {
    const { started } = this;
    if (!started) return [];
    const around = this.surroundings(started, command);
    const mentions = mentionedPaths(failure, started.home).slice(0, MAX_LOOKED_UP);
    const paths = mentions.map(({ path }) => path);
    const nearest = paths.length > 0 ? await started.guest.call(PATHS.nearest, { paths }) : [];
    const hints = mentions.flatMap((mention, index) => hintForPath(mention, nearest[index] ?? '/', around) ?? []);
    const granted = hints.flatMap(({ mend }) => mend?.grants ?? []);
    const isCovered = (path?: string): boolean =>
      path !== undefined && granted.some((folder) => folder !== path && isWithin(folder, path));
    return [...hintsForWords(failure.output, around), ...hints.filter(({ mend }) => !isCovered(mend?.grants))];
  }

  async afterCommand(command: Command): Promise<void> {
    if (!command.strays?.length || !this.started) return;
    const around = this.surroundings(this.started, command);
    const held = await this.heldWorktrees();
    const hints = command.strays
      .filter((path) => !held.some((folder) => isWithin(path, folder)))
      .flatMap((path) => hintForStray(path, around) ?? []);
    offer(this.workspace, command, hints);
  }

  private surroundings({ tier, home, launched, folders }: StartedGuest, { caller: { env } }: Command): Surroundings {
    const { paths } = this.workspace;
    const { files } = this.workspace.policy();
    const { read, write } = files;
    return {
      paths,
      env,
      home,
      files: { read, write: [...write, ...(folders?.gated ?? []).map(({ root }) => root)] },
      top: folders?.around ? undefined : topAbove(paths, env),
      mayWriteTop: fitsInAnother(files),
      local: launched.storage === LOCAL_STORAGE,
      hostTools: launched.hostTools,
      sudo:
        TRAITS[tier].alwaysLocal || isOnCluster(tier, this.workspace.policy())
          ? undefined
          : this.workspace.policy().system.admin
            ? 'on'
            : 'off',
    };
  }
}

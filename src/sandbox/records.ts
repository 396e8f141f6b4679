import { messageOf } from '../base/errors';
import type { Environment, WorkspacePaths } from '../base/paths';
import { homeFile, workspaceFile, type StateFile } from '../base/state-file';
import type { TierName } from '../policy/types';
import { loadSite } from '../tiers';
import { dockerConfig } from '../tiers/docker/endpoint';
import { TRAITS, type Site } from '../tiers/traits';
import type { TierReport } from '../control/api/core';

/** What a tier needs to find its engine or host again. No secret is among them. */
const BACKEND_VARIABLES = /^(PATH|HOME|SSH_AUTH_SOCK|DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS|TLS_VERIFY))$/;
const ENGINE_VARIABLES = /^DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS|TLS_VERIFY)$/;

export interface Launches {
  /** Tiers that may have something running, each with how to reach it. */
  running: Partial<Record<Site, Environment>>;
  /** Tiers that keep a copy somewhere other than this workspace's state folder. */
  elsewhere: Site[];
  /** For those in Docker, the variables that chose its engine. Older records lack them. */
  engines?: Partial<Record<Site, Environment>>;
  /** The tier that was launched last. */
  last?: TierName;
}

/** What this workspace has launched, kept on disk for whoever must clean up after a crash. */
export class LaunchRecord {
  private readonly file: StateFile<Launches>;

  constructor(
    private readonly paths: WorkspacePaths,
    private readonly log: (text: string) => void,
  ) {
    this.file = workspaceFile(paths, 'launches');
  }

  /** Returns what to call if the launch fails, since a failed launch leaves nothing of its own behind. */
  launching(tier: TierName, env: Environment, site: Site = tier): () => void {
    const unreaped = this.read().running[site];
    const kept = Object.entries(env).filter(([name]) => BACKEND_VARIABLES.test(name));
    this.update((launches) => {
      launches.running[site] = Object.fromEntries(kept);
      launches.last = tier;
      // Its claim is made first, and stays after a start that fails.
      if (site === 'kubernetes') launches.elsewhere = [...new Set([...launches.elsewhere, site])];
    });
    return () => this.update((launches) => (launches.running[site] = unreaped));
  }

  ended(tier: Site): void {
    this.update((launches) => delete launches.running[tier]);
  }

  keepsCopyElsewhere(tier: Site): void {
    this.update((launches) => {
      launches.elsewhere = [...new Set([...launches.elsewhere, tier])];
      if (tier === 'kubernetes' || TRAITS[tier].backend !== 'docker') return;
      launches.engines = { ...launches.engines, [tier]: engineVariables(launches.running[tier] ?? {}) };
    });
  }

  /** `env`, changed to lead to the engine that has this tier's copy, whichever the user has chosen since. */
  reaching(tier: Site, env: Environment): Environment {
    const recorded = this.read().engines?.[tier];
    if (!recorded) return env;
    return { ...Object.fromEntries(Object.entries(env).filter(([name]) => !ENGINE_VARIABLES.test(name))), ...recorded };
  }

  tiersElsewhere(): Site[] {
    return this.read().elsewhere;
  }

  /** Call it with the workspace's lock held, and no sandbox of this process running. */
  async reapOrphans(): Promise<void> {
    for (const [tier, env] of Object.entries(this.read().running) as Array<[Site, Environment]>) {
      try {
        await (await loadSite(tier)).reap(this.paths, env);
        this.ended(tier);
      } catch (error) {
        this.log(`Could not clean up the ${tier} tier, and will try again at the next start: ${messageOf(error)}`);
      }
    }
  }

  private read(): Launches {
    return this.file.read() ?? { running: {}, elsewhere: [] };
  }

  private update(change: (launches: Launches) => unknown): void {
    const launches = this.read();
    change(launches);
    this.file.write(launches);
  }
}

function engineVariables(env: Environment): Environment {
  const chosen = Object.fromEntries(Object.entries(env).filter(([name]) => ENGINE_VARIABLES.test(name)));
  try {
    return { DOCKER_CONTEXT: dockerConfig(env).currentContext || 'default', ...chosen };
  } catch {
    // A launch that needed that file has failed already.
    return chosen;
  }
}

type Measurements = Partial<Record<TierName, TierReport['measured']>>;

/** Each tier's last start on this machine, for the tier picker. */
export function measurements({ home }: WorkspacePaths): StateFile<Measurements> {
  return homeFile(home, 'measurements');
}

import { BulkheadError } from '../base/errors';
import { isWithin, shortHash, userHome } from '../base/paths';
import { repositoryOf } from '../base/repository';
import type { Policy, TierName } from '../policy/types';
import { identityOf } from './identity';
import type { TierContext } from './tier';
import { isOnCluster, TRAITS } from './traits';

/** The code of an error from `launch`, when the result of `system.setup` must be made first. */
export const SETUP_NEEDED = 'setup-needed';

/** What the guest may give a process as root: nothing, what `sudo` has, or all that an engine needs. */
export type RootRights = 'none' | 'admin' | 'engine';

export function rootRights({ system }: Pick<Policy, 'system'>): RootRights {
  return system.docker ? 'engine' : system.admin ? 'admin' : 'none';
}

/** The first key that makes the sandbox's system differ from its image. */
export function systemKey({ system }: Pick<Policy, 'system'>): string | undefined {
  if (system.admin) return 'system.admin';
  if (system.docker) return 'system.docker';
  return system.setup.length > 0 ? 'system.setup' : undefined;
}

/** Why the policy's `system` keys ask for what this tier cannot give, if they do. */
export function systemRefusal(tier: TierName, policy: Policy): BulkheadError | undefined {
  const key = systemKey(policy);
  if (key && isOnCluster(tier, policy)) {
    const instead =
      key === 'system.docker'
        ? 'Run the containers on your computer, list their ports in `ports.host`'
        : 'Put what you need in the `image`';
    return new BulkheadError(
      `A sandbox on a cluster has no root inside, so it cannot give \`${key}\`.`,
      `${instead} and remove \`${key}\`, or remove \`kubernetes\` to run without the cluster.`,
    );
  }
  if (policy.system.docker && TRAITS[tier].kernel === 'shared') {
    return new BulkheadError(
      `The ${tier} tier shares your computer's kernel, so it cannot give \`system.docker\`.`,
      'Use the gvisor or microvm tier, or run the containers on your computer and list their ports in `ports.host`.',
    );
  }
  if (key && TRAITS[tier].alwaysLocal) {
    return new BulkheadError(
      `The ${tier} tier uses your computer's own system files, so it cannot give \`${key}\`.`,
      `Install what you need on your computer and remove \`${key}\`, or change tier: \`--tier container\`.`,
    );
  }
  return mountRefusal(policy);
}

/** Root in a container is the kernel's own root, and would be so in any folder that is mounted. */
export function mountRefusal(policy: Policy): BulkheadError | undefined {
  if (rootRights(policy) === 'none') return undefined;
  const [{ files }, key] = [policy, systemKey(policy)];
  const refuse = (what: string, fix: string): BulkheadError =>
    new BulkheadError(
      `${what} mounts folders of your computer, which root in the sandbox must not reach (\`${key}\`).`,
      `${fix} Or install with \`system.setup\`, which leaves no root behind.`,
    );
  if (files.mode === 'direct') return refuse('`direct` mode', 'Use "mode": "gated".');
  if (files.share.length > 0) return refuse('`files.share`', 'Remove it, and the folder is copied like the rest.');
  // Paths of the home folder are sent as copies.
  if (files.read.some((path) => !isWithin(userHome(), path)))
    return refuse('`files.read`', 'List the folder under `files.write`, which copies it in.');
  return undefined;
}

/** Releases differ in which of Docker's programs have packages of their own. */
const INSTALL_ENGINE =
  'command -v dockerd || { apt-get update && apt-get install -y --no-install-recommends docker.io' +
  " $(apt-cache pkgnames docker- | grep -xE 'docker-(cli|buildx|compose|compose-v2)'); }";

/** The policy's own lines, and then Docker for an image that lacks it, where apt may fetch that. */
export function setupLines({ system, network }: Policy): string[] {
  return system.docker && network.presets.includes('apt') ? [...system.setup, INSTALL_ENGINE] : system.setup;
}

/** Names the result of the policy's setup on one image. It is the same in each of a repository's worktrees. */
export function setupName({ paths, policy, env }: TierContext, image: string): string | undefined {
  const setup = setupLines(policy);
  if (setup.length === 0) return undefined;
  return shortHash(JSON.stringify([paths.home, repositoryOf(paths.root).id, identityOf(env), image, setup]));
}

export function setupNeeded(): BulkheadError {
  return new BulkheadError('The result of `system.setup` is not there.', 'Run the command again.', SETUP_NEEDED);
}

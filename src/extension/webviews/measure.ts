import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { realFolder, workspacePaths, type Environment } from '../../base/paths';
import { repositoryState } from '../../base/repository';
import { writeFileAtomic } from '../../base/state-file';
import { layerFile } from '../../policy/layers/sources';
import type { Policy, TierName } from '../../policy/types';
import { SupervisorClient } from '../../control/client';
import { TRAITS } from '../../tiers/traits';

/** Starts a tier on an empty project, which records its start time and kernel and disturbs no running command. */
export async function measureTier(
  tier: TierName,
  { image, microvm, kubernetes }: Policy,
  env: Environment,
): Promise<void> {
  const paths = workspacePaths(realFolder(mkdtempSync(join(tmpdir(), 'bulkhead-measure-'))));
  const client = new SupervisorClient(paths, () => ({ env }));
  try {
    const policy = {
      tier,
      image: TRAITS[tier].alwaysLocal ? 'host' : image,
      microvm: { host: microvm.hosts },
      kubernetes,
    };
    writeFileAtomic(layerFile(paths, 'workspace'), JSON.stringify(policy));
    await client.call('start');
    await client.call('files.reset', { history: true });
  } finally {
    const subscription = await client.subscribe(() => {});
    if (subscription) await Promise.allSettled([client.call('stop', { exit: true }), subscription.ended]);
    for (const folder of [repositoryState(paths), paths.root, paths.state])
      rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

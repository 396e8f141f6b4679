import { hostname } from 'node:os';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type Docker from 'dockerode';
import { messageOf } from '../../base/errors';
import type { WorkspacePaths } from '../../base/paths';
import { GUEST_PATH } from '../../guest-link/protocol/constants';
import type { Identity } from '../identity';
import { gatedStates } from '../local/layout';
import type { LaunchRequest } from '../tier';
import { ignoreMissing, statusOf, type Engine } from './engine';
import { VOLUME_TEMPLATE } from './image';
import { OWNER_LABEL, ownerOf } from './plan';
import { warmVolume } from './warm';

export function owner(paths: WorkspacePaths): string {
  // A Mac's host name changes with its network, and its state path already says whose it is.
  return ownerOf(paths, process.platform === 'darwin' ? 'darwin' : hostname());
}

function volumeNames(paths: WorkspacePaths): { copy: string; home: string } {
  return { copy: `bulkhead-${owner(paths)}-copy`, home: `bulkhead-${owner(paths)}-home` };
}

export function allVolumes(paths: WorkspacePaths): string[] {
  const { copy, home } = volumeNames(paths);
  return [copy, home, ...gatedStates(paths).map((state) => `${copy}-${basename(state)}`)];
}

/** An engine elsewhere keeps the copy and the home in volumes. So does any whose sandbox has root. */
export async function volumeMounts(
  { docker }: Engine,
  request: LaunchRequest,
  identity: Identity,
  image: string,
  notes: string[],
): Promise<Docker.MountSettings[]> {
  const { paths, folders } = request;
  const { copy, home } = volumeNames(paths);
  const targets = new Map([
    [home, identity.home],
    ...(folders?.around ? [] : [[copy, paths.root] as const]),
    ...(folders?.gated ?? []).map(({ id, root }) => [`${copy}-${id}`, root] as const),
  ]);
  for (const volume of targets.keys()) {
    if (await docker.getVolume(volume).inspect().catch(ignoreMissing)) continue;
    const Mounts: Docker.MountSettings[] = [{ Type: 'volume', Source: volume, Target: VOLUME_TEMPLATE }];
    const Labels = { [OWNER_LABEL]: owner(paths) };
    await remove(
      await docker.createContainer({
        Image: image,
        Entrypoint: [GUEST_PATH],
        Labels,
        HostConfig: { NetworkMode: 'none', Mounts },
      }),
    );
    if (volume !== home) continue;
    const volumeOf = (each: WorkspacePaths): string => volumeNames(each).home;
    notes.push(...(await warmVolume(docker, request, { image, identity, labels: Labels, volumeOf })));
  }
  const VolumeOptions = { NoCopy: true } as Docker.MountSettings['VolumeOptions'];
  return [...targets].map(([Source, Target]) => ({ Type: 'volume', Source, Target, VolumeOptions }));
}

export async function remove(container: Docker.Container): Promise<void> {
  const removed = removeOnceFree(container);
  // runsc takes no signal while it is paused, so Docker would wait for it and then refuse.
  const resume = setTimeout(() => void container.unpause().catch(() => {}), 500);
  await removed.finally(() => clearTimeout(resume));
}

async function removeOnceFree(container: Docker.Container): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      return void (await container.remove({ force: true, v: true }).catch(ignoreMissing));
    } catch (error) {
      // Somebody else is removing it already, or Podman went to kill it just as it ended by itself.
      const passing = statusOf(error) === 409 || messageOf(error).includes('container state improper');
      if (!passing || tries === 100) throw error;
      await sleep(100);
    }
  }
}

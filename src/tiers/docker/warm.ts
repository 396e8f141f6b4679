import type Docker from 'dockerode';
import type { WorkspacePaths } from '../../base/paths';
import { GUEST_PATH } from '../../guest-link/protocol/constants';
import type { Identity } from '../identity';
import type { LaunchRequest } from '../tier';
import { donorsFor, startsEmpty, warmArguments, warmWith } from '../warm/plan';
import { ignoreMissing } from './engine';

const HOME = '/.bulkhead/home';

export interface NewHome {
  image: string;
  identity: Identity;
  labels: Record<string, string>;
  volumeOf(paths: WorkspacePaths): string;
}

/** Fills a new home's volume from its siblings', in a container that runs only the guest's program. Gives notes. */
export async function warmVolume(docker: Docker, request: LaunchRequest, home: NewHome): Promise<string[]> {
  if (startsEmpty(request.paths)) return [];
  const VolumeOptions = { NoCopy: true } as Docker.MountSettings['VolumeOptions'];
  const sources: Docker.MountSettings[] = [];
  for (const Source of donorsFor(request.paths).map((each) => home.volumeOf(each))) {
    if (!(await docker.getVolume(Source).inspect().catch(ignoreMissing))) continue;
    sources.push({ Type: 'volume', Source, Target: `${HOME}-${sources.length}`, ReadOnly: true, VolumeOptions });
  }
  if (sources.length === 0) return [];
  const own: Docker.MountSettings = {
    Type: 'volume',
    Source: home.volumeOf(request.paths),
    Target: HOME,
    VolumeOptions,
  };
  return warmWith(request, async () => {
    const container = await docker.createContainer({
      Image: home.image,
      Entrypoint: [GUEST_PATH],
      Cmd: warmArguments(
        HOME,
        sources.map(({ Target }) => Target),
      ),
      User: `${home.identity.uid}:${home.identity.gid}`,
      WorkingDir: '/',
      Labels: home.labels,
      Healthcheck: { Test: ['NONE'] },
      // So that its output comes as plain text.
      Tty: true,
      HostConfig: {
        NetworkMode: 'none',
        CapDrop: ['ALL'],
        SecurityOpt: ['no-new-privileges', 'label=disable'],
        ReadonlyRootfs: true,
        LogConfig: { Type: 'json-file', Config: {} },
        Mounts: [own, ...sources],
      },
    });
    try {
      await container.start();
      const { StatusCode } = (await container.wait({ abortSignal: request.signal })) as { StatusCode: number };
      const printed = String(await container.logs({ stdout: true }));
      if (StatusCode !== 0) throw new Error(printed);
      return printed;
    } finally {
      await container.remove({ force: true, v: true });
    }
  });
}

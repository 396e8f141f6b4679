import { existsSync, readFileSync } from 'node:fs';
import type Docker from 'dockerode';
import { asBulkheadError, BulkheadError, messageOf } from '../../base/errors';
import type { Limits, TierName } from '../../policy/types';
import { identityOf, type Identity } from '../identity';
import { prepareLayout, type Layout } from '../local/layout';
import { rootRights, setupName, systemKey } from '../system';
import { BACKEND_SILENT, RUNTIME_FAULT, type Launched, type LaunchRequest } from '../tier';
import { TRAITS } from '../traits';
import { warmLocalHome } from '../warm/local';
import type { Engine } from './engine';
import { aptSourcesOf, chooseImage, devcontainerImage, prepareImage } from './image';
import { KeptSystem } from './kept-system';
import { containerOptions, identityInside } from './plan';
import { assertPodmanCanMount, saveProfile } from './podman';
import { ensureImage } from './pull';
import { seccompProfile } from './seccomp';
import { shortStep } from './silence';
import { withSubmounts } from './submounts';
import { owner, volumeMounts } from './volumes';

interface Made extends Pick<Launched, 'imageEnv' | 'keepsSystem' | 'keepSetup' | 'aptSources' | 'notes'> {
  container: Docker.Container;
  /** The chosen image's. */
  name: string;
  identity: Identity;
  /** Absent where the copy and the home are volumes. */
  layout?: Layout;
}

/** The sandbox's container, not yet started. */
export async function makeContainer(
  tier: TierName,
  engine: Engine,
  request: LaunchRequest,
  limits: Limits,
): Promise<Made> {
  const { paths, policy, makesSetup } = request;
  const { docker, info, local, podman } = engine;
  const { kernel, dropsSystem } = TRAITS[tier];
  const rights = rootRights(policy);
  // In a mounted folder, root could leave files that are root's, or set-id, on this machine.
  const mountsFolders = local && rights === 'none';
  const name = chooseImage(request, local);
  const identity = identityInside(identityOf(request.env), info, mountsFolders);
  const notes = mountsFolders ? await warmLocalHome(request) : [];
  const layout = mountsFolders ? prepareLayout(request, identity, { hostTools: name === 'host' }) : undefined;
  const binds = layout && withSubmounts(layout.binds, readFileSync('/proc/self/mountinfo', 'utf8'));
  if (podman && binds) assertPodmanCanMount(binds);

  const made: Omit<Made, 'container'> = { name, identity, layout, imageEnv: {}, notes };
  const plan = async (changedImage?: string): Promise<Docker.ContainerCreateOptions> => {
    const changed = changedImage ? { image: changedImage, owner: owner(paths) } : undefined;
    const image = await prepareImage(engine, request, { name, identity, links: layout?.links ?? {}, changed });
    made.imageEnv = image.env;
    const mounts =
      binds?.map(({ source, target, writable }): Docker.MountSettings => ({
        Type: 'bind',
        Source: source,
        Target: target,
        ReadOnly: !writable,
      })) ?? (await volumeMounts(engine, request, identity, image.tag, notes));
    const profile = JSON.stringify(seccompProfile());
    return containerOptions({
      tier,
      info,
      owner: owner(paths),
      workspace: paths.root,
      image,
      identity,
      mounts,
      limits,
      rights,
      ipv6: kernel === 'shared' && local && !podman && existsSync('/proc/sys/net/ipv6'),
      seccomp: podman ? saveProfile(paths, profile) : profile,
    });
  };
  const create = (options: Docker.ContainerCreateOptions): Promise<Docker.Container> =>
    shortStep('make a container', docker.createContainer(options)).catch(failedToStart(tier));

  const key = systemKey(policy);
  if (!key) return { container: await create(await plan()), ...made };
  if (local && name !== policy.image && !makesSetup) {
    made.notes.push(`Using the image ${name}, since \`${key}\` cannot change your computer's own tools.`);
  }
  const kept = new KeptSystem(engine, owner(paths));
  const { Id } = await ensureImage(engine, name, request);
  // Nobody has approved an image that only the project's own files name.
  const isApproved = name === policy.image || name !== devcontainerImage(paths.root);
  if (rights !== 'none' && isApproved) made.aptSources = () => aptSourcesOf(docker, Id);
  const setup = setupName(request, Id);
  if (setup && makesSetup) {
    const container = await create(await plan());
    const keepSetup: Made['keepSetup'] = (archive) =>
      kept.keepSetup(setup, dropsSystem ? { files: archive() } : { container });
    return { container, ...made, keepSetup };
  }
  const afterSetup = setup && (await kept.adoptSetup(setup));
  if (rights === 'none' || dropsSystem) return { container: await create(await plan(afterSetup)), ...made };
  const { container, dropped } = await kept.container(afterSetup ?? Id, plan);
  if (dropped) made.notes.push('The image or `system.setup` has changed, so what was installed with `sudo` is gone.');
  return { container, ...made, keepsSystem: true };
}

export function failedToStart(tier: TierName): (error: unknown) => never {
  return (error) => {
    if (asBulkheadError(error).code === BACKEND_SILENT) throw error;
    const said = messageOf(error).trim();
    const isRuntime = said.includes('root network namespace');
    const fix = isRuntime
      ? 'Register runsc with "runtimeArgs": ["--network=none"] in Docker\'s daemon.json, and restart Docker.'
      : "Check the image, the limits and Docker's own log.";
    throw new BulkheadError(
      `Docker could not start the ${tier} sandbox: ${said}`,
      fix,
      isRuntime ? RUNTIME_FAULT : undefined,
    );
  };
}

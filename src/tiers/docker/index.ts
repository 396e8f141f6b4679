import { existsSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type Docker from 'dockerode';
import { asBulkheadError, BulkheadError, messageOf } from '../../base/errors';
import { bound } from '../../base/patience';
import type { WorkspacePaths } from '../../base/paths';
import type { TierName } from '../../policy/types';
import { commonChecks, confirmAll, looksLikeGvisor, probeBy } from '../confirm';
import { GUEST_PATH } from '../../guest-link/protocol/constants';
import { identityOf, type Identity } from '../identity';
import { unenforcedLimits } from '../limits';
import { eraseLocalFolders, gatedStates, LOCAL_STORAGE, prepareLayout } from '../local/layout';
import { watchMemoryKills } from '../local/memory';
import { assertTierShares, engineCannotShare } from '../sharing';
import {
  BACKEND_SILENT,
  RUNTIME_FAULT,
  stillRunning,
  type Launched,
  type LaunchRequest,
  type Tier,
  type TierContext,
} from '../tier';
import { TRAITS } from '../traits';
import { attach } from './attach';
import { connectEngine, ignoreMissing, isDesktop, isRootless, statusOf, type Engine } from './engine';
import { chooseImage, prepareImage, VOLUME_TEMPLATE } from './image';
import {
  acceptedRuntimes,
  containerOptions,
  enforceableLimits,
  identityInside,
  OWNER_LABEL,
  ownerOf,
  runtimeFor,
} from './plan';
import { assertPodmanCanMount, assertPodmanServes, saveProfile } from './podman';
import { seccompProfile } from './seccomp';
import { killDirectly, shortStep, whileAnswering } from './silence';
import { withSubmounts } from './submounts';

export function dockerTier(name: TierName): Tier {
  /** What a probe found, for the launch that follows it. */
  let probed: Engine | undefined;
  return {
    name,
    probe: (context) =>
      probeBy(async () => {
        const engine = await connectEngine(context.env);
        assertUsable(name, engine, context);
        probed = engine;
        return describeEngine(name, engine);
      }),
    async launch(request) {
      const engine = probed ?? (await connectEngine(request.env));
      probed = undefined;
      return whileAnswering(engine, launch(name, engine, request));
    },
    async reap(paths, env) {
      const engine = await connectEngine(env);
      const { docker } = engine;
      const listed = docker.listContainers({ all: true, filters: { label: [`${OWNER_LABEL}=${owner(paths)}`] } });
      const removed = listed.then((found) => Promise.all(found.map(({ Id }) => remove(docker.getContainer(Id)))));
      await whileAnswering(engine, shortStep('remove an old container', removed));
    },
    async remoteUsage({ paths, env }) {
      const engine = await connectEngine(env);
      const { Volumes } = (await whileAnswering(engine, engine.docker.df())) as {
        Volumes?: Docker.VolumeInspectInfo[];
      };
      const ours = (Volumes ?? []).filter(({ Name }) => allVolumes(paths).includes(Name));
      return ours.reduce((bytes, { UsageData }) => bytes + Math.max(UsageData?.Size ?? 0, 0), 0);
    },
    async erase({ paths, env }) {
      await eraseLocalFolders(paths);
      const engine = await connectEngine(env);
      for (const volume of allVolumes(paths))
        await whileAnswering(engine, engine.docker.getVolume(volume).remove().catch(ignoreMissing));
    },
  };
}

function owner(paths: WorkspacePaths): string {
  // A Mac's host name changes with its network, and its state path already says whose it is.
  return ownerOf(paths, process.platform === 'darwin' ? 'darwin' : hostname());
}

function volumeNames(paths: WorkspacePaths): { copy: string; home: string } {
  return { copy: `bulkhead-${owner(paths)}-copy`, home: `bulkhead-${owner(paths)}-home` };
}

function allVolumes(paths: WorkspacePaths): string[] {
  const { copy, home } = volumeNames(paths);
  return [copy, home, ...gatedStates(paths).map((state) => `${copy}-${basename(state)}`)];
}

/** It says so when the kind of engine is one that the docs list as not tried. */
function describeEngine(tier: TierName, { info, address, podman }: Engine): string {
  const rootless = isRootless(info);
  const triedRelease = podman ? '4.3.' : '20.10.';
  const untried = [
    !info.ServerVersion.startsWith(triedRelease) && 'this release',
    isDesktop(info) && 'Docker Desktop',
    ['aarch64', 'arm64'].includes(info.Architecture) && 'arm64',
    info.DefaultRuntime === 'crun' && 'crun',
    rootless && TRAITS[tier].kernel === 'gvisor' && 'gVisor without root',
    info.CgroupVersion === '2' && 'cgroup v2',
  ].filter(Boolean);
  const kind = `${rootless ? 'rootless ' : ''}${podman ? 'Podman' : 'Docker'} ${info.ServerVersion}`;
  const caveat = untried.length > 0 ? `; not tried yet: ${untried.join(', ')}` : '';
  return `${kind} at ${address}, runtime ${runtimeFor(tier, info)}${caveat}`;
}

function assertUsable(tier: TierName, engine: Engine, { policy }: TierContext): void {
  if (engine.podman) assertPodmanServes(tier, engine);
  const { runtime } = TRAITS[tier];
  if (runtime && !(runtime in engine.info.Runtimes)) {
    throw new BulkheadError(
      `gVisor's runtime, runsc, is not registered with Docker at ${engine.address}.`,
      isDesktop(engine.info)
        ? 'Docker Desktop does not come with it. Use the container tier, or point DOCKER_HOST at an engine that has runsc.'
        : 'Install runsc, then run `sudo runsc install -- --network=none` and restart Docker.',
    );
  }
  if (policy.files.share.length > 0) {
    assertTierShares(tier);
    if (!engine.local) throw engineCannotShare(engine.address);
  }
  const isDirect = policy.files.mode === 'direct';
  if (!engine.local && (isDirect || policy.files.read.length > 0)) {
    throw new BulkheadError(
      `${isDirect ? '`direct` mode' : '`files.read`'} needs an engine that sees your computer's files, and ${engine.address} does not.`,
      isDirect
        ? 'Use "mode": "gated".'
        : 'List a folder under `files.write`, which copies it in, or put those files in the project or in the image.',
    );
  }
  if (policy.image === 'host' && !engine.local) {
    throw new BulkheadError(
      `"image": "host" needs an engine that sees your computer's files, and ${engine.address} does not.`,
      'Name an image in the policy, or leave "image" out to get one that fits the project.',
    );
  }
}

async function launch(tier: TierName, engine: Engine, request: LaunchRequest): Promise<Launched> {
  const { paths, policy } = request;
  assertUsable(tier, engine, request);
  const { docker, info, local, podman } = engine;
  const { kernel, cgroupCountsProcesses } = TRAITS[tier];
  const name = chooseImage(request, local);
  const identity = identityInside(identityOf(request.env), info, local);
  const layout = local ? prepareLayout(request, identity, { hostTools: name === 'host' }) : undefined;
  const binds = layout && withSubmounts(layout.binds, readFileSync('/proc/self/mountinfo', 'utf8'));
  if (podman && binds) assertPodmanCanMount(binds);
  const image = await prepareImage(engine, request, { name, identity, links: layout?.links ?? {} });
  const mounts =
    binds?.map(({ source, target, writable }): Docker.MountSettings => ({
      Type: 'bind',
      Source: source,
      Target: target,
      ReadOnly: !writable,
    })) ?? (await volumeMounts(engine, request, identity, image.tag));

  const limits = enforceableLimits(tier, info, policy.limits);
  const profile = JSON.stringify(seccompProfile());
  const plan = {
    tier,
    info,
    owner: owner(paths),
    workspace: paths.root,
    image,
    identity,
    mounts,
    limits,
    ipv6: kernel === 'shared' && local && !podman && existsSync('/proc/sys/net/ipv6'),
    seccomp: podman ? saveProfile(paths, profile) : profile,
  };
  const container = await shortStep('make a container', docker.createContainer(containerOptions(plan))).catch(
    failedToStart(tier),
  );
  const memoryEvents = new AbortController();
  const stop = (): Promise<void> => {
    memoryEvents.abort();
    return shortStep('remove the container', remove(container));
  };
  const memoryReached = (): void => request.limitReached('memory');
  let lastWords = '';
  let checkLimits: Launched['checkLimits'];
  try {
    const [stream] = await Promise.all([
      attach(container, (text) => (lastWords = (lastWords + text).slice(0, 2000))),
      limits.memoryBytes && !podman && watchMemoryEvents(docker, container.id, memoryReached, memoryEvents.signal),
    ]);
    const place = { storage: local ? LOCAL_STORAGE : `docker-${info.ID}`, hostTools: name === 'host' };
    request.waiting?.(place);
    await shortStep('start the container', container.start());
    // The guest is still starting, so this answer costs no time.
    const { HostConfig, State } = await shortStep('describe the container', container.inspect());
    // Podman has no event for a process that is killed for memory.
    if (limits.memoryBytes && podman) checkLimits = watchMemoryKills(State.Pid, memoryReached, memoryEvents.signal);
    return {
      stream,
      ...place,
      localCopy: layout?.copy,
      image: name,
      imageEnv: image.env,
      guestLimitsProcesses: !cgroupCountsProcesses,
      notes: unenforcedLimits(policy.limits, limits, 'this engine has no cgroup for it.'),
      checkLimits,
      async confirm(facts) {
        const ownKernel = looksLikeGvisor(facts) && facts.kernel !== info.KernelVersion;
        const runtimes = podman ? ['oci'] : acceptedRuntimes(tier, info);
        confirmAll(tier, [
          ...commonChecks(facts),
          [facts.uid === identity.uid, `it runs as user ${facts.uid}`],
          [runtimes.includes(HostConfig.Runtime ?? ''), `its runtime is ${HostConfig.Runtime}`],
          [HostConfig.NetworkMode === 'none' && !HostConfig.Privileged, 'the engine changed its settings'],
          kernel === 'gvisor'
            ? [ownKernel, "its kernel is not gVisor's"]
            : [facts.kernel === info.KernelVersion, "its kernel is not the engine's"],
        ]);
      },
      explainEnd: () => explainEnd(container, lastWords, request),
      stop: () =>
        whileAnswering(engine, stop(), bound('engineAtStop')).catch((error: unknown) => {
          // Either way the container is left for the next start to remove.
          throw local && killDirectly(container.id, State.Pid) ? error : stillRunning(messageOf(error));
        }),
    };
  } catch (error) {
    await stop().catch(() => {});
    return failedToStart(tier)(error);
  }
}

function failedToStart(tier: TierName): (error: unknown) => never {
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

/** An engine elsewhere keeps the copy and the home in volumes. */
async function volumeMounts(
  { docker }: Engine,
  { paths, folders }: LaunchRequest,
  identity: Identity,
  image: string,
): Promise<Docker.MountSettings[]> {
  const { copy, home } = volumeNames(paths);
  const targets = new Map([
    [home, identity.home],
    [copy, paths.root],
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
  }
  const VolumeOptions = { NoCopy: true } as Docker.MountSettings['VolumeOptions'];
  return [...targets].map(([Source, Target]) => ({ Type: 'volume', Source, Target, VolumeOptions }));
}

async function watchMemoryEvents(
  docker: Docker,
  id: string,
  killed: () => void,
  abortSignal: AbortSignal,
): Promise<void> {
  const events = await docker.getEvents({ filters: { container: [id], event: ['oom'] }, abortSignal });
  events.on('data', killed).on('error', () => {});
}

async function explainEnd(
  container: Docker.Container,
  lastWords: string,
  request: LaunchRequest,
): ReturnType<Launched['explainEnd']> {
  const again = 'Run the command again to start a new sandbox.';
  try {
    await container.wait({ abortSignal: AbortSignal.timeout(3000) });
    const { State } = await container.inspect();
    if (!State.OOMKilled)
      return {
        cause: lastWords.trim().split('\n')[0] || `its container ended with status ${State.ExitCode}`,
        fix: again,
      };
    request.limitReached('memory');
    return { cause: 'it went over its memory limit', fix: 'Raise `limits.memory`, or use less.' };
  } catch (error) {
    if (statusOf(error) === 404) return { cause: 'its container was removed', fix: again };
    return { cause: 'the connection to Docker was lost', fix: `Check that Docker is running. ${again}` };
  }
}

async function remove(container: Docker.Container): Promise<void> {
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

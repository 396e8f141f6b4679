import type Docker from 'dockerode';
import { BulkheadError, messageOf } from '../../base/errors';
import { bound } from '../../base/patience';
import type { TierName } from '../../policy/types';
import { commonChecks, confirmAll, looksLikeGvisor, probeBy } from '../confirm';
import { unenforcedLimits } from '../limits';
import { eraseLocalFolders, LOCAL_STORAGE } from '../local/layout';
import { watchMemoryKills } from '../local/memory';
import { assertReadsFitHome, assertTierShares, engineCannotShare } from '../sharing';
import { rootRights } from '../system';
import { stillRunning, type Launched, type LaunchRequest, type Tier, type TierContext } from '../tier';
import { TRAITS } from '../traits';
import { attach } from './attach';
import { failedToStart, makeContainer } from './container';
import { connectEngine, ignoreMissing, isDesktop, isRootless, statusOf, type Engine } from './engine';
import { halt, KeptSystem } from './kept-system';
import { acceptedRuntimes, enforceableLimits, OWNER_LABEL, runtimeFor } from './plan';
import { assertPodmanServes } from './podman';
import { killDirectly, shortStep, whileAnswering } from './silence';
import { allVolumes, owner, remove } from './volumes';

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
      const kept = `/${new KeptSystem(engine, owner(paths)).containerName}`;
      const removed = listed.then((found) =>
        Promise.all(found.map(({ Id, Names }) => (Names.includes(kept) ? halt : remove)(docker.getContainer(Id)))),
      );
      await whileAnswering(engine, shortStep('remove an old container', removed));
    },
    async remoteUsage({ paths, env }) {
      const engine = await connectEngine(env);
      const { Volumes, Containers } = (await whileAnswering(engine, engine.docker.df())) as {
        Volumes?: Docker.VolumeInspectInfo[];
        Containers?: Array<{ Labels?: Record<string, string>; SizeRw?: number }>;
      };
      const ours = (Volumes ?? []).filter(({ Name }) => allVolumes(paths).includes(Name));
      const system = (Containers ?? []).find(({ Labels }) => Labels?.[OWNER_LABEL] === owner(paths))?.SizeRw ?? 0;
      return ours.reduce((bytes, { UsageData }) => bytes + Math.max(UsageData?.Size ?? 0, 0), system);
    },
    async erase({ paths, env }) {
      await eraseLocalFolders(paths);
      const engine = await connectEngine(env);
      await whileAnswering(engine, new KeptSystem(engine, owner(paths)).erase());
      for (const volume of allVolumes(paths))
        await whileAnswering(engine, engine.docker.getVolume(volume).remove().catch(ignoreMissing));
    },
  };
}

/** It says so when the kind of engine is one that the docs list as not tried. */
function describeEngine(tier: TierName, { info, address, podman }: Engine): string {
  const rootless = isRootless(info);
  const triedReleases = podman ? ['4.3.', '5.4.'] : ['20.10.', '26.'];
  const untried = [
    !triedReleases.some((release) => info.ServerVersion.startsWith(release)) && 'this release',
    isDesktop(info) && 'Docker Desktop',
    ['aarch64', 'arm64'].includes(info.Architecture) && 'arm64',
    info.DefaultRuntime === 'crun' && 'crun',
    rootless && TRAITS[tier].kernel === 'gvisor' && 'gVisor without root',
  ].filter(Boolean);
  const kind = `${rootless ? 'rootless ' : ''}${podman ? 'Podman' : 'Docker'} ${info.ServerVersion}`;
  const caveat = untried.length > 0 ? `; not tried yet: ${untried.join(', ')}` : '';
  return `${kind} at ${address}, runtime ${runtimeFor(tier, info)}${caveat}`;
}

function assertUsable(tier: TierName, engine: Engine, context: TierContext): void {
  const { policy } = context;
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
  if (!engine.local || rootRights(policy) !== 'none') assertReadsFitHome(context);
  if (!engine.local && policy.files.mode === 'direct') {
    throw new BulkheadError(
      `\`direct\` mode needs an engine that sees your computer's files, and ${engine.address} does not.`,
      'Use "mode": "gated".',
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
  const { policy } = request;
  assertUsable(tier, engine, request);
  const { docker, info, local, podman } = engine;
  const { kernel, cgroupCountsProcesses } = TRAITS[tier];
  const limits = enforceableLimits(tier, info, policy.limits);
  const { container, name, identity, layout, imageEnv, keepsSystem, keepSetup, aptSources, notes } =
    await makeContainer(tier, engine, request, limits);
  const memoryEvents = new AbortController();
  const stop = (): Promise<void> => {
    memoryEvents.abort();
    return shortStep('remove the container', (keepsSystem ? halt : remove)(container));
  };
  const memoryReached = (): void => request.limitReached('memory');
  let lastWords = '';
  let checkLimits: Launched['checkLimits'];
  try {
    const [stream] = await Promise.all([
      attach(container, (text) => (lastWords = (lastWords + text).slice(0, 2000))),
      limits.memoryBytes && !podman && watchMemoryEvents(docker, container.id, memoryReached, memoryEvents.signal),
    ]);
    const place = { storage: layout ? LOCAL_STORAGE : `docker-${info.ID}`, hostTools: name === 'host' };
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
      imageEnv,
      keepsSystem,
      aptSources,
      keepSetup: keepSetup && ((archive) => whileAnswering(engine, keepSetup(archive))),
      guestLimitsProcesses: !cgroupCountsProcesses,
      notes: [...notes, ...unenforcedLimits(policy.limits, limits, 'this engine has no cgroup for it.')],
      checkLimits,
      async confirm(facts) {
        const ownKernel = looksLikeGvisor(facts) && facts.kernel !== info.KernelVersion;
        const runtimes = podman ? ['oci'] : acceptedRuntimes(tier, info);
        confirmAll(tier, [
          ...commonChecks(facts, rootRights(policy)),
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

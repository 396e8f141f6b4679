import { setTimeout as sleep } from 'node:timers/promises';
import { settlesWithin } from '../../base/async';
import { asBulkheadError, BulkheadError, messageOf } from '../../base/errors';
import { bound } from '../../base/patience';
import type { TierName } from '../../policy/types';
import { unenforcedLimits } from '../limits';
import { stillRunning, type Launched, type LaunchRequest } from '../tier';
import { TRAITS } from '../traits';
import { assertAdmittedAsSent, confirmPod, isServiceVariable, newName, variablesOf } from './checks';
import { Claims, type Claim } from './claims';
import { asEnding, describe, endingOf, EXISTS, startFault, streamDropped, type Ending } from './faults';
import type { Cluster } from './kubectl';
import type { Pod, VolumeClaim } from './objects';
import { CONTAINER, planClaim, planPod, type PodPlan } from './plan';
import { deliverGuest, openStream, type PodStream } from './stream';
import { PodWatch } from './watch';

const HEARTBEATS = 20;
const MAX_PAUSE_MS = 8000;

export function deletePod(cluster: Cluster, name: string, ms?: number): Promise<void> {
  // Never by force: while a pod of this name exists, no other can start on its claim.
  return cluster.delete(`pods/${name}?gracePeriodSeconds=1`, ms);
}

/** The workspace's claim in this namespace. One that was deleted is made anew, and has another `uid`. */
async function ensureClaim(
  cluster: Cluster,
  request: LaunchRequest,
): Promise<Claim & { uid: string; notes: string[] }> {
  const { where, env } = cluster;
  const claims = new Claims(request.paths);
  const [last] = claims.all;
  const known = claims.all.find(({ context, namespace }) => context === where.context && namespace === where.namespace);
  const found = known && (await cluster.get<VolumeClaim>(`persistentvolumeclaims/${known.name}`));
  const kept = found && !found.metadata.deletionTimestamp ? found : undefined;
  if (known && found && !kept) await deletePod(cluster, known.name);
  const claim = { ...where, kubeconfig: env.KUBECONFIG ?? '', name: kept?.metadata.name ?? newName() };
  // First, so that a claim is never made and not known.
  claims.use(claim);
  // In another kubeconfig, the same context's name may mean another cluster.
  if (known?.kubeconfig === claim.kubeconfig && !kept) claims.forget(known);
  const { metadata } =
    kept ??
    (await cluster
      .create<VolumeClaim>('persistentvolumeclaims', planClaim(claim.name, request.policy.kubernetes))
      .catch((error: unknown) => {
        if (!asBulkheadError(error).code) claims.forget(claim);
        throw error;
      }));
  const notes = [
    known &&
      !kept &&
      `The sandbox's volume claim was not on ${describe(where)}, so its home and private folders start empty.`,
    last &&
      last.name !== known?.name &&
      `The sandbox's home, private folders and held changes from before are still on ${describe(last)}.`,
  ];
  return { ...claim, uid: metadata.uid ?? claim.name, notes: notes.filter((note) => typeof note === 'string') };
}

async function createPod(cluster: Cluster, pod: Pod, { progress, signal, env }: LaunchRequest): Promise<Pod> {
  const { name } = pod.metadata;
  const deadline = Date.now() + bound('backendStep', env);
  const create = (): Promise<Pod> => cluster.create<Pod>('pods', pod);
  try {
    return await create();
  } catch (error) {
    // A quota counts the last pod too, and is checked first.
    if (asBulkheadError(error).code !== EXISTS && !/quota/.test(messageOf(error))) throw error;
    if (asBulkheadError(error).code !== EXISTS && !(await cluster.get(`pods/${name}`))) throw error;
  }
  await deletePod(cluster, name);
  for (let pause = 300; await cluster.get(`pods/${name}`); pause = Math.min(pause * 1.5, MAX_PAUSE_MS)) {
    if (pause < MAX_PAUSE_MS && pause * 1.5 >= MAX_PAUSE_MS) progress("Waiting for the sandbox's last pod to end");
    if (Date.now() > deadline) {
      throw new BulkheadError(
        `The sandbox's last pod on ${describe(cluster.where)} does not end, as when its node is down.`,
        `Once that node is off, run \`kubectl delete pod --force ${name}\` there. Or \`bulkhead reset\` starts afresh on another volume.`,
      );
    }
    await sleep(pause, undefined, { signal });
  }
  return create();
}

async function startPod(
  cluster: Cluster,
  plan: PodPlan,
  request: LaunchRequest,
  silenceMs: number,
): Promise<PodStream & { pod: Pod }> {
  const starting = cluster.until(request.signal);
  const sent = planPod(plan);
  const admitted = await createPod(starting, sent, request);
  assertAdmittedAsSent(cluster.where, sent, admitted);
  const watch = new PodWatch(starting, admitted, request);
  // A session that breaks off knows less than the pod does.
  const explained = async (error: unknown): Promise<never> => {
    const pod = await starting.get<Pod>(`pods/${plan.name}`).catch(() => admitted);
    throw startFault(cluster.where, pod) ?? error;
  };
  try {
    await watch.untilRunning(CONTAINER.prepare);
    await deliverGuest(starting, plan.name).catch(explained);
    const pod = await watch.untilRunning(CONTAINER.door);
    return { pod, ...(await openStream(starting, plan.name, silenceMs).catch(explained)) };
  } finally {
    watch.close();
  }
}

async function explainEnd(cluster: Cluster, name: string, { session }: PodStream): Promise<Ending> {
  const { status, said } = (await settlesWithin(session.ended, 2000)) ? await session.ended : { status: 1, said: '' };
  try {
    // When the relay ended by itself, the pod's status follows a moment later.
    for (let tries = status === 0 ? 4 : 1; tries > 0; tries--) {
      const ending = endingOf(cluster.where, await cluster.get<Pod>(`pods/${name}`, bound('engine', cluster.env)));
      if (ending) return ending;
      if (tries > 1) await sleep(1000);
    }
    return streamDropped(cluster.where, said);
  } catch (error) {
    return asEnding(asBulkheadError(error));
  }
}

/** A resource limit counts one user's processes in all pods of a kernel, and does not bind a real kernel's root. */
function canLimitProcesses(tier: TierName, uid: number): boolean {
  const { kernel } = TRAITS[tier];
  return kernel === 'gvisor' || (kernel === 'own' && uid !== 0);
}

export async function launchPod(
  cluster: Cluster,
  unnamed: Omit<PodPlan, 'name'>,
  request: LaunchRequest,
): Promise<Launched> {
  const { tier, image, identity, limits } = unnamed;
  const { name, uid, notes } = await ensureClaim(cluster.until(request.signal), request);
  const place = { storage: `kubernetes-${uid}`, hostTools: false };
  request.waiting?.(place);
  const silenceMs = bound('abandonedPod', request.env);
  const remove = (): Promise<void> => deletePod(cluster, name, bound('urgent', request.env));
  const started = await startPod(cluster, { ...unnamed, name }, request, silenceMs).catch(async (error: unknown) => {
    await remove().catch(() => {});
    throw error;
  });
  const { pod, session, stream, greeting } = started;
  request.log(`kubernetes: pod ${name} on ${describe(cluster.where)}, node ${pod.spec.nodeName}`);
  const guestLimitsProcesses = canLimitProcesses(tier, identity.uid);
  const enforced = { ...limits, processes: guestLimitsProcesses ? limits.processes : undefined };
  const isOwn = ([variable]: [string, string]): boolean =>
    !isServiceVariable(variable) && !['HOME', 'HOSTNAME'].includes(variable);
  return {
    stream,
    ...place,
    image,
    imageEnv: Object.fromEntries(Object.entries(variablesOf(greeting)).filter(isOwn)),
    guestLimitsProcesses,
    guestReportsMemory: Boolean(limits.memoryBytes),
    heartbeatMs: silenceMs / HEARTBEATS,
    notes: [
      ...notes,
      ...unenforcedLimits(limits, enforced, "a cluster has one for all pods, the kubelet's podPidsLimit."),
    ],
    async confirm(facts) {
      type Node = { status: { nodeInfo: { bootID: string } } };
      const node =
        TRAITS[tier].kernel === 'own' ? await cluster.get<Node>(`/api/v1/nodes/${pod.spec.nodeName}`) : undefined;
      confirmPod(tier, { facts, greeting, uid: identity.uid, nodeBootId: node?.status.nodeInfo.bootID });
    },
    async explainEnd() {
      const ending = await explainEnd(cluster, name, started);
      if (ending.outOfMemory) request.limitReached('memory');
      return ending;
    },
    async stop() {
      stream.destroy();
      try {
        await remove();
      } catch (error) {
        throw stillRunning(`${messageOf(error)} The pod ends by itself once it misses its client.`);
      } finally {
        session.process.kill('SIGKILL');
      }
    },
  };
}

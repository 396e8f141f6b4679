import { allToEnd } from '../../base/async';
import type { Environment, WorkspacePaths } from '../../base/paths';
import type { TierName } from '../../policy/types';
import { probeBy } from '../confirm';
import { chooseImage } from '../docker/image';
import { identityOf } from '../identity';
import type { LaunchRequest, Tier, TierContext } from '../tier';
import { TRAITS } from '../traits';
import { assertAdmittedAsSent, assertRights, assertSupported, newName } from './checks';
import { Claims, type Claim } from './claims';
import { describe } from './faults';
import { assertOutOfReach, kubectlEnvironment } from './kubeconfig';
import { Cluster } from './kubectl';
import { deletePod, launchPod } from './launch';
import { bytesOf, type Pod, type VolumeClaim } from './objects';
import { planPod, type PodPlan } from './plan';

export function clusterTier(name: TierName): Tier {
  return {
    name,
    probe: (context) =>
      probeBy(async () => {
        const cluster = await connect(name, context);
        await assertRights(cluster, name);
        // A dry run passes through the quota and every rule of admission.
        const pod = planPod({ ...planOf(name, context), name: newName() });
        assertAdmittedAsSent(cluster.where, pod, await cluster.create<Pod>('pods?dryRun=All', pod));
        const runtime = pod.spec.runtimeClassName ? `, RuntimeClass ${pod.spec.runtimeClassName}` : '';
        const untried = { shared: '', gvisor: 'gVisor on a cluster', own: 'Kata' }[TRAITS[name].kernel];
        const caveat = untried && `; not tried yet: ${untried}`;
        return `a pod on the Kubernetes cluster ${describe(cluster.where)}${runtime}${caveat}`;
      }),

    launch: async (request) => launchPod(await connect(name, request), planOf(name, request), request),

    async reap(paths, env) {
      // Only the last can be running. A record keeps too few variables for a credential plug-in.
      const [claim] = new Claims(paths).all;
      if (claim) await deletePod(clusterOf(claim, paths, { ...process.env, ...env }), claim.name);
    },

    /** A claim takes its whole size, however little is written to it. */
    async remoteUsage({ paths, env }) {
      const sizes = new Claims(paths).all.map(async (claim) => {
        const found = await clusterOf(claim, paths, env).get<VolumeClaim>(`persistentvolumeclaims/${claim.name}`);
        return bytesOf(found?.status?.capacity?.storage);
      });
      return (await Promise.all(sizes)).reduce((sum, bytes) => sum + bytes, 0);
    },

    async erase({ paths, env }) {
      const claims = new Claims(paths);
      await allToEnd(
        claims.all.map(async (claim) => {
          const cluster = clusterOf(claim, paths, env);
          await Promise.all([deletePod(cluster, claim.name), cluster.delete(`persistentvolumeclaims/${claim.name}`)]);
          claims.forget(claim);
        }),
      );
    },
  };
}

export function environmentFor({ paths, policy, env }: TierContext): Environment {
  const own = kubectlEnvironment(paths.root, env);
  assertOutOfReach(own.KUBECONFIG, [paths.root, ...policy.files.write]);
  return own;
}

async function connect(tier: TierName, context: TierContext): Promise<Cluster> {
  assertSupported(tier, context);
  const env = environmentFor(context);
  return new Cluster(await Cluster.choose(context.policy.kubernetes, env), env);
}

/** The cluster that has a claim, whichever the user has chosen since. */
function clusterOf({ context, namespace, kubeconfig }: Claim, { root }: WorkspacePaths, env: Environment): Cluster {
  return new Cluster({ context, namespace }, { ...kubectlEnvironment(root, env), KUBECONFIG: kubeconfig });
}

function planOf(tier: TierName, context: TierContext & Pick<LaunchRequest, 'folders'>): Omit<PodPlan, 'name'> {
  const { paths, policy, env, folders } = context;
  return {
    tier,
    image: chooseImage(context, false),
    identity: identityOf(env),
    workspace: paths.root,
    gated: folders?.gated,
    limits: policy.limits,
    settings: policy.kubernetes,
  };
}

// What must hold before a pod is made, and what its start must prove.
import { randomBytes } from 'node:crypto';
import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import type { PodGreeting } from '../../guest-link/protocol/pod';
import type { TierName } from '../../policy/types';
import { commonChecks, confirmAll, looksLikeGvisor } from '../confirm';
import { assertReadsFitHome, assertTierShares } from '../sharing';
import type { GuestFacts, TierContext } from '../tier';
import { TRAITS } from '../traits';
import { ASK_FOR_ROLE, describe, type Where } from './faults';
import type { Cluster } from './kubectl';
import type { Pod } from './objects';
import { unwantedChanges } from './plan';

/** The role in docs/kubernetes.md gives exactly these. */
export const RIGHTS: Record<string, string[]> = {
  pods: ['create', 'get', 'watch', 'delete'],
  'pods/exec': ['create', 'get'],
  persistentvolumeclaims: ['create', 'get', 'delete'],
  events: ['list'],
};

export const newName = (): string => `bulkhead-${randomBytes(8).toString('hex')}`;

export function assertSupported(tier: TierName, context: TierContext): void {
  const { files, image, kubernetes } = context.policy;
  const refuse = (what: string, fix: string): never => {
    throw new BulkheadError(`A pod sees none of your computer's files, so it cannot have ${what}.`, fix);
  };
  if (TRAITS[tier].kernel !== 'shared' && !kubernetes.runtimeClasses[tier]) {
    throw new BulkheadError(
      `The policy names no RuntimeClass for the ${tier} tier on the cluster.`,
      `Add "${tier}" to \`kubernetes.runtimeClasses\`, with a name that \`kubectl get runtimeclasses\` lists.`,
    );
  }
  if (files.mode === 'direct') refuse('`direct` mode', 'Use "mode": "gated".');
  if (files.share.length > 0) assertTierShares(tier, context.policy);
  if (image === 'host')
    refuse('"image": "host"', 'Name an image, or leave "image" out to get one that fits the project.');
  assertReadsFitHome(context);
}

interface RulesReview {
  status: { incomplete: boolean; resourceRules: Array<{ verbs: string[]; resources?: string[] }> };
}

/** Where something besides RBAC grants rights, the cluster cannot list them, and a start is the only test. */
export async function assertRights(cluster: Cluster, tier: TierName): Promise<void> {
  const { status } = await cluster.create<RulesReview>('/apis/authorization.k8s.io/v1/selfsubjectrulesreviews', {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectRulesReview',
    spec: { namespace: cluster.where.namespace },
  });
  const covers = (list: string[] | undefined, word: string): boolean =>
    !!list?.some((each) => [word, '*'].includes(each));
  const needed = { ...RIGHTS, ...(TRAITS[tier].kernel === 'own' && { nodes: ['get'] }) };
  const missing = Object.entries(needed).flatMap(([resource, verbs]) =>
    verbs
      .filter(
        (verb) => !status.resourceRules.some((rule) => covers(rule.resources, resource) && covers(rule.verbs, verb)),
      )
      .map((verb) => `${verb} ${resource}`),
  );
  if (missing.length === 0 || status.incomplete) return;
  throw new BulkheadError(`On ${describe(cluster.where)} you may not ${missing.join(', ')}.`, ASK_FOR_ROLE);
}

/** Before the guest is sent: in a pod on its node's network, its first step would cut off the node. */
export function assertAdmittedAsSent(where: Where, sent: Pod, admitted: Pod): void {
  const changes = unwantedChanges(sent, admitted);
  if (changes.length === 0) return;
  throw new BulkheadError(
    `The cluster ${describe(where)} changed the sandbox's pod: ${printable(changes.join('; '), 500)}.`,
    "Ask the cluster's administrator to exempt pods with the label app.kubernetes.io/managed-by=bulkhead from that. Kubernetes must be 1.30 or later.",
  );
}

export function variablesOf({ env }: PodGreeting): Record<string, string> {
  return Object.fromEntries(env.map((entry) => entry.split(/=(.*)/s, 2) as [string, string]));
}

export const isServiceVariable = (name: string): boolean => /^KUBERNETES_(SERVICE_|PORT)/.test(name);

export interface Evidence {
  facts: GuestFacts;
  greeting: PodGreeting;
  uid: number;
  /** Asked for only where the tier has a kernel of its own. */
  nodeBootId?: string;
}

export function confirmPod(tier: TierName, { facts, greeting, uid, nodeBootId }: Evidence): void {
  const { kernel } = TRAITS[tier];
  const hasServices = Object.entries(variablesOf(greeting)).some(([name, value]) => isServiceVariable(name) && value);
  confirmAll(tier, [
    ...commonChecks(facts),
    [facts.uid === uid, `it runs as user ${facts.uid}`],
    [greeting.secrets.length === 0, "it has a service account's token"],
    [!hasServices, "it has the cluster's service variables"],
    [kernel !== 'gvisor' || looksLikeGvisor(facts), "its kernel is not gVisor's"],
    [kernel !== 'own' || !looksLikeGvisor(facts), "its kernel is gVisor's"],
    [
      kernel !== 'own' || Boolean(nodeBootId && facts.bootId && facts.bootId !== nodeBootId),
      "it shares its node's kernel",
    ],
  ]);
}

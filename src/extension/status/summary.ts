import { plural } from '../../base/text';
import { siteOf } from '../../network/access/notices';
import { openingsOf } from '../../policy/openings';
import type { LoadedPolicy } from '../../policy/types';
import type { SandboxSummary, Status } from '../../control/api/core';
import type { Lists } from '../workspace/model';
import type { Protection } from '../services';
import { TRAITS } from '../../tiers/traits';

export interface StatusFacts {
  status?: Status;
  progress?: string;
  policy?: LoadedPolicy;
  policyProblem?: string;
  protection?: Protection;
  trusted: boolean;
  /** Of every workspace in the window, so that an alert in another folder is not missed. */
  models: { lists: Lists }[];
}

export interface StatusSummary {
  /** Holds no outside text, so its icons are ours. */
  text: string;
  /** Plain text. */
  lines: string[];
  tone?: 'error' | 'warning';
}

export interface Counts {
  blocked: number;
  held: number;
  serious: number;
  notices: number;
}

export function countsOf(models: { lists: Lists }[]): Counts {
  const lists = models.map((model) => model.lists);
  const alerts = lists.flatMap((list) => list.alerts);
  const serious = alerts.filter(({ severity }) => severity === 'serious').length;
  return {
    blocked: lists.reduce((sum, { blocked }) => sum + new Set(blocked.map(siteOf)).size, 0),
    held: lists.reduce((sum, { held }) => sum + held.length, 0),
    serious,
    notices: alerts.length - serious,
  };
}

const AGENT_WORDS: Record<Protection['state'], string> = {
  protected: 'agent protected',
  unverified: 'agent set up',
  broken: 'agents exposed',
  off: 'agents not set up',
};

/** What the status bar says. */
export function summarize(facts: StatusFacts): StatusSummary {
  const { status, progress, policy, policyProblem, protection, trusted } = facts;
  const { blocked, held, serious, notices } = countsOf(facts.models);
  const tier = status?.sandbox?.tier ?? policy?.policy.tier;
  const pending = policy?.pending.length ?? 0;
  const state = policyProblem ? 'policy error' : stateWord(status);
  const busy = status?.state === 'starting' || progress !== undefined;
  const agents = protection && AGENT_WORDS[protection.state];

  const words = [`Sandbox (${tier ? TRAITS[tier].title : 'Auto'}): ${state}`, agents, pending > 0 && 'review policy'];
  const counters = [
    serious > 0 && `$(error) ${serious}`,
    notices > 0 && `$(warning) ${notices}`,
    blocked > 0 && `$(circle-slash) ${blocked}`,
    held > 0 && `$(diff) ${held}`,
  ];
  const lines = [
    policyProblem && `Nothing runs until the policy is fixed. ${policyProblem}`,
    tier ? `${TRAITS[tier].title} tier. ${TRAITS[tier].boundary}.` : 'Auto uses the lightest tier that works here.',
    progress,
    status?.sandbox ? describeSandbox(status.sandbox) : !busy && 'The sandbox starts with the next command.',
    ...(status?.sandbox?.notes ?? (policy ? openingsOf(policy.policy) : [])),
    !trusted && 'This workspace is not trusted, so its own policy is ignored.',
    pending > 0 && `The project’s policy asks for ${plural(pending, 'right')} that you have not approved.`,
    protection?.summary,
    ...(protection?.details ?? []),
    serious > 0 && `${plural(serious, 'serious alert')}.`,
    notices > 0 && `${plural(notices, 'minor alert')}.`,
    blocked > 0 && `${plural(blocked, 'blocked site')}.`,
    held > 0 && `${plural(held, 'change')} held for review.`,
  ];
  const warning = policyProblem !== undefined || protection?.state === 'broken';
  return {
    text: [busy ? '$(loading~spin)' : '$(shield)', present(words).join(' · '), ...present(counters)].join(' '),
    lines: present(lines),
    tone: serious > 0 ? 'error' : warning ? 'warning' : undefined,
  };
}

function describeSandbox({ kernel, image, mode }: SandboxSummary): string {
  const tools = image === 'host' ? 'your computer’s tools' : `the image ${image}`;
  return `Commands use ${tools} and work on ${mode === 'direct' ? 'the project itself' : 'a copy of the project'}. Kernel ${kernel}.`;
}

function stateWord(status: Status | undefined): string {
  if (status?.state !== 'running') return status?.state ?? 'stopped';
  return status.commands.length > 0 ? `${status.commands.length} running` : 'ready';
}

function present(items: (string | false | undefined)[]): string[] {
  return items.filter((item): item is string => Boolean(item));
}

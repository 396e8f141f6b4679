import * as z from 'zod/mini';
import type { Advice } from '../../../policy/editing/advisor';
import { TIER_NAMES, type LayerName, type TierName } from '../../../policy/types';
import type { TierReport } from '../../../control/api/core';
import type { LastResult } from '../../../verify/last-results';
import { noParams, text } from './envelope';

const ofTier = z.strictObject({ tier: z.enum(TIER_NAMES) });
const answers = z.strictObject({ code: text(32), concerns: z.array(text(32)).check(z.maxLength(16)) });
export type Answers = z.infer<typeof answers>;

export const tierRequests = {
  load: noParams,
  use: z.strictObject({ tier: z.enum([...TIER_NAMES, 'auto']) }),
  verify: ofTier,
  openPolicy: noParams,
  setUpCluster: noParams,
  fix: ofTier,
  measure: ofTier,
  advise: answers,
  follow: z.strictObject({ answers, digest: text(64) }),
};

export interface Choice {
  id: string;
  label: string;
}

export interface TiersView {
  workspace: string;
  hostKernel: string;
  current?: TierName;
  /** The policy that names `current`. With none, it is the lightest tier that works. */
  chosenIn?: LayerName;
  /** `remedy` is the text of the button that mends a tier that cannot run. */
  reports: (TierReport & { place: string; onCluster: boolean; remedy?: string; verified?: LastResult })[];
  /** By the organisation. */
  clusterLocked: boolean;
  questions: { code: readonly Choice[]; concerns: readonly Choice[] };
}

/** What following the advice does to the policy in force. */
export interface Difference {
  changes: { label: string; from: string; to: string }[];
  /** Values of the user's or the project's that stay in force, although the advice has others. */
  kept: { label: string; value: string; layer: LayerName }[];
  /** Stands for both, so that what is applied is what was shown. */
  digest: string;
}

export type AdviceView = Omit<Advice, 'document'> & Difference;

export interface TiersContract {
  requests: typeof tierRequests;
  results: { advise: AdviceView; follow: boolean };
  updates: { view: TiersView };
}

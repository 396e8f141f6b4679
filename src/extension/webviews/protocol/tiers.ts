import * as z from 'zod/mini';
import type { Advice } from '../../../policy/editing/advisor';
import { TIER_NAMES, type TierName } from '../../../policy/types';
import type { TierReport } from '../../../control/api/core';
import { noParams, text } from './envelope';
import type { Outline } from './policy';

const ofTier = z.strictObject({ tier: z.enum(TIER_NAMES) });
const answers = z.strictObject({ code: text(32), concerns: z.array(text(32)).check(z.maxLength(16)) });
export type Answers = z.infer<typeof answers>;

export const tierRequests = {
  load: noParams,
  use: ofTier,
  fix: ofTier,
  measure: ofTier,
  advise: answers,
  follow: answers,
};

export interface Choice {
  id: string;
  label: string;
}

export interface TiersView {
  workspace: string;
  hostKernel: string;
  current?: TierName;
  /** Nobody chose `current`: it is the lightest tier that works. */
  automatic: boolean;
  /** `remedy` is the text of the button that mends a tier that cannot run. */
  reports: (TierReport & { remedy?: string })[];
  questions: { code: readonly Choice[]; concerns: readonly Choice[] };
}

export type AdviceView = Omit<Advice, 'document'> & { outline: Outline };

export interface TiersContract {
  requests: typeof tierRequests;
  results: { advise: AdviceView; follow: boolean };
  updates: { view: TiersView };
}

import * as z from 'zod/mini';
import type { Loosening } from '../../../policy/types';
import { noParams, text, type Failure } from './envelope';

export const reviewRequests = {
  load: noParams,
  approve: z.strictObject({ digest: text(64) }),
  edit: noParams,
  trust: noParams,
  close: noParams,
};

export interface ReviewView {
  workspace: string;
  /** Riskiest first. */
  pending: Loosening[];
  digest: string;
  /** Why nothing can be approved now. */
  obstacle?: Failure & { kind: 'untrusted' | 'broken' };
}

export interface ReviewContract {
  requests: typeof reviewRequests;
  results: object;
  updates: { view: ReviewView };
}

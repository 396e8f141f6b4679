import { errnoOf, messageOf } from '../../base/errors';
import type { Outcome } from '../host/landing';

export type HoldCode =
  | 'held-config'
  | 'held-policy'
  | 'held-link'
  | 'held-conflict'
  | 'held-git'
  | 'held-dotenv'
  | 'mass-deletion'
  | 'file-refused';

/** Why a change is held. */
export interface Objection {
  code: HoldCode;
  reason: string;
}

export function objectionTo(outcome: Exclude<Outcome, { result: 'landed' }>): Objection {
  switch (outcome.result) {
    case 'failed':
      return {
        code: 'file-refused',
        reason: `your computer could not write it (${errnoOf(outcome.error) ?? messageOf(outcome.error)})`,
      };
    case 'open':
      return { code: 'file-refused', reason: 'a program outside the sandbox has it open for writing' };
    case 'not-empty':
      return { code: 'held-conflict', reason: 'it would replace a folder that still has files on your computer' };
    case 'changed':
      return { code: 'held-conflict', reason: 'your project has something else at this name or above it, which stays' };
  }
}

import { homeFile, type StateFile } from '../base/state-file';
import type { TierName } from '../policy/types';

export interface LastResult {
  time: string;
  passed: number;
  failed: number;
  /** Why no probe ran. */
  untested?: string;
}

type LastResults = Partial<Record<TierName, LastResult>>;

/** Each tier's last self-test on this computer, for the tier picker. */
export function lastResults(home: string): StateFile<LastResults> {
  return homeFile(home, 'verified');
}

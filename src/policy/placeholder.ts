import { shortHash } from '../base/paths';

/** Matches what the sandbox holds in the place of any secret. */
export const PLACEHOLDER = /bulkhead_placeholder_[\da-f]{8}/i;

/** The same at each start, since tools save it in the sandbox's lasting home. It says nothing of the value. */
export function placeholderFor(state: string, name: string): string {
  return `bulkhead_placeholder_${shortHash(`${state} ${name}`)}`;
}

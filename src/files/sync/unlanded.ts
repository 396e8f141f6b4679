import { BulkheadError } from '../../base/errors';
import { gatePath } from '../../base/stored';
import { plural } from '../../base/text';
import { namesIn } from '../host/tree';
import { Ledger } from '../ledger';
import type { Store } from '../review/store';
import type { CopyState } from './copy-state';

const NOTE = 'unlanded';

/** Stands from a sandbox's start until its orderly end. */
export const NOT_HANDED_OVER = 'whatever the sandbox had not handed over when it was cut off';

/** Writes down, in words, the work that only this copy has. A reset reads it, since it needs no sandbox. */
export function noteUnlanded(copy: CopyState, work: string[]): void {
  copy.notes.set(NOTE, work.length > 0 ? JSON.stringify(work) : undefined);
}

/** Whether the copy's last sandbox had no orderly end. */
export function wasCutOff(copy: CopyState): boolean {
  return copy.notes.get(NOTE)?.includes(NOT_HANDED_OVER) ?? false;
}

export function assertFewHolds(stores: Store[], accepted: number): void {
  const { length } = stores.flatMap(({ holds }) => holds.list());
  if (length <= accepted) return;
  throw new BulkheadError(
    `A reset would lose ${plural(length, 'held change')}.`,
    'Apply or discard first, or run `bulkhead reset --yes`.',
    'would-lose',
  );
}

/** In words, what the copies of every tier have that the project lacks. `folder` is the gate's. */
export function unlandedIn(folder: string): string[] {
  const copies = gatePath(folder, 'copies');
  return (namesIn(copies) ?? []).flatMap((name) => {
    const notes = new Ledger<string>(`${copies}/${name}/notes.jsonl`);
    if (!notes.get('marker') && !notes.get('filling'))
      return ["whatever is in a sandbox's copy whose record is damaged"];
    return JSON.parse(notes.get(NOTE) ?? '[]') as string[];
  });
}

/** Call it while no sandbox runs. */
export function assertAllLanded({ folder }: Store): void {
  const work = unlandedIn(folder);
  if (work.length === 0) return;
  throw new BulkheadError(
    `A reset would lose ${[...new Set(work)].join('; and ')}.`,
    'Any command, such as `bulkhead run -- true`, lands what it can. To give up the rest, run `bulkhead reset --yes`.',
    'would-lose',
  );
}

import { KEYS, valueAt } from '../../../policy/keys/shapes';
import { setValue } from '../../../policy/editing/edit-text';
import { underCeiling } from '../../../policy/organisation/ceiling';
import type { Layer } from '../../../policy/schema';
import type { Organisation } from '../../../policy/types';
import type { Lock, PolicyView } from '../protocol/policy';

/** For each key that the organisation locks, what the form may still offer. */
export function locksOf(organisation: Organisation | undefined): PolicyView['locks'] {
  const locks: PolicyView['locks'] = {};
  for (const { key, row } of KEYS.filter(({ key }) => organisation?.locked.includes(key))) {
    const counts = (value: unknown): boolean =>
      underCeiling(JSON.parse(setValue('', key.split('.'), value)) as Layer, organisation).overruled.length === 0;
    const choices =
      row.input.control === 'choice' ? row.input.choices.map(([value]) => value).filter(counts) : undefined;
    const lock: Lock = { open: choices ? choices.length > 1 : Boolean(row.restricts), choices };
    // With no limit of the organisation's there is nothing to pass.
    if (!row.alwaysLocked || valueAt(organisation!.layer, key) !== undefined) locks[key] = lock;
  }
  return locks;
}

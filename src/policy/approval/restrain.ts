import { nest, valueAt } from '../keys/shapes';
import { underCeiling } from '../organisation/ceiling';
import type { Layer } from '../schema';
import type { Loosening, Organisation } from '../types';
import { loosening, riskiestFirst } from './loosenings';

/** What is in force with no project's file: the user's own policy, laid over the organisation's. */
export function baselineOf(user: Layer, organisation?: Organisation): Layer {
  if (!organisation) return user;
  const { layer } = underCeiling(user, organisation);
  return nest(({ key, row }) => {
    const [below, own] = [valueAt(organisation.layer, key), valueAt(layer, key)];
    if (row.shape === 'single') return own ?? below;
    return row.shape === 'list' ? [below ?? [], own ?? []].flat() : { ...(below as object), ...(own as object) };
  });
}

/**
 * The part of a project's file that is in force, and what waits. The result is never looser than `approved` laid over
 * `user`, and holds everything that `wanted` tightens.
 */
export function restrain(wanted: Layer, approved: Layer, user: Layer): { layer: Layer; pending: Loosening[] } {
  const pending: Loosening[] = [];
  const layer = nest(({ key, row }) =>
    row.restrain(
      { wanted: valueAt(wanted, key), approved: valueAt(approved, key), user: valueAt(user, key) },
      (wording, name) => pending.push(loosening(name === undefined ? key : `${key}.${name}`, wording)),
    ),
  );
  return { layer, pending: riskiestFirst(pending) };
}

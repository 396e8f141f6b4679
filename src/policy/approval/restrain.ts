import { nest, valueAt } from '../keys/shapes';
import type { Layer } from '../schema';
import type { Loosening } from '../types';
import { loosening, riskiestFirst } from './loosenings';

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

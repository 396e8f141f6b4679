import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { KEYS, valueAt, type Declared } from '../keys/shapes';
import type { Layer, PolicyDocument } from '../schema';
import type { Organisation, Overruled } from '../types';
import { ASK_ADMINISTRATOR, setByOrganisation } from './locks';

/**
 * The part of one layer that the organisation allows, and what it does not. A locked key is held to the organisation's
 * value by the same rule that holds a project's file to the approved one, so a new key needs no code here.
 */
export function underCeiling(layer: Layer, organisation?: Organisation): { layer: Layer; overruled: Overruled[] } {
  const overruled: Overruled[] = [];
  for (const declared of KEYS.filter(({ key }) => organisation?.locked.includes(key))) {
    const { key, row } = declared;
    const [wanted, ceiling] = [valueAt(layer, key), valueAt(organisation!.layer, key)];
    if (wanted === undefined) continue;
    const refused = new Set<string | undefined>();
    const kept = row.restrain({ wanted, approved: ceiling, user: ceiling }, ([, description], name) => {
      refused.add(name);
      if (!isEmptyList(wanted)) overruled.push({ key, description: printable(description) });
    });
    if (refused.size > 0 || row.indivisible) layer = withValue(layer, key, without(declared, kept, refused));
  }
  return { layer, overruled };
}

const isEmptyList = (value: unknown): boolean => Array.isArray(value) && value.length === 0;

/** `restrain` puts the organisation's value in a refused one's place, and that is in the organisation's own layer. */
function without({ row }: Declared, kept: unknown, refused: Set<string | undefined>): unknown {
  if (row.shape === 'named')
    return Object.fromEntries(Object.entries(kept as object).filter(([name]) => !refused.has(name)));
  return row.shape === 'single' || row.indivisible ? undefined : kept;
}

function withValue<Values extends object>(values: Values, key: string, value: unknown): Values {
  const [first, second] = key.split('.') as [string, string?];
  const { [first]: old, ...rest } = values as Record<string, unknown>;
  const next = second === undefined ? value : withValue(old ?? {}, second, value);
  return (next === undefined ? rest : { ...values, [first]: next }) as Values;
}

/** The same for a file's own form of the layer, which is left as it is wherever nothing is overruled. */
export function documentUnderCeiling(
  { document, layer: asked }: { document: PolicyDocument; layer: Layer },
  organisation?: Organisation,
): { document: PolicyDocument; layer: Layer; overruled: Overruled[] } {
  const { layer, overruled } = underCeiling(asked, organisation);
  for (const { key, row } of KEYS.filter(({ key }) => overruled.some((each) => each.key === key))) {
    const value = valueAt(layer, key);
    const written = value && row.asWritten(row.merge([{ layer: 'project', value }], '~').value);
    document = withValue(document, key, written);
  }
  return { document, layer, overruled };
}

export function describeOverruled({ key, description }: Overruled): string {
  return `${setByOrganisation(key)}, which does not allow this: ${description}`;
}

/** Refuses an edit that would have no effect. What the file had already stands in the way of no other edit. */
export function assertEditCounts(before: Layer, after: Layer, organisation?: Organisation): void {
  const known = new Set(underCeiling(before, organisation).overruled.map(describeOverruled));
  const added = underCeiling(after, organisation)
    .overruled.map(describeOverruled)
    .find((text) => !known.has(text));
  if (added) throw new BulkheadError(added, ASK_ADMINISTRATOR, 'locked');
}

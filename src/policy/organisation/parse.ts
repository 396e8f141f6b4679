import * as z from 'zod';
import { KEYS, valueAt } from '../keys/shapes';
import { SECTIONS, type Key } from '../keys/table';
import { checkText } from '../layers/parse';
import { policySchemaWith, type Layer } from '../schema';
import { problemsError } from '../text/jsonc';
import type { Organisation } from '../types';

const NAMES = [...new Set([...Object.keys(SECTIONS), ...KEYS.map(({ key }) => key)])];

type Written = Layer & { locked?: string[] | null; runOutside?: boolean };

/** Made when it is needed, since most computers have no such file. */
const schema = (): z.ZodType<Written> =>
  policySchemaWith({
    locked: z.array(z.enum(NAMES)).nullish(),
    runOutside: z.boolean().optional(),
  });

/** Throws a `BulkheadError` that gives each problem's line and column in `file`. */
export function parseOrganisation(text: string, file: string): Organisation {
  const { parsed, problems } = checkText(text, schema());
  if (!parsed) throw problemsError(file, problems, 'Nothing runs until it reads cleanly.');
  const { locked: names, runOutside = true, ...layer } = parsed.layer;
  const isSet = (key: Key): boolean => [valueAt(layer, key) ?? []].flat().length > 0;
  const named = KEYS.filter(
    ({ key, row }) =>
      names?.some((name) => key === name || key.startsWith(`${name}.`)) || (row.alwaysLocked && isSet(key)),
  ).map(({ key }) => key);
  // Each of these would be a way round what the organisation did say.
  const implied: Key[] = [
    ...(isSet('files.hide') || isSet('files.hold') ? (['files.mode', 'files.share'] as const) : []),
    ...(named.includes('network.allow') ? (['network.unlisted'] as const) : []),
  ];
  // A question that may not be answered with yes is not asked.
  if (named.includes('files.packages') && layer.files?.packages !== 'sync')
    layer.files = { ...layer.files, packages: 'private' };
  if (named.includes('network.allow') && (layer.network?.unlisted ?? 'ask') === 'ask')
    layer.network = { ...layer.network, unlisted: 'block' };
  return { layer, locked: [...new Set([...named, ...implied])], runOutside };
}

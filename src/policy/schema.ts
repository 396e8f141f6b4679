import * as z from 'zod';
import { fail } from './keys/formats';
import { nest, type LayerValues, type WrittenValues } from './keys/shapes';
import { SECTIONS } from './keys/table';
import { hostsOverlap } from './rules/names';

export const POLICY_VERSION = 1;

interface Header {
  $schema?: string;
  version?: typeof POLICY_VERSION;
}

/** A policy as a file holds it. */
export type PolicyDocument = Header & WrittenValues;

/** One file's values, checked and canonical. */
export type Layer = Header & LayerValues;

// A list, a set of named values or a section that is null is an empty one.
const keys = nest(({ row }) =>
  (row.shape === 'single' ? row.schema.optional() : row.schema.nullish()).describe(row.hover),
);
for (const [name, hover] of Object.entries(SECTIONS)) {
  keys[name] = z
    .strictObject(keys[name] as z.ZodRawShape)
    .nullish()
    .describe(hover);
}

/** The schema of a file that may have further keys. */
export function policySchemaWith(more: z.ZodRawShape): z.ZodType<Layer, PolicyDocument> {
  const document = z.strictObject({
    $schema: z.string().optional().describe('For editors. Bulkhead ignores it.'),
    version: z.literal(POLICY_VERSION).optional().describe('The format of this file.'),
    ...keys,
    ...more,
  }) as z.ZodType<Layer, PolicyDocument>;

  return document.superRefine(
    ({ secrets, network }, context) => {
      const unopened = network?.allow?.filter((each) => !each.inspect) ?? [];
      for (const [name, { hosts }] of Object.entries(secrets ?? {})) {
        const clash = unopened.find(({ host }) => hosts.some((own) => hostsOverlap(host, own)));
        if (clash) {
          fail(
            context,
            `Traffic to ${clash.host} is not inspected, so no secret can be put into its requests.`,
            'secrets',
            name,
          );
        }
      }
    },
    { when: ({ issues }) => issues.length === 0 },
  );
}

export const policySchema = policySchemaWith({});

import { HEADINGS } from '../../../policy/keys/table';
import { TIER_NAMES } from '../../../policy/types';
import { TRAITS } from '../../../tiers/traits';
import type { Field, Section } from '../protocol/policy';

/** The editor's fields. They are sent to the page, which so needs none of the code behind the table of keys. */
export function policyForm(): Section[] {
  const tiers = { choices: TIER_NAMES.map((tier) => [tier, TRAITS[tier].title]) };
  return HEADINGS.map(({ id, title, rows }) => ({
    id,
    title,
    fields: Object.entries(rows).map(
      ([key, { shape, label, help, input }]) =>
        ({ key, shape, label, help, ...input, ...(key === 'tier' && tiers) }) as Field,
    ),
  }));
}

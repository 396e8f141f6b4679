import { TABLE, type Key } from '../../../policy/keys/table';
import type { Row } from '../../../policy/keys/row';
import { TRAITS } from '../../../tiers/traits';
import type { TierName } from '../../../policy/types';
import type { RuleForm } from '../protocol/policy';

/** A value as the form shows it, where a file has a code word. */
export function spellValue(key: Key, value: string): string {
  if (key === 'tier') return TRAITS[value as TierName].title;
  if (key === 'files.hold' && value === '**') return 'Every file';
  const { input }: Row = TABLE[key];
  return (input.control === 'choice' && input.choices.find(([each]) => String(each) === value)?.[1]) || value;
}

export function spellReach({ host, methods, paths, inspect, private: isPrivate }: RuleForm): string {
  const limits = [
    methods?.join(', '),
    paths?.join(' '),
    inspect === false && 'not inspected',
    isPrivate && 'private network',
  ];
  return [host, ...limits].filter(Boolean).join(' · ');
}

/** A message about a file, for a form: the keys that it names become their fields' labels. */
export function withLabels(message: string): string {
  return message.replace(/(?<=(?:to|under) )"([\w.]+)"/g, (quoted, key: string) =>
    Object.hasOwn(TABLE, key) ? `“${TABLE[key as Key].label}”` : quoted,
  );
}

import { shortHash, userHome } from '../../base/paths';
import { HARDENINGS } from '../../policy/editing/advisor';
import { addDocument, setValue } from '../../policy/editing/edit-text';
import { valueAt } from '../../policy/keys/shapes';
import { TABLE, type Key } from '../../policy/keys/table';
import { mergeLayers, type NamedLayer } from '../../policy/layers/merge';
import { parsePolicy, type ParsedPolicy } from '../../policy/layers/parse';
import { documentUnderCeiling } from '../../policy/organisation/ceiling';
import { policySchema, type PolicyDocument } from '../../policy/schema';
import type { Origin } from '../../policy/types';
import { spellValue } from './policy/words';
import type { Difference } from './protocol/tiers';

const LIMITS = { 'limits.memory': 'limits.memoryBytes', 'limits.processes': 'limits.processes' };
const ADVISED = ['tier', 'network.presets', ...Object.keys(HARDENINGS)] as Key[];

const parse = (text: string): ParsedPolicy => parsePolicy(text, 'policy.jsonc', 'user');

/** Takes out what an earlier, stricter answer put in. A value that the advisor never gives is the user's, and stays. */
function withoutHardenings(text: string, advised: PolicyDocument): string {
  return Object.entries(HARDENINGS).reduce((edited, [key, hardening]) => {
    const written = valueAt(parse(edited).document, key);
    if (valueAt(advised, key) !== undefined) return edited;
    if (!Array.isArray(written)) return written === hardening ? setValue(edited, key.split('.'), undefined) : edited;
    const index = written.indexOf(hardening);
    return index < 0 ? edited : setValue(edited, [...key.split('.'), index], undefined);
  }, text);
}

/** What following the advice makes of the workspace's policy, `text`, and of the policy in force. */
export function planAdvice(advice: PolicyDocument, below: NamedLayer[], text: string): Difference & { text: string } {
  const organisation = below.find(({ ceiling }) => ceiling)?.ceiling;
  const advised = documentUnderCeiling({ document: advice, layer: policySchema.parse(advice) }, organisation).document;
  const merge = (own: string): ReturnType<typeof mergeLayers> =>
    mergeLayers([...below, { name: 'workspace', layer: parse(own).layer }], userHome());
  const before = merge(text);
  const wanted = policySchema.parse(advised);
  const isLowerAlready = ([key, inPolicy]: [string, string]): boolean =>
    Number(valueAt(before.policy, inPolicy)) < Number(valueAt(wanted, key));
  const added = Object.entries(LIMITS)
    .filter(isLowerAlready)
    .reduce((document, [key]) => setValue(document, key.split('.'), undefined), JSON.stringify(advised));
  const planned = addDocument(withoutHardenings(text, advised), parse(added).document);
  const [after, alone] = [merge(planned), mergeLayers([{ name: 'workspace', layer: wanted }], userHome())];

  const of = ({ origins }: { origins: Origin[] }, key: Key): Origin[] => origins.filter((each) => each.key === key);
  const spell = (origins: Origin[], key: Key): string =>
    [...new Set(origins.map(({ value }) => spellValue(key, value)))].join(', ') ||
    (key === 'tier' ? 'Auto' : key in LIMITS ? 'No limit' : key === 'files.hold' ? 'Only the built-in list' : 'None');
  const changes = ADVISED.map((key) => ({
    label: TABLE[key].label,
    from: spell(of(before, key), key),
    to: spell(of(after, key), key),
  })).filter(({ from, to }) => from !== to);
  const kept = (Object.keys(HARDENINGS) as Key[]).flatMap((key) =>
    of(after, key)
      .filter(({ value }) => !of(alone, key).some((each) => each.value === value))
      .filter(({ value }) => key !== 'files.hold' || value === HARDENINGS[key])
      .map(({ value, layer }) => ({ label: TABLE[key].label, value: spellValue(key, value), layer })),
  );
  return { text: planned, changes, kept, digest: shortHash(JSON.stringify([changes, kept])) };
}

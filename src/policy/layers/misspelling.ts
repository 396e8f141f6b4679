import { distance } from 'fastest-levenshtein';
import { policyJsonSchema } from '../json-schema';

/** What other sandboxes call the same thing. */
const OTHER_NAMES = new Map([
  ['denyread', 'files.hide'],
  ['denywrite', 'files.hold'],
  ['allowread', 'files.read'],
  ['filesystem', 'files'],
  ['alloweddomains', 'network.allow'],
  ['allowedhosts', 'network.allow'],
  ['allowlist', 'network.allow'],
  ['denieddomains', 'network.deny'],
  ['denylist', 'network.deny'],
  ['block', 'network.deny'],
  ['credentials', 'secrets'],
  ['environment', 'env'],
  ['runtime', 'tier'],
  ['pids', 'limits.processes'],
]);

interface SchemaNode {
  properties?: Record<string, SchemaNode>;
  additionalProperties?: SchemaNode | boolean;
  items?: SchemaNode;
  anyOf?: SchemaNode[];
}

const fold = (word: string): string => word.toLowerCase().replace(/[\s_-]/g, '');
const variants = (node: SchemaNode): SchemaNode[] => node.anyOf?.flatMap(variants) ?? [node];

let root: SchemaNode | undefined;

function keysAt(path: readonly PropertyKey[]): string[] {
  root ??= policyJsonSchema();
  let nodes = [root];
  for (const step of path) {
    nodes = nodes.flatMap((node) => {
      const next =
        typeof step === 'number' ? node.items : (node.properties?.[String(step)] ?? node.additionalProperties);
      return typeof next === 'object' ? variants(next) : [];
    });
  }
  return nodes.flatMap((node) => Object.keys(node.properties ?? {}));
}

export function nearestWord(word: string, known: readonly string[]): string | undefined {
  const folded = fold(word).slice(0, 64);
  const [best] = known.map((each) => ({ each, gap: distance(folded, fold(each)) })).sort((a, b) => a.gap - b.gap);
  return best && best.gap <= Math.max(2, folded.length / 3) ? best.each : undefined;
}

/** What to write in place of a key that the object at `path` does not have. */
export function suggestKey(path: readonly PropertyKey[], key: string): string {
  const ofOrganisation =
    path.length === 0 && ['locked', 'runOutside'].find((name) => distance(fold(key), fold(name)) < 2);
  if (ofOrganisation) return `"${ofOrganisation}", spelt so, is a key of an organisation's policy alone.`;
  const here = keysAt(path);
  const nested = keysAt([]).flatMap((section) => keysAt([section]).map((name) => `${section}.${name}`));
  const elsewhere =
    OTHER_NAMES.get(fold(key)) ?? nested.find((full) => full === key || fold(full).endsWith(`.${fold(key)}`));
  const near = nearestWord(key, here);
  if (elsewhere && path.length < 2 && (!near || distance(fold(key), fold(near)) > 1)) {
    const [section, name] = elsewhere.split('.');
    return name && section !== path[0]
      ? `Did you mean "${name}" in "${section}"?`
      : `Did you mean "${name ?? section}"?`;
  }
  return near ? `Did you mean "${near}"?` : `The keys here are ${here.join(', ')}.`;
}

import { looksSecret } from '../../../policy/keys/rows/variables';
import { keysOf, valueAt } from '../../../policy/keys/shapes';
import { TABLE, type Key } from '../../../policy/keys/table';
import { boundLayers, mergeLayers, type NamedLayer } from '../../../policy/layers/merge';
import { spellOptions } from '../../../policy/openings';
import { spellRule, type RuleShape } from '../../../policy/rules/rules';
import type { Layer } from '../../../policy/schema';
import type { LayerName, SecretRule } from '../../../policy/types';
import type { Entry, Outline } from '../protocol/policy';
import { spellReach, spellValue } from './words';

const LAYER_ORDER: LayerName[] = ['default', 'organisation', 'user', 'project', 'workspace', 'flag'];

/** An entry, with what tells it from the others of its key. That stays on this side, since it may hold a secret. */
interface Item {
  key: Key;
  /** Items of several layers with one slot replace each other. */
  slot: string;
  content: string;
  entry: Entry;
}

function ruleEntry({ host, port, methods, paths, inspect, private: isPrivate }: RuleShape): Omit<Entry, 'layer'> {
  const value = port === undefined ? host : `${host}:${port}`;
  const options = { ...(methods && { methods }), ...(paths && { paths }) };
  return {
    value,
    rule: { host: value, ...options, ...(!inspect && { inspect }), ...(isPrivate && { private: true }) },
  };
}

/** A command that fetches a secret may have one among its arguments, and a variable may be one by mistake. */
function namedEntry(name: string, value: string | SecretRule): Omit<Entry, 'layer'> {
  const text = typeof value === 'string' ? value : value.from;
  const concealed = typeof value === 'string' ? looksSecret(name, text) : text.startsWith('command:');
  const shown = { name, value: concealed ? '' : text, concealed };
  if (typeof value === 'string') return shown;
  const options = { in: value.in, otherCredentials: value.otherCredentials };
  return { ...shown, hosts: value.hosts, ...(spellOptions(options).length > 0 && { options }) };
}

export function contentOf(item: RuleShape | string | number): string {
  return typeof item === 'object' ? spellRule(item) : String(item);
}

function itemsOf({ name: layer, layer: values }: NamedLayer): Item[] {
  const { origins } = mergeLayers(
    [{ name: layer, layer: { ...values, network: { ...values.network, allow: [], deny: [] } } }],
    '',
  );
  const singles = keysOf('single').flatMap((key) => {
    const value = origins.find((origin) => origin.key === key && origin.layer === layer)?.value;
    return value === undefined ? [] : [{ key, slot: key, content: value, entry: { value, layer } }];
  });
  const listed = keysOf('list').flatMap((key) =>
    ((valueAt(values, key) ?? []) as (RuleShape | string | number)[]).map((item, index) => {
      const content = contentOf(item);
      const shown = typeof item === 'object' ? ruleEntry(item) : { value: content };
      return { key, slot: `${key} ${content}`, content, entry: { ...shown, layer, place: { index, content } } };
    }),
  );
  const named = keysOf('named').flatMap((key) =>
    Object.entries((valueAt(values, key) ?? {}) as Record<string, string | SecretRule>).map(([name, value]) => ({
      key,
      slot: `${key} ${name}`,
      content: JSON.stringify(value),
      entry: { ...namedEntry(name, value), layer },
    })),
  );
  return [...singles, ...listed, ...named];
}

/**
 * What each key holds: first in the document on screen, then in the other layers that are in force.
 * `waiting` is the reason given for a value of the document's that its layer in force lacks, unless the saved file
 * has `asked` for it already.
 */
export function entriesOf(
  draft: NamedLayer,
  inForce: NamedLayer[],
  waiting: Entry['inactive'],
  asked: Layer = {},
): Partial<Record<Key, Entry[]>> {
  const forced = [{ name: 'default', layer: {} } as const, ...boundLayers(inForce).layers].flatMap(itemsOf);
  const bound = boundLayers([...inForce.filter(({ ceiling }) => ceiling), draft]).layers.at(-1)!;
  const allowed = new Map(itemsOf(bound).map((item) => [item.slot, item.content]));
  const winners = new Map(forced.map((item) => [item.slot, item]));
  const settled = new Map(
    forced.filter(({ entry }) => entry.layer === draft.name).map((item) => [item.slot, item.content]),
  );
  const onDisk = new Map(itemsOf({ name: draft.name, layer: asked }).map((item) => [item.slot, item.content]));
  const entries: Partial<Record<Key, Entry[]>> = {};
  const add = (key: Key, entry: Entry): unknown => (entries[key] ??= []).push(entry);
  for (const { key, slot, content, entry } of itemsOf(draft)) {
    const winner = winners.get(slot);
    const isHigher = winner && LAYER_ORDER.indexOf(winner.entry.layer) > LAYER_ORDER.indexOf(draft.name);
    const changesNothing = winner?.content === content;
    if (allowed.get(slot) !== content) add(key, { ...entry, inactive: 'locked' });
    else if (isHigher && !changesNothing) add(key, { ...entry, inactive: 'overridden' });
    else if (settled.get(slot) === content || changesNothing) add(key, entry);
    else add(key, { ...entry, inactive: onDisk.get(slot) === content ? 'unapproved' : waiting });
  }
  for (const { key, entry } of winners.values()) if (entry.layer !== draft.name) add(key, entry);
  return entries;
}

/** A policy as lines to read, under the same rule of what to conceal. */
export function outlineOf(layer: Layer): Outline {
  const items = itemsOf({ name: 'workspace', layer });
  const spell = ({ key, entry: { name, value, hosts, options = {}, concealed, rule }, content }: Item): string => {
    if (rule) return spellReach(rule);
    if (name === undefined) return spellValue(key, content);
    const shown = concealed ? '…' : value;
    return hosts
      ? [`${name}: ${shown} → ${hosts.join(', ')}`, ...spellOptions(options)].join('; ')
      : `${name}=${shown}`;
  };
  return [...new Set(items.map(({ key }) => key))].map((key) => ({
    key,
    label: TABLE[key].label,
    values: items.filter((item) => item.key === key).map(spell),
  }));
}

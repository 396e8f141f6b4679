import * as z from 'zod';
import { ruleAsWritten, spellRule, type RuleShape } from '../rules/rules';
import type { NetworkRule } from '../values';
import { hostPath, line } from './formats';
import {
  basicsOf,
  type Basics,
  type Controls,
  type Given,
  type ListWords,
  type Row,
  type Sides,
  type Wait,
  type Wording,
} from './row';
import { isSame } from './singles';

// The kinds of key that hold several values. The layers add up.

const MAX_ITEMS = 5000;

type ListRow<Written, Item, Value = Item> = Row<'list', Written[], Item[], Value[]>;
type Restrain<Item> = (sides: Sides<Item[]>, wait: Wait) => Item[];

interface List<Written, Item> extends Basics, ListWords {
  item: z.ZodType<Item, Written>;
  restricts?: boolean;
  /** Turns an item into what the merged policy holds. */
  resolve?(item: Item, userHome: string): Item;
}

function itemsOf<Item>(given: Given<Item[]>[]): Given<Item>[] {
  return given.flatMap(({ layer, value }) => value.map((item) => ({ layer, value: item })));
}

/** An item that several layers hold counts once, as the highest one's. */
function distinct<Item>(items: Given<Item>[], spell: (item: Item) => string): Given<Item>[] {
  return [...new Map(items.map((item) => [spell(item.value), item])).values()];
}

function list<Written, Item>(key: List<Written, Item>, restrain: Restrain<Item>): ListRow<Written, Item> {
  const { item, noun, example, empty, resolve = (item) => item } = key;
  return {
    ...basicsOf(key),
    shape: 'list',
    restricts: key.restricts,
    schema: z.array(item).max(MAX_ITEMS),
    input: { control: 'list', form: item.type === 'number' ? 'number' : 'text', noun, example, empty },
    merge(given, userHome) {
      const resolved = itemsOf(given).map(({ layer, value }) => ({ layer, value: resolve(value, userHome) }));
      const items = distinct(resolved, String);
      return {
        value: items.map(({ value }) => value),
        origins: items.map(({ layer, value }) => ({ layer, value: String(value) })),
      };
    },
    restrain,
    asWritten: (items) => items,
  };
}

type Plain = string | number;
type Word<Item> = (item: Item) => Wording;

/** The wanted items that were granted before. The others wait. */
function granted<Item extends Plain>(
  { wanted = [], approved = [], user = [] }: Sides<Item[]>,
  wait: Wait,
  word: Word<Item>,
): Item[] {
  const known = new Set([...approved, ...user]);
  const items = [...new Set(wanted)];
  for (const item of items) if (!known.has(item)) wait(word(item));
  return items.filter((item) => known.has(item));
}

/** The approved items that nothing covers any more. They stay in force, and their removal waits. */
export function stillInForce<Item>(
  { wanted = [], approved = [], user = [] }: Sides<Item[]>,
  wait: Wait,
  word: Word<Item>,
  covers: (outer: Item, inner: Item) => boolean = Object.is,
): Item[] {
  const kept = [...wanted, ...user];
  const items = approved.filter((item) => !kept.some((each) => covers(each, item)));
  for (const item of items) wait(word(item));
  return items;
}

/** A list of rights. An added item waits, and with `dropped`, so does a removed one. */
export function grants<Written, Item extends Plain>(
  key: List<Written, Item> & { added: Word<Item>; dropped?: Word<Item> },
): ListRow<Written, Item> {
  return list(key, (sides, wait) => [
    ...granted(sides, wait, key.added),
    ...(key.dropped ? stillInForce(sides, wait, key.dropped) : []),
  ]);
}

/** Rights to paths outside the project. `~` is the user's home. */
export function hostPaths(key: Basics & ListWords & { added: Word<string> }): ListRow<string, string> {
  return grants({ ...key, item: hostPath, resolve: (path, userHome) => path.replace(/^~/, () => userHome) });
}

/** A list of restrictions. An added item applies at once, and a removed one waits. */
export function restrictions<Written, Item extends Plain>(
  key: List<Written, Item> & { dropped: Word<Item> },
): ListRow<Written, Item> {
  return list({ ...key, restricts: true }, (sides, wait) => [
    ...(sides.wanted ?? []),
    ...stillInForce(sides, wait, key.dropped),
  ]);
}

/** Lines whose order and repeats matter, as in a script. Any change waits, and the approved lines stay whole. */
export function lines(
  key: Basics & ListWords & { changed: Word<string[]>; item?: typeof line },
): ListRow<string, string> {
  return {
    ...list({ item: line, ...key }, ({ wanted = [], approved = [] }, wait) => {
      if (!isSame(wanted, approved)) wait(key.changed(wanted));
      return approved;
    }),
    indivisible: true,
    merge: (given) => ({ value: given.flatMap(({ value }) => value), origins: itemsOf(given) }),
  };
}

/** Network rules, each of which remembers its layer. */
export function rules<Written>(
  key: List<Written, RuleShape> & { restrain: Restrain<RuleShape> },
): ListRow<Written, RuleShape, NetworkRule> {
  const { noun, example, empty } = key;
  return {
    ...list(key, key.restrain),
    input: { control: 'list', form: 'rule', noun, example, empty },
    merge(given) {
      const items = distinct(itemsOf(given), spellRule);
      return {
        value: items.map(({ layer, value }) => ({ ...value, source: layer })),
        origins: items.map(({ layer, value }) => ({ layer, value: spellRule(value) })),
      };
    },
    asWritten: (items) => items.map(ruleAsWritten),
  };
}

interface Named<Written, Value> extends Basics, ListWords {
  name: z.ZodString;
  value: z.ZodType<Value, Written>;
  form?: Controls['named']['form'];
  spell?(value: Value): string;
  /** Whether `next` gives no more than `now`. Without it, any change waits. */
  isWithin?(next: Value, now: Value): boolean;
  changed(name: string, value: Value): Wording;
}

/** Values by name, of which the highest layer's wins. A new or changed one waits, and the approved one stays. */
export function named<Written, Value>(
  key: Named<Written, Value>,
): Row<'named', Record<string, Written>, Record<string, Value>, Record<string, Value>> {
  const { noun, example, empty, form = 'pair', spell = String, isWithin = isSame } = key;
  const mapOf = (values: Record<string, Value> = {}): Map<string, Value> => new Map(Object.entries(values));
  return {
    ...basicsOf(key),
    shape: 'named',
    schema: z.record(key.name, key.value),
    input: { control: 'list', form, noun, example, empty },
    merge(given) {
      const found = new Map<string, Given<Value>>();
      for (const { layer, value: values } of given) {
        for (const [name, value] of mapOf(values)) found.set(name, { layer, value });
      }
      return {
        value: Object.fromEntries([...found].map(([name, { value }]) => [name, value])),
        origins: [...found].map(([name, { layer, value }]) => ({ name, layer, value: spell(value) })),
      };
    },
    restrain(sides, wait) {
      const [approved, own] = [mapOf(sides.approved), mapOf(sides.user)];
      const inForce = new Map<string, Value>();
      for (const [name, next] of mapOf(sides.wanted)) {
        const now = approved.get(name) ?? own.get(name);
        const waits = now === undefined || !isWithin(next, now);
        if (waits) wait(key.changed(name, next), name);
        const value = waits ? approved.get(name) : next;
        if (value !== undefined) inForce.set(name, value);
      }
      // One that is left out falls to the user's own, which may give more.
      for (const [name, now] of approved) {
        const next = inForce.has(name) ? undefined : own.get(name);
        if (next === undefined || isWithin(next, now)) continue;
        wait(key.changed(name, next), name);
        inForce.set(name, now);
      }
      return Object.fromEntries(inForce);
    },
    asWritten: (values) => values,
  };
}

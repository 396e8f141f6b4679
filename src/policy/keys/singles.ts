import * as z from 'zod';
import { basicsOf, type Basics, type Controls, type Given, type Row, type Wording } from './row';

// The kinds of key that hold one value. The highest layer's wins.

interface Single<Written, Parsed, Default> extends Basics {
  schema: z.ZodType<Parsed, Written>;
  input: Controls['single'];
  default?: Default;
  restricts?: boolean;
  alwaysLocked?: boolean;
  /** For a value that a file holds as text with a unit. */
  spell?(value: Parsed): string;
  isLooser(next: Parsed | undefined, now: Parsed | undefined): boolean;
  loosened(next: Parsed | undefined, now: Parsed | undefined): Wording;
}

function single<Written, Parsed, Default extends Parsed | undefined = undefined>(
  key: Single<Written, Parsed, Default>,
): Row<'single', Written, Parsed, Parsed | Default> {
  const { schema, input, spell } = key;
  const defaults: Given<Parsed>[] =
    key.default === undefined ? [] : [{ layer: 'default', value: key.default as Parsed }];
  return {
    ...basicsOf(key),
    shape: 'single',
    restricts: key.restricts,
    alwaysLocked: key.alwaysLocked,
    schema,
    input,
    merge(given) {
      const top = [...defaults, ...given].at(-1);
      const origins = top ? [{ layer: top.layer, value: (spell ?? String)(top.value) }] : [];
      return { value: top?.value as Parsed | Default, origins };
    },
    restrain({ wanted, approved, user }, wait) {
      // A value that is left out falls to the user's own, which may be looser than the approved one.
      const below = user ?? key.default;
      const [next, now] = [wanted ?? below, approved ?? below];
      if (!key.isLooser(next, now)) return wanted;
      wait(key.loosened(next, now));
      return approved;
    },
    asWritten: (value) => (value !== undefined && spell ? spell(value as Parsed) : value),
  };
}

interface Ordered<Value extends string, Default> extends Basics {
  loosestFirst: readonly Value[];
  /** What the editor calls each value, in the order that it offers them. */
  choices: Record<NoInfer<Value>, string>;
  /** With none, a key that is not set counts as its loosest value. */
  default?: Default;
  alwaysLocked?: boolean;
  loosened(next: Value | undefined, now: Value | undefined): Wording;
}

/** One of a few words, ordered by strictness. A step towards the loose end waits. */
export function ordered<const Value extends string, Default extends Value | undefined = undefined>(
  key: Ordered<Value, Default>,
): Row<'single', Value, Value, Value | NoInfer<Default>> {
  const rank = (value: Value | undefined): number => (value === undefined ? 0 : key.loosestFirst.indexOf(value));
  return single<Value, Value, Default>({
    ...key,
    schema: z.enum(Object.keys(key.choices)) as z.ZodType as z.ZodType<Value, Value>,
    input: { control: 'choice', choices: Object.entries<string>(key.choices) },
    isLooser: (next, now) => rank(next) < rank(now),
  });
}

interface Toggle extends Basics {
  default: boolean;
  /** The value that gives commands more. */
  loose: boolean;
  choices: { false: string; true: string };
  loosened: Wording;
}

/** True or false. The change to `loose` waits. */
export function toggle(key: Toggle): Row<'single', boolean, boolean, boolean> {
  return single<boolean, boolean, boolean>({
    ...key,
    schema: z.boolean(),
    input: { control: 'choice', choices: [false, true].map((value) => [value, key.choices[`${value}`]]) },
    isLooser: (next, now) => next === key.loose && now !== key.loose,
    loosened: () => key.loosened,
  });
}

interface Limit<Written> extends Basics {
  schema: z.ZodType<number, Written>;
  /** As in "Raise the memory limit". */
  noun: string;
  example: string;
  spell?(value: number): string;
}

/** An upper bound, and none if it is absent. Raising or removing it waits. */
export function limit<Written>(key: Limit<Written>): Row<'single', Written, number, number | undefined> {
  const { noun, example, spell = String } = key;
  return single<Written, number>({
    ...key,
    restricts: true,
    alwaysLocked: true,
    input: { control: key.spell ? 'text' : 'number', example },
    isLooser: (next = Infinity, now = Infinity) => next > now,
    loosened: (next, now = 0) => [
      'low',
      next === undefined
        ? `Remove the ${noun} limit of ${spell(now)}.`
        : `Raise the ${noun} limit from ${spell(now)} to ${spell(next)}.`,
    ],
  });
}

/** Whether two values are the same, where a list of one is its item. */
export function isSame(a: unknown, b: unknown): boolean {
  return JSON.stringify([a].flat()) === JSON.stringify([b].flat());
}

interface Exact<Written, Parsed> extends Basics {
  schema: z.ZodType<Parsed, Written>;
  example: string;
  /** `words` takes one word or several. */
  control?: 'text' | 'words';
  changed(next: Parsed | undefined): Wording;
}

/** A value with no order, such as a name. Any change waits. */
export function exact<Written, Parsed>(
  key: Exact<Written, Parsed>,
): Row<'single', Written, Parsed, Parsed | undefined> {
  return single<Written, Parsed>({
    ...key,
    input: { control: key.control ?? 'text', example: key.example },
    isLooser: (next, now) => !isSame(next, now),
    loosened: key.changed,
  });
}

import type * as z from 'zod';
import type { Row, Shape } from './row';
import { TABLE, type Key, type SectionOf, type Table } from './table';

// The table is flat, and a policy is nested. This turns the one into the other, as types and as values.

type Top<Flat> = { [Path in keyof Flat as Path extends `${string}.${string}` ? never : Path]: Flat[Path] };
type Under<Flat, Section extends string> = {
  [Path in keyof Flat as Path extends `${Section}.${infer Name}` ? Name : never]: Flat[Path];
};
/** What may be undefined may be absent. */
type Loosely<Values> = { [Name in keyof Values as undefined extends Values[Name] ? never : Name]: Values[Name] } & {
  [Name in keyof Values as undefined extends Values[Name] ? Name : never]?: Values[Name];
};
type InFile<Flat> = Partial<Top<Flat>> & { [Section in SectionOf<Key>]?: Partial<Under<Flat, Section>> | null };
type Empty<K extends Key> = Table[K]['shape'] extends 'single' ? never : null;

type MergedValues = {
  [K in Key as Table[K] extends { inPolicy: infer Path extends string } ? Path : K]: ReturnType<
    Table[K]['merge']
  >['value'];
};

/** Every layer merged, with defaults filled in and values in canonical form. Plain data. */
export type Policy = Loosely<Top<MergedValues>> & {
  [Section in SectionOf<Key>]: Loosely<Under<MergedValues, Section>>;
} & { organisation?: Organisation };

/** An organisation's policy, which the other layers have already been held to. */
export interface Organisation {
  layer: LayerValues;
  /** The keys that nothing may loosen: those that it names, and those that follow from what it sets. */
  locked: Key[];
  /** Whether the editor may run a command outside the sandbox. */
  runOutside: boolean;
}

export type WrittenValues = InFile<{ [K in Key]: z.input<Table[K]['schema']> | Empty<K> }>;
export type LayerValues = InFile<{ [K in Key]: z.output<Table[K]['schema']> | Empty<K> }>;

export type KeyOf<S extends Shape> = { [K in Key]: Table[K]['shape'] extends S ? K : never }[Key];

export interface Declared {
  key: Key;
  /** Its path in `Policy`. */
  inPolicy: string;
  row: Row;
}

export const KEYS: readonly Declared[] = (Object.entries(TABLE) as [Key, Row][]).map(([key, row]) => ({
  key,
  inPolicy: row.inPolicy ?? key,
  row,
}));

export function keysOf<S extends Shape>(shape: S): KeyOf<S>[] {
  return KEYS.filter(({ row }) => row.shape === shape).map(({ key }) => key as KeyOf<S>);
}

/** The value at a path such as `files.hide`. Null counts as absent. */
export function valueAt(values: object, path: string): unknown {
  const step = (parent: unknown, name: string): unknown => (parent as Record<string, unknown> | undefined)?.[name];
  return path.split('.').reduce(step, values) ?? undefined;
}

/** An object laid out like a policy's file, with one value for each key. */
export function nest(
  valueOf: (declared: Declared) => unknown,
  at: 'key' | 'inPolicy' = 'key',
): Record<string, unknown> {
  const top: Record<string, unknown> = {};
  for (const declared of KEYS) {
    const [first, second] = declared[at].split('.') as [string, string?];
    const parent = second === undefined ? top : ((top[first] ??= {}) as Record<string, unknown>);
    parent[second ?? first] = valueOf(declared);
  }
  return top;
}

export function buildPolicy(valueOf: (declared: Declared) => unknown): Policy {
  return nest(valueOf, 'inPolicy') as Policy;
}

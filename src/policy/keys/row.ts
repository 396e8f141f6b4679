import type * as z from 'zod';
import type { LayerName, TierName } from '../values';

export type Risk = 'high' | 'medium' | 'low';

/** What the user reads before approving. */
export type Wording = readonly [risk: Risk, description: string];

/** Records a loosening that must wait. `name` says which of a key's named values it concerns. */
export type Wait = (wording: Wording, name?: string) => void;

/** One key's value in the project's file, in the copy of it that was approved, and in the user's own policy. */
export interface Sides<Parsed> {
  wanted?: Parsed;
  approved?: Parsed;
  user?: Parsed;
}

export interface Given<Parsed> {
  layer: LayerName;
  value: Parsed;
}

export interface Merged<Value> {
  value: Value;
  /** Each part of the value as text, with the layer that it comes from. */
  origins: (Given<string> & { name?: string })[];
}

export type Choice = readonly [value: string | boolean, text: string];

export interface ListWords {
  /** What one item is called. */
  noun: string;
  example: string;
  /** What the editor shows in place of an empty list. */
  empty: string;
}

/** How the editor takes each shape of value. Plain data, since it is sent to the page. */
export interface Controls {
  single: { control: 'choice'; choices: Choice[] } | { control: 'text' | 'number' | 'words'; example: string };
  list: ({ control: 'list'; form: 'text' | 'number' | 'rule' } & ListWords) | { control: 'presets' };
  named: { control: 'list'; form: 'pair' | 'secret' } & ListWords;
}

export type Shape = keyof Controls;

/** What every kind of key is told. */
export interface Basics {
  /** Its title in the policy editor. */
  label: string;
  /** The line below that title. */
  help: string;
  /** What a text editor shows over the key, where that is not `help`. */
  hover?: string;
  /**
   * False if a running sandbox takes a change. Otherwise what a new sandbox is needed for, such as "another image".
   * A function may answer that a sandbox of this tier needs nothing.
   */
  restart: false | string | ((tiers: { running: TierName; asked?: TierName }) => string | undefined);
}

/** All that there is to know of one key. A file holds `Written`, a layer `Parsed`, and the merged policy `Value`. */
export interface Row<
  S extends Shape = Shape,
  Written = unknown,
  Parsed = unknown,
  Value = unknown,
> extends Required<Basics> {
  shape: S;
  schema: z.ZodType<Parsed, Written>;
  input: Controls[S];
  /** A list whose items mean something only together, in their order. */
  indivisible?: boolean;
  /** A list in which an item takes rights away, or a limit: a lock leaves room for a stricter value. */
  restricts?: boolean;
  /** An organisation that sets it need not also lock it. */
  alwaysLocked?: boolean;
  /** Its path in `Policy`, where that is not the key itself. */
  inPolicy?: string;
  /** `given` holds the layers that set the key, lowest first. */
  merge(given: Given<Parsed>[], userHome: string): Merged<Value>;
  /** The part of `wanted` that is in force. It is never looser than `approved` laid over `user`. */
  restrain(sides: Sides<Parsed>, wait: Wait): Parsed | undefined;
  asWritten(value: Value): unknown;
}

export function basicsOf({ label, help, hover = help, restart }: Basics): Required<Basics> {
  return { label, help, hover, restart };
}

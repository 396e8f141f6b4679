import * as z from 'zod/mini';
import type { SecretOptions } from '../../../policy/openings';
import type { Suggestion } from '../../../policy/editing/suggest';
import type { Controls } from '../../../policy/keys/row';
import { keysOf, type KeyOf } from '../../../policy/keys/shapes';
import type { Key } from '../../../policy/keys/table';
import type { LayerName } from '../../../policy/types';
import { noParams, text, type Failure } from './envelope';

type FieldOf<S extends keyof Controls> = { key: KeyOf<S>; shape: S; label: string; help: string } & Controls[S];

export type SingleField = FieldOf<'single'>;
export type Field = SingleField | FieldOf<'list'> | FieldOf<'named'>;
export type ListField = Extract<Field, { control: 'list' }>;

export interface Section {
  id: string;
  title: string;
  fields: Field[];
}

const words = z.array(text(1024)).check(z.maxLength(256));
const ruleForm = z.strictObject({
  host: text(2048),
  methods: z.optional(words),
  paths: z.optional(words),
  inspect: z.optional(z.boolean()),
  private: z.optional(z.boolean()),
});
export type RuleForm = z.infer<typeof ruleForm>;

/** An item is known by its content, since other edits may move it. The index tells equal ones apart. */
const place = z.strictObject({ index: z.int().check(z.minimum(0)), content: text(600_000) });
export type ItemPlace = z.infer<typeof place>;
const name = text(255);

const edit = z.discriminatedUnion('action', [
  z.strictObject({
    action: z.literal('set'),
    key: z.enum(keysOf('single')),
    /** Absent: the key is removed. */
    value: z.optional(z.union([text(2048), z.number(), z.boolean(), words])),
  }),
  z.strictObject({
    action: z.literal('add'),
    key: z.enum(keysOf('list')),
    item: z.union([text(2048), z.number(), ruleForm]),
    replacing: z.optional(place),
  }),
  z.strictObject({ action: z.literal('remove'), key: z.enum(keysOf('list')), place }),
  z.strictObject({
    action: z.literal('put'),
    key: z.enum(keysOf('named')),
    name,
    value: z.union([
      text(32_768),
      z.strictObject({ from: text(4096), hosts: words, in: z.optional(words), otherCredentials: z.optional(text(16)) }),
    ]),
    replacing: z.optional(name),
  }),
  z.strictObject({ action: z.literal('drop'), key: z.enum(keysOf('named')), name }),
]);
export type Edit = z.infer<typeof edit>;

export const fileLayer = z.enum(['user', 'project', 'workspace']);
export type FileLayer = z.infer<typeof fileLayer>;

export const policyRequests = {
  load: noParams,
  edit,
  explain: z.strictObject({ kind: z.enum(['url', 'path']), subject: text(4096) }),
  openText: z.strictObject({
    line: z.optional(z.int().check(z.minimum(1))),
    column: z.optional(z.int().check(z.minimum(1))),
  }),
  openLayer: z.strictObject({ layer: fileLayer }),
  run: z.strictObject({ command: z.enum(['save', 'review', 'import', 'tiers']) }),
};

/** One value of one key, from this document or from another layer. */
export interface Entry {
  /** For a rule, its host. Empty when `concealed`. */
  value: string;
  layer: LayerName;
  /** The variable, under `secrets` and `env.set`. */
  name?: string;
  /** Its place in this document's list. */
  place?: ItemPlace;
  rule?: RuleForm;
  /** Where a secret may go. */
  hosts?: string[];
  options?: SecretOptions;
  /** The value may hold a credential, so the page does not get it. */
  concealed?: boolean;
  /** Why this document's value is not in force. */
  inactive?: 'unsaved' | 'unapproved' | 'overridden' | 'untrusted' | 'locked';
}

/** What an organisation's lock leaves of a field. */
export interface Lock {
  /** A stricter value can still be given. */
  open: boolean;
  choices?: (string | boolean)[];
}

export interface PolicyView {
  layer: FileLayer;
  /** The layers that the page can switch to. */
  layers: FileLayer[];
  file: string;
  dirty: boolean;
  /** With any, there are no entries and no edits. */
  problems: { message: string; line: number; column: number }[];
  /** This document's entries come first. */
  entries: Partial<Record<Key, Entry[]>>;
  locks: Partial<Record<Key, Lock>>;
  /** How many of the project's requests wait for approval. */
  pending: number;
  /** Something beyond this document that keeps it from applying. */
  obstacle?: Failure;
}

export interface Explanation {
  verdict: 'allowed' | 'blocked' | 'limited';
  title: string;
  reason: string;
  /** Set when the policy in force gives another answer than the one on screen. */
  caveat?: string;
}

export interface PolicyContract {
  requests: typeof policyRequests;
  results: { load: Section[]; explain: Explanation };
  updates: {
    view: PolicyView;
    suggestions: Suggestion[];
    /** This document's values that are valid, but cannot do what they seem to. */
    doubts: { key: Key; message: string }[];
    /** The user saved from outside the page, such as from a menu. */
    saving: undefined;
  };
}

/** A policy as lines to read. */
export type Outline = { key: Key; label: string; values: string[] }[];

import type { Edit, Entry, ListField, RuleForm } from '../../../src/extension/webviews/protocol/policy';
import { spellOptions, type SecretOptions } from '../../../src/policy/openings';
import { placesOf, SECRET_PLACES, type SecretPlace } from '../../../src/policy/values';
import { numberOrText, splitWords } from './field';

/** What is typed into a list's form. Each kind of list uses some of it. */
export interface Draft extends Record<SecretPlace, boolean> {
  /** The host, the pattern, the port or the variable's name. */
  main: string;
  /** A variable's value, or a secret's source. */
  value: string;
  hosts: string;
  methods: string;
  paths: string;
  unopened: boolean;
  private: boolean;
  otherCredentials: boolean;
  /** The item that is being changed. */
  editing?: Entry;
}

export const EMPTY_DRAFT: Draft = {
  main: '',
  value: '',
  hosts: '',
  methods: '',
  paths: '',
  unopened: false,
  private: false,
  header: true,
  query: false,
  path: false,
  otherCredentials: false,
};

export function draftOf(entry: Entry): Draft {
  const { name, value, hosts, rule, options = {} } = entry;
  const places = placesOf(options);
  return {
    main: name ?? value,
    value: name === undefined ? '' : value,
    hosts: hosts?.join(', ') ?? '',
    methods: rule?.methods?.join(', ') ?? '',
    paths: rule?.paths?.join(' ') ?? '',
    unopened: rule?.inspect === false,
    private: rule?.private === true,
    header: places.includes('header'),
    query: places.includes('query'),
    path: places.includes('path'),
    otherCredentials: options.otherCredentials === 'allow',
    editing: entry,
  };
}

/** Whether dropping the draft would lose something that the user typed or ticked. */
export function isTouched(draft: Draft): boolean {
  const start = draft.editing ? draftOf(draft.editing) : EMPTY_DRAFT;
  return (Object.keys(start) as (keyof Draft)[]).some((part) => draft[part] !== start[part]);
}

export function hasOptions(draft: Draft): boolean {
  return Boolean(
    draft.methods || draft.paths || draft.unopened || draft.private || Object.keys(optionsOf(draft)).length,
  );
}

export function editOf({ key, shape, form }: ListField, draft: Draft): Edit {
  const main = draft.main.trim();
  const entry = draft.editing;
  if (shape === 'named') {
    const secret = { from: draft.value.trim() || `env:${main}`, hosts: splitWords(draft.hosts), ...optionsOf(draft) };
    return { action: 'put', key, name: main, value: form === 'secret' ? secret : draft.value, replacing: entry?.name };
  }
  const item = form === 'rule' ? ruleOf(main, draft) : form === 'number' ? numberOrText(main) : main;
  return {
    action: 'add',
    key,
    item,
    replacing: entry?.place,
  };
}

/** Without those that are at their defaults. */
function optionsOf(draft: Draft): SecretOptions {
  const places = SECRET_PLACES.filter((place) => draft[place]);
  return {
    ...(places.join() !== 'header' && { in: places }),
    ...(draft.otherCredentials && { otherCredentials: 'allow' as const }),
  };
}

function ruleOf(host: string, draft: Draft): RuleForm {
  const methods = splitWords(draft.methods);
  // A comma may be part of a path, so only one that ends a word separates two.
  const paths = draft.paths.split(/,?\s+/).filter(Boolean);
  return {
    host,
    ...(methods.length > 0 && { methods }),
    ...(paths.length > 0 && { paths }),
    ...(draft.unopened && { inspect: false }),
    ...(draft.private && { private: true }),
  };
}

/** What follows an item's name in its row. */
export function remarkOf({ name, value, rule, hosts, options = {}, concealed }: Entry): string {
  if (rule) {
    const { methods, paths, inspect } = rule;
    return [
      methods?.join(', '),
      paths?.join(' '),
      inspect === false && 'not inspected',
      rule.private && 'private network',
    ]
      .filter(Boolean)
      .join(' · ');
  }
  if (hosts) return [`${concealed ? 'a command' : value} → ${hosts.join(', ')}`, ...spellOptions(options)].join(' · ');
  if (name === undefined) return '';
  return concealed ? '= (not shown)' : `= ${value}`;
}

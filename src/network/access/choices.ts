import { printable, shellQuote } from '../../base/text';
import { acceptsUploads, rulesFor } from '../../policy/editing/suggest';
import { onlyReads } from '../../policy/keys/network-rules';
import { hostMatches } from '../../policy/rules/names';
import type { Policy } from '../../policy/types';
import { siteOf, wordSending, type MaskedSecret, type Reach, type Tried } from './notices';

/** So many requests get a choice of their own. */
const SINGLE_REQUESTS = 3;

/** What was kept from one site. */
export interface Wanted {
  host: string;
  port: number;
  /** The latest first. A connection that was refused before any request names none. */
  requests: Tried[];
  preset?: string;
}

/** One way to let it through: a preset, or a rule. */
export interface Choice {
  /** Such as `Only GET /admin`. */
  label: string;
  /** What it opens beyond that which was tried, and what can then go out. */
  adds: string;
  /** Names the secrets that those requests could carry. */
  secrets?: string;
  preset?: string;
  reach: Reach;
}

/** The ways to allow a block, the narrowest first. Every place that offers to allow one takes them from here. */
export function choicesFor({ host, port, requests, preset }: Wanted, policy?: Pick<Policy, 'secrets'>): Choice[] {
  const names = Object.entries(policy?.secrets ?? {})
    .filter(([, { hosts }]) => hosts.some((pattern) => hostMatches(pattern, host)))
    .map(([name]) => name);
  const secrets = names.length > 0 ? `Can use your real ${names.join(', ')}.` : undefined;
  const reachesOf = (some: Tried[]): Reach[] => {
    const attempts = some.flatMap(({ method, path, overrides = [] }) =>
      [method, ...overrides].map((each) => ({ method: each?.toUpperCase(), path })),
    );
    return rulesFor(host, port, attempts).map(({ methods, paths }) => ({ methods, paths }));
  };
  const named = requests.filter(({ method }) => method !== undefined);
  const singles = named.slice(0, SINGLE_REQUESTS).flatMap((request) => reachesOf([request]).slice(0, 1));
  const reaches = [...singles.filter(({ paths }) => paths), ...reachesOf(named)];
  const distinct = [...new Map(reaches.map((reach) => [JSON.stringify(reach), reach])).values()];
  const rules = distinct.map((reach) => {
    const writes = !onlyReads({ host, inspect: true, private: false, ...reach });
    const adds = [
      beyond(reach, siteOf({ host, port }) === host, named),
      writes && (acceptsUploads(host) || preset ? 'Can upload your code.' : 'Can send your files there.'),
    ];
    return { label: labelOf(reach), adds: adds.filter(Boolean).join(' '), secrets, reach };
  });
  if (preset === undefined) return rules;
  const adds = `Downloads from ${preset}'s sites, and no uploads. Saved for this workspace and its worktrees.`;
  return [{ label: `Only ${preset} downloads`, adds, preset, reach: {} }, ...rules];
}

/** Such as `GET /admin`, `reading (GET, HEAD)` or `everything`. */
export function wordReach({ methods, paths }: Reach): string {
  if (!methods && !paths) return 'everything';
  const which = methods?.join(', ') ?? 'any request to';
  if (paths) return printable(`${which} ${paths.join(', ')}`, 1000);
  return isReading({ methods }) ? `reading (${which})` : `${which} requests`;
}

function isReading({ methods, paths }: Reach): boolean {
  return !paths && methods?.join() === 'GET,HEAD';
}

/** The command line that makes the choice. */
export function commandFor(site: Pick<Wanted, 'host' | 'port'>, { preset, reach }: Choice): string {
  if (preset) return `bulkhead allow --preset ${preset}`;
  const methods = reach.methods ? ['--method', reach.methods.join(',')] : [];
  const paths = reach.paths?.flatMap((path) => ['--path', path]) ?? [];
  return ['bulkhead', 'allow', ...methods, ...paths, siteOf(site)].map(shellQuote).join(' ');
}

/** The command line that gives a site a masked key, and allows the site if nothing does. */
export function commandToSend({ key }: MaskedSecret, host: string): string {
  return printable(`bulkhead allow --secret ${shellQuote(key)} ${host}`, 1000);
}

/** For a terminal: the one answer to a request that lacks both its site and its key. */
export function hintsForSending(secret: MaskedSecret, host: string): string[] {
  return [
    `Everything, and send ${wordSending(secret, host)}. Can send your files there.`,
    `  ${commandToSend(secret, host)}`,
  ];
}

/** For a terminal: the narrowest choice and then the widest, each with its command line. */
export function hintsFor(wanted: Wanted, policy: Pick<Policy, 'secrets'>): string[] {
  const choices = choicesFor(wanted, policy);
  // An install needs no more than its preset, and the whole of a registry takes uploads.
  const shown = wanted.preset ? choices.slice(0, 1) : [...new Set([choices[0]!, choices.at(-1)!])];
  return shown.flatMap((choice) => [
    `${choice.label}. ${choice.adds} ${choice.secrets ?? ''}`.trimEnd(),
    `  ${commandFor(wanted, choice)}`,
  ]);
}

function labelOf(reach: Reach): string {
  return reach.methods ? `Only ${wordReach(reach)}` : 'Everything';
}

function beyond({ methods, paths }: Reach, isWeb: boolean, tried: Tried[]): string {
  if (!methods) return isWeb ? 'Adds every method and path.' : 'Any traffic on this port, unread.';
  if (!paths) return tried.length > 0 ? 'Adds every other path.' : 'Covers every path.';
  if (paths.some((path) => path.endsWith('/**'))) return 'Adds every path below.';
  return paths.length > 1 ? 'Each method on each of these paths.' : 'No other path.';
}

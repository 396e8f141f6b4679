import { readHostPattern } from '../rules/host-patterns';
import { onlyReads } from '../keys/network-rules';
import { describeReach } from '../rules/rule-words';
import { canonicalHost, hostMatches, isPort } from '../rules/names';
import { ruleAsWritten, spellRule, WEB_PORTS, type RuleShape } from '../rules/rules';
import { PRESET_NAMES, type PresetName } from '../types';
import { canonicalPath } from '../rules/url-paths';

/** A blocked event of the journal has this shape. */
export interface BlockedAttempt {
  host?: string;
  port?: number;
  method?: string;
  path?: string;
  preset?: string;
  count?: number;
  code?: string;
}

export interface RuleOption {
  label: string;
  preset?: PresetName;
  /** An item for `network.allow`. */
  rule?: ReturnType<typeof ruleAsWritten>;
  warning?: string;
}

export interface Suggestion {
  host: string;
  port: number;
  count: number;
  /** The narrowest first. */
  options: RuleOption[];
}

const MAX_PATHS = 5;
/** Refusals that an allow rule would undo. */
const ALLOWABLE = /^(?:unlisted|unanswered|declined|(?:port|method|path)-not-allowed)$/;

/** Well-known sites where anyone can have an account or an inbox, and so receive what a command sends. */
const OPEN_TO_UPLOADS = [
  ...['github.com', 'gitlab.com', 'bitbucket.org', 'codeberg.org', 'huggingface.co'],
  ...['amazonaws.com', 'googleapis.com', 'blob.core.windows.net', 'r2.cloudflarestorage.com', 'dropboxapi.com'],
  ...['discord.com', 'slack.com', 'telegram.org', 'docs.google.com', 'script.google.com', 'sentry.io'],
  ...['pastebin.com', 'transfer.sh', 'file.io', 'webhook.site', 'pipedream.net', 'ngrok-free.app', 'trycloudflare.com'],
];

export function acceptsUploads(host: string): boolean {
  return OPEN_TO_UPLOADS.some((site) => host === site || hostMatches(`*.${site}`, host));
}

function warningFor(rule: RuleShape, attempts: BlockedAttempt[]): string | undefined {
  if (onlyReads(rule)) return undefined;
  if (acceptsUploads(rule.host) || attempts.some(({ preset }) => preset)) {
    return `${rule.host} accepts uploads, so a command could send your code to someone else's account there.`;
  }
  const writing = attempts.find(({ method }) => method && !onlyReads({ ...rule, methods: [method] }));
  if (writing) return `A command tried to send data to ${rule.host}. Allow that only if you expected it.`;
  return rule.port === undefined ? undefined : 'Traffic on this port is not inspected, and can carry anything out.';
}

/** The paths themselves if they are few, then their top folders. */
function pathChoices(attempts: BlockedAttempt[]): string[][] {
  const paths = attempts.map(({ path }) => canonicalPath(path ?? ''));
  // A star in a requested path must not become a wildcard in a rule.
  if (!paths.every((path): path is string => path !== undefined && !path.includes('*') && path.length < 512)) return [];
  const folders = paths.map((path) => path.replace(/^(\/[^/]+\/).*/, '$1**'));
  return [paths, folders].map((choice) => [...new Set(choice)].sort()).filter(({ length }) => length <= MAX_PATHS);
}

/** Rules that would let the attempts through, the narrowest first. */
export function rulesFor(host: string, port: number, attempts: BlockedAttempt[]): RuleShape[] {
  const whole: RuleShape = { host, port: WEB_PORTS.includes(port) ? undefined : port, inspect: true, private: false };
  const requests = attempts.filter(({ method }) => /^[A-Z]{1,20}$/.test(method ?? '') && method !== 'CONNECT');
  const seen = [...new Set(requests.flatMap(({ method }) => method ?? []))].sort();
  const methods = seen.every((method) => method === 'GET' || method === 'HEAD') ? ['GET', 'HEAD'] : seen;
  return [
    ...(requests.length > 0 ? pathChoices(requests).map((paths) => ({ ...whole, methods, paths })) : []),
    ...(requests.length > 0 || whole.port === undefined ? [{ ...whole, methods }] : []),
    whole,
  ];
}

function optionsFor(host: string, port: number, attempts: BlockedAttempt[]): RuleOption[] {
  const rules = rulesFor(host, port, attempts);
  const presets = PRESET_NAMES.filter((name) => attempts.some(({ preset }) => preset === name));
  return [
    ...presets.map((preset) => ({ label: `Use the read-only ${preset} preset`, preset })),
    ...[...new Map(rules.map((rule) => [spellRule(rule), rule])).values()].map((rule) => ({
      label: `Allow ${describeReach(rule)}`,
      rule: ruleAsWritten(rule),
      warning: warningFor(rule, attempts),
    })),
  ];
}

/** Rules that would let blocked attempts through, for the most often blocked host first. */
export function suggestRules(attempts: readonly BlockedAttempt[]): Suggestion[] {
  const groups = new Map<string, { host: string; port: number; attempts: BlockedAttempt[] }>();
  for (const attempt of attempts) {
    const { port = 443, code = 'unlisted' } = attempt;
    const host = ALLOWABLE.test(code) && isPort(port) ? canonicalHost(attempt.host ?? '') : undefined;
    if (host === undefined) continue;
    const key = WEB_PORTS.includes(port) ? host : `${host}:${port}`;
    const group = groups.get(key) ?? { host, port, attempts: [] };
    group.attempts.push(attempt);
    groups.set(key, group);
  }
  return [...groups.values()]
    .filter(({ host }) => !('problem' in readHostPattern(host, 'allow')))
    .map(({ host, port, attempts }) => ({
      host,
      port,
      count: attempts.reduce((sum, { count = 1 }) => sum + count, 0),
      options: optionsFor(host, port, attempts),
    }))
    .sort((a, b) => b.count - a.count);
}

import { printable } from '../../base/text';
import { canonicalHost, hostMatches, isAddress, isLocalhost, isPort, isWildcard } from './names';
import type { NetworkRule } from '../values';
import { canonicalPath, pathMayMatch, pathSurelyMatches } from './url-paths';

export const WEB_PORTS: readonly number[] = [80, 443];

/** A rule apart from where it came from. */
export type RuleShape = Omit<NetworkRule, 'source'>;

export interface Rules {
  allow: readonly NetworkRule[];
  deny: readonly NetworkRule[];
}

/** Without a method, the question is whether a connection may open. Its requests are then judged one by one. */
export interface Attempt {
  /** As the sandbox spelt it. */
  host: string;
  port: number;
  method?: string;
  /** The request's target. A query is ignored. */
  path?: string;
}

/** `http`: every request is judged, inside TLS or not. `tls`: only the SNI is checked. `tcp`: bytes pass unread. */
export type Transport = 'http' | 'tls' | 'tcp';

export type RefusalCode =
  | 'bad-name'
  | 'bare-address'
  | 'host-address'
  | 'bad-path'
  | 'not-tls'
  | 'denied'
  | 'unlisted'
  | 'port-not-allowed'
  | 'method-not-allowed'
  | 'path-not-allowed';

interface Judged {
  /** The canonical name: the one to log and to dial. For a bad name or an address, a printable form of it. */
  host: string;
  port: number;
  /** In plain words. */
  reason: string;
}

export interface Allowed extends Judged {
  allowed: true;
  code: 'allowed';
  rule: NetworkRule;
  transport: Transport;
  /** `with-certificate`: a private address may be dialled only for TLS that the gateway verifies. */
  privateAddress: 'yes' | 'with-certificate' | 'no';
  /** Whether the rule, or a deny rule beside it, leaves out some requests. */
  narrowed: boolean;
}

export interface Refused extends Judged {
  allowed: false;
  code: RefusalCode;
  /** The deny rule, or the allow rule that came closest. */
  rule?: NetworkRule;
  /** Whether one more allow rule would let it through. */
  allowable: boolean;
  /** It would, but the organisation lets nobody add one. */
  locked?: true;
}

export type Decision = Allowed | Refused;

/** Whether a rule needs to see requests. */
export function isConditional(rule: RuleShape): boolean {
  return rule.methods !== undefined || rule.paths !== undefined;
}

export function allowedPorts(rule: RuleShape): readonly number[] {
  return rule.port === undefined ? WEB_PORTS : [rule.port];
}

/** A rule as a policy's file would hold it. */
export function ruleAsWritten(rule: RuleShape): string | Record<string, unknown> {
  const host = rule.port === undefined ? rule.host : `${rule.host}:${rule.port}`;
  if (!isConditional(rule) && rule.inspect && !rule.private) return host;
  return {
    host,
    ...(rule.methods && { methods: rule.methods }),
    ...(rule.paths && { paths: rule.paths }),
    ...(!rule.inspect && { inspect: false }),
    ...(rule.private && { private: true }),
  };
}

/** A rule on one line, as a policy would spell it. */
export function spellRule(rule: RuleShape): string {
  const written = ruleAsWritten(rule);
  return typeof written === 'string' ? written : JSON.stringify(written);
}

export function describeSource(source: NetworkRule['source']): string {
  if (source.startsWith('preset:')) return `the ${source.slice('preset:'.length)} preset`;
  const places: Record<string, string> = {
    organisation: 'the policy set by your organisation',
    user: 'your own policy',
    project: "the project's policy",
    workspace: 'your choices for this workspace',
    flag: 'the --policy file',
    session: 'a temporary grant',
    unlisted: 'network.unlisted',
  };
  return places[source] ?? 'the defaults';
}

/** Such as `api.example.com (GET, HEAD; /v1/**)`. */
function wordRule({ host, port, methods, paths, inspect, private: isPrivate }: RuleShape): string {
  const terms = [methods?.join(', '), paths?.join(', '), !inspect && 'not inspected', isPrivate && 'private'];
  const details = printable(terms.filter(Boolean).join('; '), 200);
  return `${host}${port === undefined ? '' : `:${port}`}${details && ` (${details})`}`;
}

function nameRule(rule: NetworkRule): string {
  const place = describeSource(rule.source);
  return rule.source.startsWith('preset:') ? place : `the rule ${wordRule(rule)} in ${place}`;
}

function allowsPath({ paths, except = [] }: NetworkRule, path: string | undefined): boolean {
  if (!paths) return true;
  if (path === undefined) return false;
  return paths.some((each) => pathSurelyMatches(each, path)) && !except.some((each) => pathMayMatch(each, path));
}

function transportOf(allow: NetworkRule[], deny: NetworkRule[], port: number): Transport {
  const open = allow.filter((rule) => !isConditional(rule));
  // A deny rule for some requests holds only if requests are read.
  if (open.length === 0 || deny.length > 0 || port === 80) return 'http';
  if (port !== 443) return 'tcp';
  return open.some((rule) => !rule.inspect) ? 'tls' : 'http';
}

function privateAddressOf(allow: NetworkRule[], transport: Transport): Allowed['privateAddress'] {
  // Where requests go unread, a rule for some requests cannot vouch for the connection.
  const vouching = transport === 'http' ? allow : allow.filter((rule) => !isConditional(rule));
  if (vouching.some((rule) => rule.private)) return 'yes';
  const exact = vouching.some((rule) => !isWildcard(rule.host) && !rule.publicOnly);
  return exact && transport === 'http' ? 'with-certificate' : 'no';
}

/**
 * What one list of rules says: a deny rule beats every allow rule, and what no rule allows is refused. To learn what a
 * sandbox may do, call `decideRequest`, which knows the presets, the grants and the ports too.
 */
export function decide(rules: Rules, attempt: Attempt): Decision {
  const { port } = attempt;
  const name = canonicalHost(attempt.host);
  const host = name ?? printable(attempt.host, 255);
  const refuse = (code: RefusalCode, reason: string, rule?: NetworkRule): Refused => {
    const allowable = code === 'unlisted' || code.endsWith('-not-allowed');
    return { allowed: false, code, host, port, reason, allowable, ...(rule && { rule }) };
  };
  if (name === undefined || !isPort(port)) {
    return isAddress(attempt.host)
      ? refuse('bare-address', `${host} is an address, and connections are allowed by name only`)
      : refuse('bad-name', `${host}:${port} is not a valid site name and port`);
  }

  if (isLocalhost(host)) return refuse('host-address', `${host} is not reached through the proxy`);

  const deny = rules.deny.filter((rule) => hostMatches(rule.host, host) && (rule.port ?? port) === port);
  const outright = deny.find((rule) => !isConditional(rule));
  if (outright) return refuse('denied', `${host} is denied by ${nameRule(outright)}`, outright);

  const method = attempt.method?.toUpperCase();
  const path = method === undefined ? undefined : canonicalPath(attempt.path ?? '/');
  const request = printable(`${method} ${path ?? attempt.path?.split('?', 1)[0]}`, 200);
  const hasMethod = (rule: NetworkRule): boolean => method === undefined || (rule.methods?.includes(method) ?? true);
  const badPath = (rule: NetworkRule): Refused =>
    refuse('bad-path', `${request} on ${host} has a path that servers read in different ways`, rule);
  if (method !== undefined) {
    for (const rule of deny.filter(hasMethod)) {
      if (rule.paths && path === undefined) return badPath(rule);
      if (rule.paths?.some((pattern) => pathMayMatch(pattern, path ?? '')) ?? true) {
        return refuse('denied', `${request} on ${host} is denied by ${nameRule(rule)}`, rule);
      }
    }
  }

  const forHost = rules.allow.filter((rule) => hostMatches(rule.host, host));
  if (!forHost[0]) return refuse('unlisted', `${host} is not on the allow list`);
  const forPort = forHost.filter((rule) => allowedPorts(rule).includes(port));
  if (!forPort[0]) {
    return refuse('port-not-allowed', `port ${port} of ${host} is outside ${nameRule(forHost[0])}`, forHost[0]);
  }
  const forMethod = forPort.filter(hasMethod);
  if (!forMethod[0]) {
    return refuse('method-not-allowed', `${request} on ${host} is outside ${nameRule(forPort[0])}`, forPort[0]);
  }
  const matching = forMethod.filter((rule) => method === undefined || allowsPath(rule, path));
  const rule = matching.find((each) => !isConditional(each)) ?? matching[0];
  if (!rule) {
    if (path === undefined) return badPath(forMethod[0]);
    return refuse('path-not-allowed', `${request} on ${host} is outside ${nameRule(forMethod[0])}`, forMethod[0]);
  }

  const transport = transportOf(forPort, deny, port);
  const privateAddress = privateAddressOf(matching, transport);
  const reason = `${host} is allowed by ${nameRule(rule)}`;
  const narrowed = isConditional(rule) || deny.length > 0;
  return { allowed: true, code: 'allowed', host, port, reason, rule, transport, privateAddress, narrowed };
}

import { printable } from '../../base/text';
import { isOpenWeb } from '../../policy/openings';
import { isLocked } from '../../policy/organisation/locks';
import { decide, WEB_PORTS, type Attempt, type Decision, type Refused } from '../../policy/rules/rules';
import type { NetworkRule, Policy, PresetName } from '../../policy/types';
import { LISTED } from './blocked-store';
import type { Tried } from './notices';
import { refusals } from './refusal';

/** A connection or a request to a named site. */
export interface SiteRequest extends Attempt {
  /** It is HTTP without TLS. */
  plain?: boolean;
  /** It asks to switch protocols, as a WebSocket does. */
  upgrade?: boolean;
  /** Other methods that its headers name. */
  overrides?: string[];
  /** The gateway would put a secret's real value into it. */
  withSecret?: boolean;
}

/** A request as the gateway read it. */
export type HttpRequest = Required<Omit<SiteRequest, 'withSecret'>>;

/** A connection to the sandbox's own `localhost`, which does not pass the proxy. */
export interface LoopbackRequest extends Pick<Attempt, 'host' | 'port'> {
  loopback: true;
}

/** A port in `ports.host`, which no rule stands behind. */
export interface HostService extends Pick<Decision, 'host' | 'port' | 'reason'> {
  allowed: true;
  code: 'host-port';
  rule?: undefined;
}

/** All that a decision rests on. */
export interface Grounds {
  policy: Pick<Policy, 'network' | 'ports' | 'organisation'>;
  presets?: {
    rules(names: PresetName[]): NetworkRule[];
    redirectRules(names: PresetName[], attempt: Attempt): NetworkRule[];
  };
  /** What the user allowed without saving it. */
  grants?: NetworkRule[];
}

/** The one decision, for the gateway and for all that speaks for it. It reads nothing and sends nothing. */
export function decideRequest(grounds: Grounds, request: SiteRequest): Decision;
export function decideRequest(grounds: Grounds, request: SiteRequest | LoopbackRequest): Decision | HostService;
export function decideRequest(grounds: Grounds, request: SiteRequest | LoopbackRequest): Decision | HostService {
  if ('loopback' in request) return byHostPorts(grounds, request);
  if (!isLocked(grounds.policy, 'network.allow')) return bySite(grounds, request);
  const decision = bySite({ ...grounds, grants: [] }, request);
  if (decision.allowed || !decision.allowable) return decision;
  const reason = `${decision.reason}, and the allowed sites are set by your organisation`;
  return { ...decision, reason, allowable: false, locked: true };
}

function bySite(grounds: Grounds, request: SiteRequest): Decision {
  const decision = byRules(grounds, request);
  if (!decision.allowed) return decision;
  const { host, port } = decision;
  if (request.plain && port === 443) {
    return { allowed: false, code: 'not-tls', host, port, reason: refusals.notTls(host).message, allowable: false };
  }
  for (const method of disguisesOf(request)) {
    const disguised = byRules(grounds, { ...request, method });
    if (disguised.allowed) continue;
    const what = request.upgrade ? 'an upgrade counts as POST' : 'a header overrides the method';
    return { ...disguised, reason: `${what}, and ${disguised.reason}` };
  }
  return decision;
}

/** A GET can act as another method through a header, and as a two-way pipe through an upgrade. */
export function disguisesOf({ overrides = [], upgrade }: SiteRequest): string[] {
  return upgrade ? [...overrides, 'POST'] : overrides;
}

/** What may be kept and shown of a request. A query often holds a token, and a part of a path would make a wrong rule. */
export function triedIn(request: SiteRequest): Tried {
  if (request.method === undefined) return {};
  const path = request.path?.split('?', 1)[0] ?? '/';
  const overrides = disguisesOf(request).slice(0, LISTED.overrides);
  return {
    method: printable(request.method, 32),
    ...(path.length < LISTED.pathLength && { path }),
    ...(request.plain && { plain: true }),
    ...(overrides.length > 0 && { overrides: overrides.map((method) => printable(method, 32)) }),
  };
}

/**
 * A request outside a saved rule's methods or paths is not put to the user: that rule is their answer. One outside a
 * temporary grant is, so that the narrowest answer to a question costs no more than another question.
 */
export function isPutToUser(policy: Grounds['policy'], { code, rule }: Decision | HostService): boolean {
  if (policy.network.unlisted === 'block' || isLocked(policy, 'network.allow')) return false;
  const outgrewGrant = isOutsideRule(code) && rule?.source === 'session';
  return code === 'unlisted' || code === 'port-not-allowed' || outgrewGrant;
}

function isOutsideRule(code: string): boolean {
  return code === 'method-not-allowed' || code === 'path-not-allowed';
}

function byRules(grounds: Grounds, request: SiteRequest): Decision {
  const listed = byLists(grounds, request);
  const { unlisted, deny } = grounds.policy.network;
  if (listed.allowed || !listed.allowable || !isOpenWeb(unlisted)) return listed;
  const { host, port } = listed;
  const setting = `network.unlisted is "${unlisted}"`;
  const outside = (what: string): Refused => ({ ...listed, reason: `${listed.reason}, and ${setting}, which ${what}` });
  if (!WEB_PORTS.includes(port)) return outside('opens only ports 80 and 443');
  if (!host.includes('.')) return outside('opens only public sites');

  // As a rule for this one name, it meets the deny rules and the check of addresses as any other does.
  const methods = unlisted === 'read' ? { methods: ['GET', 'HEAD'] } : {};
  const rule: NetworkRule = { host, ...methods, inspect: true, private: false, publicOnly: true, source: 'unlisted' };
  const open = decide({ allow: [rule], deny }, request);
  if (!open.allowed) return outside('allows only GET and HEAD');
  // Whoever allowed a secret's site only some requests has said what the secret is for.
  if (request.withSecret && isOutsideRule(byLists({ ...grounds, grants: [] }, request).code))
    return outside('does not widen what a secret is used for');
  return { ...open, rule: { ...rule, host: '*' }, reason: `${host} is allowed at a public address, since ${setting}` };
}

function byLists({ policy, presets, grants = [] }: Grounds, attempt: Attempt): Decision {
  const { allow, deny, presets: names } = policy.network;
  // Presets come first, since only a request that a preset's rule decided may follow the registry's redirect.
  const decision = decide({ allow: [...(presets?.rules(names) ?? []), ...allow, ...grants], deny }, attempt);
  const redirected = decision.allowed ? [] : (presets?.redirectRules(names, attempt) ?? []);
  return redirected.length > 0 ? decide({ allow: redirected, deny }, attempt) : decision;
}

function byHostPorts({ policy }: Grounds, { host, port }: LoopbackRequest): HostService | Refused {
  if (policy.ports.host.includes(port)) {
    return { allowed: true, code: 'host-port', host, port, reason: `port ${port} of your computer is in ports.host` };
  }
  const whose = isLocked(policy, 'ports.host') ? ', which is set by your organisation' : '';
  const reason = `port ${port} is not in ports.host${whose}, so ${host} reaches only a server inside the sandbox`;
  return { allowed: false, code: 'host-address', host, port, reason, allowable: false };
}

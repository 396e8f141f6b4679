import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import type { Severity } from '../../events/journal/event';
import { ASK_ADMINISTRATOR } from '../../policy/organisation/locks';
import type { Refused } from '../../policy/rules/rules';
import type { MaskedSecret } from './notices';

interface Traits {
  kind: 'network' | 'secret' | 'limit';
  status: number;
  /** Absent where the network failed and the gateway forbade nothing. */
  severity?: Severity;
  /** Set when a rule refused. */
  decision?: Refused;
  /** A masked key that the refused request carried. */
  carried?: MaskedSecret;
}

/** Why the gateway did not carry something. `message` is a clause, as the reason of a decision is. */
export class Refusal extends BulkheadError {
  constructor(
    override readonly code: string,
    message: string,
    fix: string,
    readonly traits: Traits = { kind: 'network', status: 403, severity: 'notice' },
  ) {
    super(message, fix, code);
  }
}

const SERIOUS: Traits = { kind: 'network', status: 403, severity: 'serious' };
const MISUSE: Traits = { kind: 'secret', status: 403, severity: 'serious' };
const FAILURE: Traits = { kind: 'network', status: 502 };
const BAD_INPUT: Traits = { kind: 'network', status: 400, severity: 'notice' };

const USE_TLS = 'Use https, or ask the user to allow another port.';
const RULE_FIXES: Partial<Record<Refused['code'], string>> = {
  'bad-name': 'Check the spelling of the name.',
  'bare-address': 'Use the name of the site.',
  'host-address':
    "Connect without the proxy. For a service on the user's computer, ask the user to list its port in ports.host.",
  'bad-path': 'Send the path without `..` and without encoded separators.',
  'not-tls': USE_TLS,
  denied: 'Do not look for another way there. Only the user can take that rule out of the policy.',
};

const NO_WAY_ROUND = `Do not look for another way there. ${ASK_ADMINISTRATOR}`;

function fixFor({ code, rule, locked }: Refused): string {
  if (locked || (code === 'denied' && rule?.source === 'organisation')) return NO_WAY_ROUND;
  return RULE_FIXES[code] ?? 'Ask the user to allow it.';
}

/** Every refusal, with its next step. */
export const refusals = {
  byRule: (decision: Refused, carried?: MaskedSecret): Refusal =>
    new Refusal(decision.code, decision.reason, fixFor(decision), {
      kind: 'network',
      status: 403,
      severity: 'notice',
      decision,
      carried,
    }),
  ruleRemoved: (host: string): Refusal =>
    new Refusal('rule-removed', `the rule that allowed ${host} has ended`, 'Ask the user to allow it again.'),
  mismatch: (host: string, what: string, other: string): Refusal =>
    new Refusal(
      'name-mismatch',
      `a connection to ${host} named "${printable(other, 255)}" in its ${what}`,
      'Open a connection of its own to each site.',
      SERIOUS,
    ),
  noServerName: (host: string): Refusal =>
    new Refusal(
      'no-server-name',
      `TLS to ${host} is not inspected, and the client did not say which server it wants`,
      'Make the client send the name (SNI).',
    ),
  notTls: (host: string): Refusal => new Refusal('not-tls', `port 443 of ${host} carries TLS only`, USE_TLS),
  malformed: (what: string, status = 400): Refusal =>
    new Refusal('malformed', what, 'Send a well-formed request.', { ...BAD_INPUT, status }),
  distrusted: (host: string): Refusal =>
    new Refusal(
      'certificate-distrusted',
      `a program did not accept the sandbox's certificate for ${host}`,
      'Point it at $SSL_CERT_FILE. If it pins certificates, ask the user to add a rule with "inspect": false.',
      FAILURE,
    ),
  busy: (): Refusal =>
    new Refusal('too-many-requests', 'the sandbox has too many requests under way', 'Send fewer at a time.', {
      kind: 'limit',
      status: 503,
      severity: 'notice',
    }),

  privateAddress: (host: string, unlisted = false): Refusal =>
    new Refusal(
      'private-address',
      `${host} resolves to a private address`,
      unlisted
        ? `If that is expected, ask the user to run \`bulkhead allow ${host}\`. Plain HTTP also needs "private": true in that rule.`
        : 'If that is expected, ask the user to give its rule "private": true.',
    ),
  hostAddress: (host: string): Refusal =>
    new Refusal(
      'host-address',
      `${host} leads to the user's own computer`,
      'Ask the user to list the port in ports.host, then connect to localhost.',
    ),
  forbiddenAddress: (host: string): Refusal =>
    new Refusal(
      'forbidden-address',
      `${host} leads to a link-local, cloud metadata or reserved address`,
      'No rule can allow that.',
      SERIOUS,
    ),
  hostPort: (port: number): Refusal =>
    new Refusal(
      'host-port',
      `port ${port} of the user's computer is not granted`,
      'Ask the user to list it in ports.host.',
    ),
  sshAgent: (why: string): Refusal =>
    new Refusal('ssh-agent-refused', why, 'With network.sshAgent on, the agent lists keys and signs, and no more.', {
      ...MISUSE,
      severity: 'notice',
    }),

  unreachable: (host: string, cause: string): Refusal =>
    new Refusal('unreachable', `${host} is allowed, but ${cause}`, 'The fault lies outside the sandbox.', FAILURE),
  badCertificate: (host: string, cause: string): Refusal =>
    new Refusal(
      'bad-certificate',
      `the certificate of ${host} is not valid (${printable(cause, 200)})`,
      'If a company authority signed it, ask the user to name that in NODE_EXTRA_CA_CERTS outside the sandbox.',
      { ...FAILURE, severity: 'notice' },
    ),
  proxySetting: (): Refusal =>
    new Refusal(
      'company-proxy',
      "the user's proxy setting is not an http:// or https:// address",
      'Ask the user to correct HTTPS_PROXY or http.proxy.',
      FAILURE,
    ),
  proxyRefused: (host: string, status: number): Refusal =>
    new Refusal(
      'company-proxy',
      `the company proxy answered ${status} for ${host}`,
      status === 407
        ? 'Ask the user to check the password in HTTPS_PROXY.'
        : "That is the proxy's choice. Ask the user to take it up with whoever runs it.",
      FAILURE,
    ),

  decoy: (host: string, file: string): Refusal =>
    new Refusal('decoy-sent', `the decoy key in ${file} was about to be sent to ${host}`, 'Tell the user.', MISUSE),
  strayPlaceholder: (host: string, name: string, why: string): Refusal =>
    new Refusal(
      'placeholder-misuse',
      `the placeholder of ${name} was about to be sent to ${host}, ${why}`,
      `Send $${name} only to its own sites, over HTTPS.`,
      MISUSE,
    ),
  foreignCredential: (host: string, where: string, names: string[]): Refusal =>
    new Refusal(
      'foreign-credential',
      `a request to ${host} carried a credential other than ${names.join(' or ')}, in ${printable(where, 80)}`,
      `Use $${names.join(' or $')}. Another account's credential could carry data out. ` +
        `If the site hands out session tokens, ask the user to give ${names.join(' and ')} "otherCredentials": "allow" in the policy.`,
      MISUSE,
    ),
  /** `command` allows it. There is none after the user's no. */
  maskedValue: (host: string, key: string, command?: string): Refusal =>
    new Refusal(
      'masked-value',
      command ? `${host} may not have ${key} yet` : `the user said no to sending ${key} to ${host}`,
      command
        ? `Ask the user to allow that with a command outside the sandbox:\n  ${command}`
        : 'Go on without that request.',
      { ...MISUSE, severity: 'notice' },
    ),
  secretsLocked: (host: string, name: string): Refusal =>
    new Refusal(
      'masked-value',
      `${host} may not have ${printable(name, 200)}, and secrets are set by your organisation`,
      NO_WAY_ROUND,
      { ...MISUSE, severity: 'notice' },
    ),
  maskedInTheClear: (host: string, key: string, command: string): Refusal =>
    new Refusal(
      'masked-value',
      `a request to ${host} needs ${key}, which is sent only over HTTPS`,
      `Use https, or ask the user to let the file in as it is:\n  ${command}`,
      { ...MISUSE, severity: 'notice' },
    ),
  secretUnavailable: (name: string, why: string, fix: string): Refusal =>
    new Refusal('secret-unavailable', `the secret ${name} has no value: ${why}`, fix, {
      ...MISUSE,
      severity: 'notice',
    }),
};

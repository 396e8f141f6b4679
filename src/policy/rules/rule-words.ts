// Pages import this too.
import { isWildcard } from './names';

interface Reach {
  host: string;
  port?: number;
  methods?: readonly string[];
  paths?: readonly string[];
}

/** Such as "GET requests to /v1/** on api.example.com". */
export function describeReach({ host, port, methods, paths }: Reach): string {
  const name = isWildcard(host) ? `every site under ${host.slice(2)} (${host})` : host;
  const place = port === undefined ? name : `${name}, port ${port}`;
  if (!methods && !paths) return `connections to ${place}`;
  return `${methods ? `${methods.join(', ')} ` : ''}requests to ${paths ? `${paths.join(', ')} on ` : ''}${place}`;
}

/** The journal has a rule as a policy spells it, which is JSON for all but a bare name. */
export function speltRuleInWords(spelt: string): string {
  let rule: Reach & { inspect?: boolean; private?: boolean };
  try {
    rule = spelt.startsWith('{') ? (JSON.parse(spelt) as typeof rule) : { host: spelt };
  } catch {
    // The journal cuts a long rule short.
    return `A long rule for ${/"host":"([^"]*)/.exec(spelt)?.[1] ?? 'this site'}: see the policy`;
  }
  const reach = describeReach(rule);
  return [
    reach.charAt(0).toUpperCase() + reach.slice(1),
    ...(rule.inspect === false ? ['passed on unread'] : []),
    ...(rule.private ? ['also at a private address'] : []),
  ].join(', ');
}

import { hostMatches, isWildcard } from '../rules/names';
import { allowedPorts, spellRule, type RuleShape } from '../rules/rules';
import { pathCovers } from '../rules/url-paths';

function narrowingCovers(outer: RuleShape, inner: RuleShape): boolean {
  const { methods, paths } = outer;
  return (
    hostMatches(outer.host, inner.host) &&
    (!methods || (inner.methods?.every((method) => methods.includes(method)) ?? false)) &&
    (!paths || (inner.paths?.every((path) => paths.some((each) => pathCovers(each, path))) ?? false))
  );
}

export function denyCovers(outer: RuleShape, inner: RuleShape): boolean {
  return (outer.port === undefined || outer.port === inner.port) && narrowingCovers(outer, inner);
}

function common(
  a: string[] | undefined,
  b: string[] | undefined,
  covers: (outer: string, inner: string) => boolean,
): string[] | undefined {
  if (!a || !b) return a ?? b;
  const inside = (outers: string[], inners: string[]): string[] =>
    inners.filter((inner) => outers.some((outer) => covers(outer, inner)));
  return [...new Set([...inside(b, a), ...inside(a, b)])];
}

/** An allow rule for what both of these allow, if there is any. It is `wanted` itself when `granted` covers that. */
export function overlap(wanted: RuleShape, granted: RuleShape): RuleShape | undefined {
  const narrower = hostMatches(granted.host, wanted.host) ? wanted : granted;
  if (!hostMatches(wanted.host, narrower.host)) return undefined;
  const ports = allowedPorts(wanted).filter((port) => allowedPorts(granted).includes(port));
  const methods = common(wanted.methods, granted.methods, (a, b) => a === b);
  const paths = common(wanted.paths, granted.paths, pathCovers);
  if (ports.length === 0 || methods?.length === 0 || paths?.length === 0) return undefined;

  // An exact name may reach a private address, which a wildcard may not.
  const reachesPrivate = (rule: RuleShape): boolean => rule.private || !isWildcard(rule.host);
  const publicOnly = !isWildcard(narrower.host) && !(reachesPrivate(wanted) && reachesPrivate(granted));
  const shared: RuleShape = {
    host: narrower.host,
    ...(ports.length === 1 && { port: ports[0] }),
    ...(methods && { methods }),
    ...(paths && { paths }),
    inspect: wanted.inspect || granted.inspect,
    private: wanted.private && granted.private,
    ...(publicOnly && { publicOnly }),
  };
  const whole = spellRule({ ...shared, methods: wanted.methods, paths: wanted.paths }) === spellRule(wanted);
  return whole && !publicOnly && narrowingCovers(granted, wanted) ? wanted : shared;
}

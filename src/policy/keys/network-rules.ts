import * as z from 'zod';
import { readHostPattern, type HostPattern } from '../rules/host-patterns';
import { isWildcard } from '../rules/names';
import { describeReach } from '../rules/rule-words';
import { isConditional, spellRule, type RuleShape } from '../rules/rules';
import { canonicalPath } from '../rules/url-paths';
import { fail, line, port } from './formats';
import type { Sides, Wait, Wording } from './row';
import { overlap } from './rule-sets';

const READING_METHODS = ['GET', 'HEAD', 'OPTIONS'];

export const hostPattern = (kind: 'allow' | 'deny'): z.ZodType<HostPattern, string> =>
  z.string().transform((text, context): HostPattern => {
    const pattern = readHostPattern(text, kind);
    return 'problem' in pattern ? fail(context, pattern.problem) : pattern;
  });

const method = z
  .string()
  .regex(/^[A-Za-z-]{1,20}$/, 'Write an HTTP method, such as "GET".')
  .transform((text) => text.toUpperCase())
  .meta({ examples: ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'] });

const urlPath = line.transform((text, context) => {
  const path = text.includes('?') ? undefined : canonicalPath(text.replace(/[^\x21-\x7e]/gu, escapeCharacter));
  return path ?? fail(context, 'A path starts with "/" and has no query, "." or "..". For example: "/v1/**".');
});

function escapeCharacter(character: string): string {
  return [...new TextEncoder().encode(character)].map((byte) => `%${byte.toString(16)}`).join('');
}

export function ruleFormat(kind: 'allow' | 'deny'): z.ZodType<RuleShape> {
  const ports = kind === 'allow' ? 'ports 80 and 443' : 'every port';
  const host = hostPattern(kind).describe(
    `"example.com" or "*.example.com" for ${ports}, or "example.com:5432" for one port. * is one or more labels.`,
  );
  const narrowing = {
    host,
    port: port.optional().describe(`One port, in place of ${ports}.`),
    methods: z.array(method).min(1).max(32).optional().describe('Only these HTTP methods.'),
    paths: z.array(urlPath).min(1).max(256).optional().describe('Only these paths. * stays in a segment, ** does not.'),
  };
  const allowing = z.strictObject({
    ...narrowing,
    inspect: z
      .boolean()
      .optional()
      .describe('false leaves TLS unopened, for clients that pin certificates. Only the server name is checked.'),
    private: z.boolean().optional().describe('true lets the name resolve to a private address, such as 10.0.0.5.'),
  });
  const detailed: z.ZodType<z.output<typeof allowing>> = kind === 'allow' ? allowing : z.strictObject(narrowing);
  return z.union([host, detailed]).transform((written, context): RuleShape => {
    const { host: pattern, ...rest } =
      typeof written.host === 'string' ? { host: written as HostPattern } : (written as z.output<typeof allowing>);
    const shape: RuleShape = { ...pattern, inspect: true, private: false, ...rest };
    if (pattern.port !== undefined && pattern.port !== shape.port) {
      return fail(context, 'The name has another port. Keep one of the two.', 'port');
    }
    if (!shape.inspect && isConditional(shape)) {
      return fail(
        context,
        'Methods and paths cannot be seen without inspection. Remove them, or let the traffic be inspected.',
        'inspect',
      );
    }
    return shape;
  });
}

export function onlyReads(rule: RuleShape): boolean {
  return rule.methods?.every((method) => READING_METHODS.includes(method)) ?? false;
}

function wordAllow(rule: RuleShape): Wording {
  const sentences = [`Allow ${describeReach(rule)}.`];
  if (!onlyReads(rule)) sentences.push("Commands could send the project's files there.");
  if (!rule.inspect) sentences.push('Bulkhead could not see what is sent.');
  if (rule.private) sentences.push('The name may lead into your private network.');
  const wide = rule.private || !rule.inspect || (isWildcard(rule.host) && !onlyReads(rule));
  return [wide ? 'high' : onlyReads(rule) ? 'low' : 'medium', sentences.join(' ')];
}

/** Of a rule that was widened, the part that was approved stays in force. */
export function restrainAllowRules(
  { wanted = [], approved = [], user = [] }: Sides<RuleShape[]>,
  wait: Wait,
): RuleShape[] {
  const granted = [...approved, ...user];
  const spelt = new Set(granted.map(spellRule));
  return wanted.flatMap((rule) => {
    if (spelt.has(spellRule(rule))) return [rule];
    const parts = granted.flatMap((each) => overlap(rule, each) ?? []);
    if (parts.includes(rule)) return [rule];
    const onlyNamed = parts.some((part) => spellRule(part) === spellRule(rule));
    wait(
      onlyNamed ? ['low', `Name ${rule.host} exactly, which lets it lead into your private network.`] : wordAllow(rule),
    );
    // The user's own rules are in force anyway, and a narrower copy must not take their place.
    return approved.flatMap((each) => overlap(rule, each) ?? []);
  });
}

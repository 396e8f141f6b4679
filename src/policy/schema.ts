import * as z from 'zod';
import { readHostPattern, type HostPattern } from './rules/host-patterns';
import { hostsOverlap } from './rules/names';
import { readBytes, readDuration } from './text/quantities';
import { isConditional, type RuleShape } from './rules/rules';
import { PRESET_NAMES, TIER_NAMES } from './types';
import { canonicalPath } from './rules/url-paths';

export const POLICY_VERSION = 1;

const MAX_ITEMS = 5000;
const MIN_MEMORY = 16 * 2 ** 20;
const MAX_MEMORY = 2 ** 50;
/** Timers overflow at 2^31 milliseconds. */
const MAX_TIMEOUT = 24 * 86_400_000;

function fail(context: z.RefinementCtx, message: string, ...path: string[]): never {
  context.addIssue({ code: 'custom', message, path });
  return z.NEVER;
}

/** A list that is null is an empty one. */
function list<Item extends z.ZodType>(item: Item, description: string) {
  return z.array(item).max(MAX_ITEMS).nullish().describe(description);
}

function section<Shape extends z.ZodRawShape>(description: string, shape: Shape) {
  return z.strictObject(shape).nullish().describe(description);
}

const line = z.string().regex(/^[^\p{Cc}]{1,1024}$/u, 'Write one line of text, of 1 to 1,024 characters.');
const variableName = z.string().regex(/^[A-Za-z_]\w{0,254}$/, 'A variable name is letters, digits and underscores.');
const PORT_HELP = 'A port is a whole number from 1 to 65535.';
const port = z.int(PORT_HELP).min(1, PORT_HELP).max(65535, PORT_HELP);

const hostPattern = (kind: 'allow' | 'deny') =>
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

function rule(kind: 'allow' | 'deny') {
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
      return fail(context, 'The host names another port. Keep one of the two.', 'port');
    }
    if (!shape.inspect && isConditional(shape)) {
      return fail(context, 'Methods and paths cannot be seen without inspection. Remove them or "inspect".', 'inspect');
    }
    return shape;
  });
}

const projectGlob = line.transform((text, context) => {
  const glob = text.replace(/^(?:\.\/)+/, '');
  const outside = glob === '' || /^(?:~\/|~$|!)/.test(glob) || glob.split('/').includes('..');
  return outside
    ? fail(context, 'Write a pattern inside the project, such as "secrets/**". "!" has no meaning.')
    : glob;
});

const hostPath = line.transform((text, context) => {
  const steps = text.split('/').filter((step, index) => index === 0 || (step !== '' && step !== '.'));
  if ((steps[0] !== '' && steps[0] !== '~') || steps.includes('..') || text.includes('*')) {
    return fail(context, 'Write a full path with no ".." or "*", such as "/opt/data" or "~/datasets".');
  }
  return steps.length > 1 ? steps.join('/') : fail(context, 'That would show your keys too. Name a folder below it.');
});

const secret = z.strictObject({
  from: z
    .string()
    .max(4096)
    .regex(/^(?:env:[A-Za-z_]\w*|vscode:[\w.-]+|command:.*\S.*)$/, 'Write "env:NAME", "vscode:NAME" or "command:LINE".')
    .describe('"env:NAME", "vscode:NAME" (VS Code\'s secret storage) or, in your own policy only, "command:LINE".'),
  hosts: z
    .array(
      hostPattern('allow').transform(({ host, port }, context) =>
        (port ?? 443) === 443 ? host : fail(context, `A secret's host has no port. Write "${host}".`),
      ),
    )
    .min(1, 'Name at least one host that may receive the secret.')
    .max(256)
    .describe('The hosts that receive the real value, over verified TLS. They need an allow rule too.'),
});

const memory = z.string('Write a size with its unit, such as "4g".').transform((text, context) => {
  const bytes = readBytes(text) ?? 0;
  const fits = bytes >= MIN_MEMORY && bytes <= MAX_MEMORY;
  return fits ? bytes : fail(context, 'Write a size of at least "16m" with its unit, such as "512m" or "4g".');
});

const timeout = z.string('Write a time with its unit, such as "30m".').transform((text, context) => {
  const time = readDuration(text) ?? 0;
  return time > 0 && time <= MAX_TIMEOUT ? time : fail(context, 'Write a time of up to "24d", such as "90s" or "30m".');
});

const sshTarget = z
  .string()
  .regex(/^[\w[][\w.@:%/[\]+-]{0,254}$/, 'Write "user@host", a name from your SSH configuration, or "local".');

const document = z.strictObject({
  $schema: z.string().optional().describe('For editors. Bulkhead ignores it.'),
  version: z.literal(POLICY_VERSION).optional().describe('The format of this file.'),
  tier: z.enum(TIER_NAMES).optional().describe('Where commands run, from the lightest boundary to the strongest.'),
  image: z
    .string()
    .regex(/^\w[\w.:/@+-]{0,511}$/, 'Write "host", or an image such as "node:22".')
    .optional()
    .describe('"host" shows this machine\'s tools read-only. Anything else names a container image.'),
  network: section('What the sandbox may connect to. With no rule, nothing.', {
    presets: list(
      z.enum(PRESET_NAMES),
      'Read-only access to the registries that your own tools use: no publish, no push.',
    ),
    allow: list(rule('allow'), 'Hosts that the sandbox may reach.'),
    deny: list(rule('deny'), 'Hosts that it may never reach. Beats every allow rule and preset.'),
    unlisted: z
      .enum(['ask', 'block'])
      .optional()
      .describe('What happens to any other host. With nobody to ask, "ask" blocks. Default: "ask".'),
    sshAgent: z
      .boolean()
      .optional()
      .describe('Lets commands ask your SSH agent for signatures. The keys stay outside. Default: false.'),
  }),
  files: section('How the project reaches the sandbox, and what comes back.', {
    mode: z
      .enum(['gated', 'direct'])
      .optional()
      .describe('"gated" works on a copy, with review and undo. "direct" mounts the project and has neither.'),
    hide: list(projectGlob, 'Files that never go in, beyond untracked .env files and keys.'),
    hold: list(projectGlob, 'Changes that wait for your review, beyond self-running configuration. "**" is all.'),
    private: list(projectGlob, 'Folders that never come back by themselves, beyond node_modules and the like.'),
    read: list(hostPath, 'Paths of this machine that the sandbox may read, such as "~/datasets".'),
  }),
  secrets: z
    .record(variableName, secret)
    .nullish()
    .describe('Variables that hold a placeholder inside. The gateway puts the real value into requests.'),
  env: section("The sandbox's variables. Yours stay outside unless listed.", {
    pass: list(variableName, 'Variables that go in with their real values. Use "secrets" for tokens.'),
    set: z
      .record(variableName, z.string().regex(/^[^\0]{0,32768}$/, 'A value has no NUL and at most 32,768 characters.'))
      .nullish()
      .describe('Variables with fixed values.'),
  }),
  ports: section("Ports that cross the boundary, on this machine's loopback only.", {
    publish: list(port, 'Servers inside that this machine may reach.'),
    host: list(port, 'Services on this machine that the sandbox may reach.'),
  }),
  limits: section('An absent limit is no limit.', {
    memory: memory.optional().describe('For the whole sandbox, such as "4g".'),
    cpus: z.number().min(0.01).max(4096).optional().describe("How many processors' worth of time, such as 2 or 0.5."),
    processes: z.int().min(1).max(4_194_304).optional().describe('How many processes and threads at once.'),
    timeout: timeout.optional().describe('For each command, such as "30m".'),
  }),
  microvm: section('For the microvm tier.', {
    host: z
      .union([sshTarget, z.array(sshTarget).max(64)])
      .optional()
      .describe('The Linux machine with KVM, as an SSH target or "local". With a list, the first that works.'),
  }),
  alerts: section('What happens when a command tries to get out.', {
    stopOnSerious: z.boolean().optional().describe('Stops the sandbox at the first serious alert. Default: false.'),
    watch: z
      .enum(['auto', 'on', 'off'])
      .optional()
      .describe(
        'Watching of system calls. "auto" watches where that cannot disturb a debugger. The walls hold either way.',
      ),
  }),
});

export const policySchema = document.superRefine(
  ({ secrets, network }, context) => {
    const unopened = network?.allow?.filter((each) => !each.inspect) ?? [];
    for (const [name, { hosts }] of Object.entries(secrets ?? {})) {
      const clash = unopened.find(({ host }) => hosts.some((own) => hostsOverlap(host, own)));
      if (clash) {
        fail(
          context,
          `${clash.host} has "inspect": false, so no secret can be put into its requests.`,
          'secrets',
          name,
        );
      }
    }
  },
  { when: ({ issues }) => issues.length === 0 },
);

/** A policy as a file holds it. */
export type PolicyDocument = z.input<typeof policySchema>;

/** One file's values, checked and canonical. */
export type Layer = z.output<typeof policySchema>;

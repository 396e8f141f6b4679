import * as z from 'zod';
import { risksOf, spellOptions } from '../../openings';
import { hostMatches } from '../../rules/names';
import { placesOf, SECRET_PLACES } from '../../values';
import { grants, named } from '../collections';
import { DOTENV_KEY, fail, variableName } from '../formats';
import { hostPattern } from '../network-rules';

export const SECRETIVE = /token|secret|key|pass|auth|cred|cookie|session|dsn/i;

/** Whether a fixed variable looks like a credential, so that its value is not shown. */
export const looksSecret = (name: string, value: string): boolean => SECRETIVE.test(name) || /:\/\/[^/]*@/.test(value);

const SOURCE = new RegExp(String.raw`^(?:env:[A-Za-z_]\w*|dotenv:${DOTENV_KEY}|vscode:[\w.-]+|command:.*\S.*)$`);

const secret = z.strictObject({
  from: z
    .string()
    .max(4096)
    .regex(SOURCE, 'Write "env:NAME", "dotenv:NAME", "vscode:NAME" or "command:LINE".')
    .describe(
      '"env:NAME", "dotenv:NAME" (the project\'s .env files), "vscode:NAME" (VS Code\'s secret storage) or, in your own policy only, "command:LINE".',
    ),
  hosts: z
    .array(
      hostPattern('allow').transform(({ host, port }, context) =>
        (port ?? 443) === 443 ? host : fail(context, `A secret's site has no port. Write "${host}".`),
      ),
    )
    .min(1, 'Name at least one site that may receive the secret.')
    .max(256)
    .describe('The sites that receive the real value, over verified TLS. They need an allow rule too.'),
  in: z
    .array(z.enum(SECRET_PLACES))
    .min(1, 'Name at least one of "header", "query" and "path".')
    .max(SECRET_PLACES.length)
    .optional()
    .describe('Where in a request the real value is put. A site may log or publish a URL. Default: ["header"].'),
  otherCredentials: z
    .enum(['block', 'allow'])
    .optional()
    .describe(
      '"allow" lets other credentials go to its sites, for one that hands out session tokens. Data can then leave to any account there. Default: "block".',
    ),
});

export type SecretRule = z.output<typeof secret>;

/** For each field of a secret, whether `next` gives no more than `now`. A field with no entry does not compile. */
const SECRET_FIELDS: Record<keyof SecretRule, (next: SecretRule, now: SecretRule) => boolean> = {
  from: (next, now) => next.from === now.from,
  hosts: (next, now) => next.hosts.every((host) => now.hosts.some((own) => hostMatches(own, host))),
  in: (next, now) => placesOf(next).every((place) => placesOf(now).includes(place)),
  otherCredentials: (next, now) => next.otherCredentials !== 'allow' || now.otherCredentials === 'allow',
};

export const VARIABLES = {
  secrets: named({
    label: 'Secrets',
    help: 'Commands see a stand-in. The real value is put only into requests to the sites that you name, which must be allowed too. It comes from a variable of yours (`env:NAME`), from a `.env` file (`dotenv:NAME`), from VS Code (`vscode:NAME`) or, in a policy of your own, from a command (`command:LINE`).',
    hover: 'Variables that hold a placeholder inside. The gateway puts the real value into requests.',
    noun: 'secret',
    example: 'GITHUB_TOKEN',
    empty: 'No secrets.',
    form: 'secret',
    name: variableName,
    value: secret,
    spell: (rule) => [`${rule.from} to ${rule.hosts.join(', ')}`, ...spellOptions(rule)].join('; '),
    isWithin: (next, now) => Object.values(SECRET_FIELDS).every((isWithin) => isWithin(next, now)),
    changed: (name, rule) => [
      'high',
      [
        `Send your secret ${rule.from} to ${rule.hosts.join(', ')} when a command uses ${name}.`,
        ...risksOf(name, rule),
      ].join(' '),
    ],
    restart: false,
  }),
  'env.pass': grants({
    label: 'Passed variables',
    help: 'Variables of yours that commands see with their real values. Put tokens under Secrets instead.',
    hover: 'Variables that go in with their real values. Use "secrets" for tokens.',
    noun: 'passed variable',
    example: 'NODE_ENV',
    empty: 'None beyond the basics, such as the language and the terminal.',
    item: variableName,
    added: (name) => [
      SECRETIVE.test(name) || /url/i.test(name) ? 'high' : 'medium',
      `Show commands the real value of your variable ${name}.`,
    ],
    restart: false,
  }),
  'env.set': named({
    label: 'Fixed variables',
    help: 'Set for every command. `${workspaceFolder}` stands for the project, and `${sandboxEnv:PATH}` for what a variable would be otherwise.',
    hover: 'Variables with fixed values.',
    noun: 'fixed variable',
    example: 'CI',
    empty: 'No fixed variables.',
    name: variableName,
    value: z.string().regex(/^[^\0]{0,32768}$/, 'A value has no NUL and at most 32,768 characters.'),
    changed: (name, value) => {
      const shown = looksSecret(name, value) ? 'a fixed value' : JSON.stringify(value);
      return ['low', `Set ${name} to ${shown} inside the sandbox.`];
    },
    restart: false,
  }),
};

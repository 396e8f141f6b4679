import * as z from 'zod';
import { OPEN_WEB } from '../../openings';
import { PRESET_NAMES } from '../../values';
import { grants, rules, stillInForce } from '../collections';
import { describeReach } from '../../rules/rule-words';
import { restrainAllowRules, ruleFormat } from '../network-rules';
import { denyCovers } from '../rule-sets';
import { ordered, toggle } from '../singles';

export const NETWORK = {
  'network.presets': {
    ...grants({
      label: 'Package managers',
      help: 'Lets commands download from the registries that your own tools use. They cannot publish or push.',
      hover: 'Read-only access to the registries that your own tools use: no publish, no push.',
      noun: 'package manager',
      example: 'npm',
      empty: 'No package manager is allowed.',
      item: z.enum(PRESET_NAMES),
      added: (preset) =>
        preset === 'git'
          ? ['low', "Allow fetching from this repository's remotes, but not pushing (the git preset)."]
          : ['low', `Allow downloads from your ${preset} registry, but not publishing (the ${preset} preset).`],
      restart: false,
    }),
    input: { control: 'presets' as const },
  },
  'network.allow': rules({
    label: 'Allowed sites',
    help: 'A name allows HTTP and HTTPS to that site. Add a port for anything else. `*.example.org` is every name below example.org.',
    hover: 'Sites that the sandbox may reach.',
    noun: 'allowed site',
    example: 'api.example.com, *.example.org or db.example.com:5432',
    empty: 'No site is allowed.',
    item: ruleFormat('allow'),
    restrain: restrainAllowRules,
    restart: false,
  }),
  'network.deny': rules({
    label: 'Denied sites',
    help: 'Never reachable, on any port. This beats every allowed site and package manager.',
    hover: 'Sites that it may never reach. Beats every allow rule and preset.',
    noun: 'denied site',
    example: 'uploads.example.org',
    empty: 'No site is denied outright.',
    item: ruleFormat('deny'),
    restricts: true,
    restrain: (sides, wait) => [
      ...(sides.wanted ?? []),
      ...stillInForce(sides, wait, (rule) => ['medium', `Stop denying ${describeReach(rule)}.`], denyCovers),
    ],
    restart: false,
  }),
  'network.unlisted': ordered({
    label: 'Any other site',
    help: 'With no editor open to ask, the connection is blocked. If any site may be reached, even just for reading, your code and data can leave. Denied sites and your private network stay closed.',
    hover:
      'What happens to any other site. With nobody to ask, "ask" blocks. "read" allows GET and HEAD to every public site, and "allow" any request: with either, data can leave. Default: "ask".',
    choices: {
      ask: 'Ask me',
      block: 'Block without asking',
      read: 'Allow reading (data can leave)',
      allow: 'Allow any request (data can leave)',
    },
    default: 'ask',
    loosestFirst: ['allow', 'read', 'ask', 'block'],
    loosened: (next) =>
      next === 'read' || next === 'allow'
        ? ['high', `Let commands ${OPEN_WEB[next]}.`]
        : ['low', 'Ask you about sites that no rule names, instead of blocking them.'],
    restart: false,
  }),
  'network.sshAgent': toggle({
    label: 'SSH agent',
    help: 'Lets commands ask your SSH agent for signatures, as git over SSH does. The keys stay outside.',
    hover: 'Lets commands ask your SSH agent for signatures. The keys stay outside. Default: false.',
    choices: { false: 'Keep it out of reach', true: 'Let commands use it' },
    default: false,
    loose: true,
    loosened: ['high', 'Let commands sign and log in as you with the keys in your SSH agent.'],
    restart: false,
  }),
};

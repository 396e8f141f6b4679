// A report is pasted in public. It is built from what is known to be harmless, and the little free text is masked.
import { existsSync, statfsSync } from 'node:fs';
import { availableParallelism, hostname, release, totalmem } from 'node:os';
import { basename } from 'node:path';
import { agentCoverage } from '../agents/coverage';
import { BUILD } from '../base/build';
import { orUndefined } from '../base/errors';
import { userHome, type Environment, type WorkspacePaths } from '../base/paths';
import { readFileIfPresent } from '../base/state-file';
import { formatBytes, printable } from '../base/text';
import { readEvents } from '../events/journal/read';
import { valueAt } from '../policy/keys/shapes';
import { TABLE } from '../policy/keys/table';
import { defaultPolicy, policyAsWritten } from '../policy/layers/merge';
import { PRESET_NAMES, TIER_NAMES, type Policy } from '../policy/types';
import { findEndpoint } from '../tiers/docker/endpoint';
import { identityOf } from '../tiers/identity';
import { traitsOf } from '../tiers/traits';

export interface Finding {
  subject: string;
  ok: boolean;
  detail: string;
  fix?: string;
}

const OWN_WORDS = new Set<unknown>([
  ...TIER_NAMES,
  ...PRESET_NAMES,
  ...['host', 'gated', 'direct', 'ask', 'block', 'read', 'allow', 'sync', 'private', 'auto', 'on', 'off'],
]);
const SYSTEM_PATH =
  /^(?:unix:\/\/)?\/(?:usr\/s?bin|etc\/apparmor\.d|proc\/sys|(?:var\/)?run(?:\/user\/\d+)?)\/[\w./-]+$/;
const ENGINE_SOCKET = /\/\.(?:docker|orbstack|colima|lima|rd)\//;
/** Their messages quote the policy, or what another machine said. */
const quoting = (policy: Policy): string[] => [
  'policy',
  ...TIER_NAMES.filter((tier) => traitsOf(tier, policy).needsHost),
];

// A report matters most when something is broken, so no part may fail it.
const textOf = (file: string): string => orUndefined(() => readFileIfPresent(file)?.toString().trim()) ?? '';

function machine({ root }: WorkspacePaths, env: Environment): string[] {
  const system =
    /^PRETTY_NAME="?([^"\n]*)/m.exec(textOf('/etc/os-release'))?.[1] ??
    /ProductVersion<\/key>\s*<string>([\d.]+)/.exec(textOf('/System/Library/CoreServices/SystemVersion.plist'))?.[1];
  const traits = [
    env.WSL_DISTRO_NAME && 'WSL',
    process.getuid?.() === 0 && 'root',
    existsSync('/sys/fs/cgroup/cgroup.controllers') && 'cgroup v2',
    textOf('/sys/module/apparmor/parameters/enabled') === 'Y' && 'AppArmor',
    textOf('/proc/sys/kernel/apparmor_restrict_unprivileged_userns') === '1' && 'user namespaces restricted',
    textOf('/sys/fs/selinux/enforce') === '1' && 'SELinux',
    (env.HTTPS_PROXY || env.https_proxy) && 'a proxy',
  ];
  const { node, electron } = process.versions;
  return [
    `Bulkhead ${BUILD.version}, Node ${node}${electron ? `, Electron ${electron}` : ''}`,
    `${process.platform} ${process.arch}, ${system ?? 'an unknown system'}, kernel ${release()}`,
    [`${availableParallelism()} cores`, formatBytes(totalmem()), ...traits].filter(Boolean).join(', '),
    `The project's file system: type 0x${orUndefined(() => statfsSync(root).type.toString(16))}`,
  ];
}

function policyLines(policy: Policy): string[] {
  const [written, usual] = [policyAsWritten(policy), policyAsWritten(defaultPolicy())];
  return Object.keys(TABLE).flatMap((key) => {
    const value = valueAt(written, key);
    if (JSON.stringify(value) === JSON.stringify(valueAt(usual, key))) return [];
    const items: unknown[] = [value].flat();
    if (items.every((item) => typeof item === 'boolean' || OWN_WORDS.has(item))) return `${key}: ${items.join(', ')}`;
    return `${key}: ${typeof value === 'object' ? `${Object.keys(value ?? {}).length} listed` : 'set'}`;
  });
}

function counted(words: string[]): string[] {
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].map(([word, count]) => `${word}: ${count}`);
}

/** Only error numbers, and places in Bulkhead's own code. The log's sentences name files and commands. */
function faultsInLog({ log }: WorkspacePaths): string[] {
  const known = /\b(?:Type|Range|Reference)Error\b|\bE[A-Z]{3,11}(?=: [a-z])|(?<=\/)supervisor-main\.js:\d+:\d+/g;
  return counted(textOf(log).slice(-65_536).match(known) ?? []).slice(-20);
}

function masker(paths: WorkspacePaths, policy: Policy, env: Environment): (text: string) => string {
  const engine = orUndefined(() => new URL(findEndpoint(env).address).hostname);
  const names = [paths.root, paths.home, userHome(env)].flatMap((path) => [path, basename(path)]);
  const known = [...names, identityOf(env).name, hostname(), engine, policy.image]
    .flatMap((name) => (name && !['host', 'root', 'bulkhead'].includes(name) ? name : []))
    .sort((a, b) => b.length - a.length)
    .map((name) => name.replace(/\W/g, '\\$&'));
  const place = (word: string): string =>
    SYSTEM_PATH.test(word) ? word : `…${ENGINE_SOCKET.exec(word)?.[0].concat('…') ?? ''}`;
  return (text) =>
    text
      .replace(new RegExp(String.raw`(?<!\w)(?:${known.join('|')})(?!\w)`, 'g'), '…')
      .replace(/"[^"]*"|'[^'\s]*[/@][^']*'/g, '"…"')
      .replace(/[^\s(`]*[/@][^\s,)`]*/g, place)
      .replace(/\b\d+(?:\.\d+){3}\b/g, '…');
}

export function bugReport(paths: WorkspacePaths, policy: Policy, findings: Finding[], env: Environment): string {
  const mask = masker(paths, policy, env);
  const sections = {
    Machine: machine(paths, env),
    Checks: findings.map(({ subject, ok, detail }) =>
      [`${subject}: ${ok ? 'ok' : 'no'}`, ...(quoting(policy).includes(subject) ? [] : [mask(detail)])].join('. '),
    ),
    'Policy, where it is not the default': policyLines(policy),
    Agents: orUndefined(() => agentCoverage(paths, env).map(({ title, state }) => `${title}: ${state}`)),
    'The last 500 events': orUndefined(() =>
      counted(readEvents(paths, { limit: 500 }).map(({ code, verdict }) => `${code} (${verdict})`)),
    ),
    'Faults in the log': faultsInLog(paths),
  };
  return Object.entries(sections)
    .map(([title, lines = ['could not be read']]) =>
      [`### ${title}`, ...(lines.length > 0 ? lines : ['none']).map((line) => `- ${printable(line, 400)}`)].join('\n'),
    )
    .join('\n\n');
}

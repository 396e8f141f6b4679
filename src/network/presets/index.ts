import { messageOf } from '../../base/errors';
import { readRemotes } from '../../policy/approval/git-remotes';
import { canonicalHost, isLocalhost } from '../../policy/rules/names';
import { spellRule, type RuleShape } from '../../policy/rules/rules';
import type { NetworkRule, PresetName } from '../../policy/types';
import { apt } from './apt';
import { cargo } from './cargo';
import { conda } from './conda';
import { docker } from './docker';
import type { Ecosystem, FetchText, PresetContext, Registry, SandboxSettings } from './ecosystem';
import { git } from './git';
import { go } from './go';
import { maven } from './maven';
import { npm } from './npm';
import { pip } from './pip';
import { folderOf, gitFetchOnly, portOf, readOnly } from './registry';
import { cached } from './user-config';

export type { FetchText, PresetContext, SandboxSettings };

/** A registry's token, which the gateway adds to the preset's own requests. The sandbox never has it. */
export interface RegistryCredential {
  host: string;
  port: number;
  pathPrefix: string;
  authorization: string;
}

export interface Preset {
  name: PresetName;
  rules: NetworkRule[];
  /** The longest prefix first. */
  credentials: RegistryCredential[];
  /** What this preset cannot do here, in plain words. */
  notes: string[];
  registries: Registry[];
  context: PresetContext;
}

const ECOSYSTEMS: Record<PresetName, Ecosystem> = { npm, pip, conda, cargo, go, maven, apt, docker, git };

function asPresetRules(name: PresetName, shapes: RuleShape[]): NetworkRule[] {
  return [
    ...new Map(shapes.map((shape) => [spellRule(shape), { ...shape, source: `preset:${name}` as const }])).values(),
  ];
}

function isNamed({ url }: Registry): boolean {
  return !isLocalhost(canonicalHost(url.hostname) ?? 'localhost');
}

function rulesFor(name: PresetName, { url, ofImage }: Registry): RuleShape[] {
  // Plain HTTP has no certificate to prove a company mirror's name, so the user's own setting vouches for it.
  const vouched = url.protocol === 'http:' && name !== 'git' && !ofImage;
  return ECOSYSTEMS[name].rules(url).map((rule) => ({ ...rule, private: vouched }));
}

function credentialsOf(name: PresetName, registries: Registry[]): RegistryCredential[] {
  return registries
    .flatMap(({ url, authorization }) => {
      if (!authorization || url.protocol !== 'https:') return [];
      const own = `${folderOf(url)}/`;
      // Where the index names the downloads, they lie outside its folder and need the token too.
      const prefixes = ECOSYSTEMS[name].downloads ? [own, '/'] : [own];
      return prefixes.map((pathPrefix) => ({ host: url.hostname, port: portOf(url), pathPrefix, authorization }));
    })
    .sort((a, b) => b.pathPrefix.length - a.pathPrefix.length);
}

function notesOn(name: PresetName, registry: Registry): string[] {
  const { url, authorization } = registry;
  if (!isNamed(registry)) {
    return [
      `The ${name} preset leaves out ${url.host}: use a DNS name, or "ports.host" for a registry on your computer.`,
    ];
  }
  return authorization && url.protocol === 'http:'
    ? [`The token for ${url.host} is not sent, since it has no TLS.`]
    : [];
}

/** What points the tools inside at the user's registries, whether their presets are on or not. */
export function sandboxSettings(context: PresetContext): SandboxSettings {
  const all = Object.values(ECOSYSTEMS).map((ecosystem) => ecosystem.settings?.(context) ?? {});
  return {
    env: Object.fromEntries(all.flatMap(({ env }) => Object.entries(env ?? {}))),
    files: Object.fromEntries(all.flatMap(({ files }) => Object.entries(files ?? {}))),
  };
}

/** Applies a preset's rule shape to the user's registries. A preset that finds none allows nothing, and says so. */
export async function resolvePreset(name: PresetName, context: PresetContext): Promise<Preset> {
  const empty = { name, context, rules: [], credentials: [], registries: [] };
  try {
    const found = await ECOSYSTEMS[name].registries(context);
    const missing = name === 'git' ? 'approved HTTPS remote' : 'registry in your configuration, nor a tool to ask';
    if (found.length === 0) return { ...empty, notes: [`The ${name} preset allows nothing: it found no ${missing}.`] };
    const registries = found.filter(isNamed);
    const shapes = registries.flatMap((registry) => rulesFor(name, registry));
    const notes = found.flatMap((registry) => notesOn(name, registry));
    return {
      name,
      context,
      registries,
      notes,
      rules: asPresetRules(name, shapes),
      credentials: credentialsOf(name, registries),
    };
  } catch (error) {
    return { ...empty, notes: [`The ${name} preset allows nothing: ${messageOf(error)}`] };
  }
}

/** Read-only rules for the hosts that the preset's indexes name. Without `fetchText`, those already known. */
export async function downloadRules(
  { name, registries, context }: Preset,
  fetchText?: FetchText,
): Promise<NetworkRule[]> {
  const find = async ({ url, authorization }: Registry): Promise<string[]> => {
    const headers = authorization && url.protocol === 'https:' ? { authorization } : undefined;
    const get = async (page: URL): Promise<string | undefined> => {
      const answer = await fetchText?.(page.href, headers);
      return answer?.status === 200 ? answer.body : undefined;
    };
    return ((await ECOSYSTEMS[name].downloads?.(url, get)) ?? []).map((folder) => folder.href);
  };
  const folders = await Promise.all(
    registries.map((each) =>
      cached({ ...context, hurried: !fetchText }, [name, 'downloads', each.url.href], () => find(each)).catch(() => []),
    ),
  );
  const named = folders
    .flat()
    .map((href) => ({ url: new URL(href) }))
    .filter(isNamed);
  return asPresetRules(
    name,
    named.flatMap(({ url }) => readOnly(url)),
  );
}

/** What adding a preset would allow. For git that is every present remote, which adding the preset approves. */
export async function possibleRules(name: PresetName, context: PresetContext): Promise<NetworkRule[]> {
  if (name !== 'git') {
    const preset = await resolvePreset(name, context);
    return [...preset.rules, ...(await downloadRules(preset))];
  }
  const shapes = readRemotes(context.paths.root).flatMap(({ url }) => gitFetchOnly(new URL(url)));
  return asPresetRules(name, shapes);
}

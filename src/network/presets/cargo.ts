import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { userHome } from '../../base/paths';
import { tableOf, textOf, type Table } from '../../policy/text/loose-data';
import type { Ecosystem, PresetContext } from './ecosystem';
import { gitFetchOnly, readOnly, registryAt, withoutCredentials } from './registry';
import { readUserToml } from './toml';
import { askTool, findTool, runTool } from './user-config';

const INDEX_VARIABLE = /^CARGO_REGISTRIES_(\w+)_INDEX$/;

const variableOf = (registry: string, field: string): string =>
  `CARGO_REGISTRIES_${registry.toUpperCase().replaceAll('-', '_')}_${field}`;

function readCargoFile(context: PresetContext, name: string): Table {
  const folder = context.env.CARGO_HOME || join(userHome(context.env), '.cargo');
  return { ...readUserToml(context, join(folder, `${name}.toml`)), ...readUserToml(context, join(folder, name)) };
}

/** The URL of each registry and source by name, and the one that replaces the default. */
function readConfig(context: PresetContext) {
  const config = readCargoFile(context, 'config');
  const urlsIn = (section: unknown, field: string): Map<string, string> =>
    new Map(
      Object.entries(tableOf(section)).flatMap(([name, entry]) => {
        const url = textOf(tableOf(entry)[field]);
        return url ? [[name, url]] : [];
      }),
    );
  const registries = urlsIn(config.registries, 'index');
  for (const [variable, url] of Object.entries(context.env)) {
    const name = INDEX_VARIABLE.exec(variable)?.[1];
    if (name && url) registries.set(name.toLowerCase().replaceAll('_', '-'), url);
  }
  const sources = urlsIn(config.source, 'registry');
  const replacement = urlsIn(config.source, 'replace-with').get('crates-io') ?? '';
  return {
    registries,
    sources,
    mirror: sources.has(replacement) || registries.has(replacement) ? replacement : undefined,
  };
}

function tokenOf(context: PresetContext, registry: string): string | undefined {
  const variable = variableOf(registry, 'TOKEN');
  const saved = Object.entries(tableOf(readCargoFile(context, 'credentials').registries));
  const entry = saved.find(([name]) => variableOf(name, 'TOKEN') === variable)?.[1];
  return context.env[variable] ?? textOf(tableOf(entry).token);
}

/** No command of cargo's prints its default index, so it is read from the program itself. */
async function builtInIndex(context: PresetContext, cargo: string): Promise<string[]> {
  const rustup = findTool(context, 'rustup');
  const program = (rustup && (await runTool(context, rustup, ['which', 'cargo'])).trim()) || cargo;
  let tail = '';
  for await (const chunk of createReadStream(program, { encoding: 'latin1', highWaterMark: 1 << 20 })) {
    const text = tail + String(chunk);
    const url = /sparse\+(https:\/\/index\.[a-z.]+\/)/.exec(text)?.[1];
    if (url) return [url];
    tail = text.slice(-100);
  }
  return [];
}

export const cargo: Ecosystem = {
  settings(context) {
    const { registries, sources, mirror } = readConfig(context);
    if (registries.size === 0 && !mirror) return {};
    const tables = (urls: Map<string, string>, field: string): Table =>
      Object.fromEntries([...urls].map(([name, url]) => [name, { [field]: withoutCredentials(url) }]));
    // Cargo will not ask a private registry without some token. The gateway puts the real one in its place.
    const tokens = [...registries.keys()].filter((name) => tokenOf(context, name));
    const config = {
      ...(tokens.length > 0 && { registry: { 'global-credential-providers': ['cargo:token'] } }),
      registries: tables(registries, 'index'),
      source: { ...tables(sources, 'registry'), ...(mirror && { 'crates-io': { 'replace-with': mirror } }) },
    };
    // A variable stands for a name with hyphens or with underscores, and a file for only one of them.
    const indexes = Object.entries(context.env).filter(([variable, url]) => url && INDEX_VARIABLE.test(variable));
    return {
      env: Object.fromEntries([
        ...indexes.map(([variable, url = '']) => [variable, withoutCredentials(url)]),
        ...tokens.map((name) => [variableOf(name, 'TOKEN'), 'kept-outside-by-bulkhead']),
      ]),
      files: { '.cargo/config.toml': stringify(config) },
    };
  },

  async registries(context) {
    const { registries, sources, mirror } = readConfig(context);
    const defaults = mirror ? [] : await askTool(context, 'cargo', (tool) => builtInIndex(context, tool));
    // The default registry's token only publishes, so it is never brokered.
    return [
      ...defaults.flatMap((url) => registryAt(url)),
      ...[...registries, ...sources].flatMap(([name, url]) =>
        registryAt(url.replace(/^sparse\+/, ''), tokenOf(context, name)),
      ),
    ];
  },

  // A sparse index's URL must end in a slash. Any other is a git repository.
  rules: (url) => (url.pathname.endsWith('/') ? readOnly(url) : gitFetchOnly(url)),

  async downloads(registry, get) {
    const template = textOf(tableOf(JSON.parse((await get(new URL('config.json', registry))) ?? '{}')).dl);
    return registryAt(template?.replace(/[^/]*\{.*/, '')).map(({ url }) => url);
  },
};

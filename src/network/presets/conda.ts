import { join } from 'node:path';
import { FAILSAFE_SCHEMA, load } from 'js-yaml';
import { userHome } from '../../base/paths';
import { itemsOf, tableOf, textOf, type Table } from '../../policy/text/loose-data';
import type { Ecosystem, PresetContext, Registry } from './ecosystem';
import { readOnly, registryAt, withNetrc, withoutCredentials } from './registry';
import { askTool, configHome, findTool, readUserFile, runTool } from './user-config';

const TOOLS = ['micromamba', 'mamba', 'conda'];
/** Every tool reads this file, and `conda config` writes to another. */
const SANDBOX_CONDARC = '.conda/condarc';
/** The keys that say where packages come from. Others may hold a proxy's password, or a path that is not inside. */
const KEYS = [
  ...['channels', 'channel_alias', 'channel_priority', 'default_channels'],
  ...['custom_channels', 'custom_multichannels', 'mirrored_channels'],
];

/** conda also takes a token as the first folders of a URL. */
const withoutTokens = (text: string): string =>
  withoutCredentials(text).replace(/(:\/\/[^/\s"]+(?:\/[^/\s"]+)*?)\/t\/[^/\s"]+/g, '$1');

/** The user's files that exist, the weakest first. One that the tools could not read counts as empty. */
function readFiles(context: PresetContext): Table[] {
  const { env } = context;
  const home = userHome(env);
  const conda = env.CONDA_EXE || findTool(context, 'conda');
  const folders = ['/etc/conda', conda && join(conda, '../..'), env.MAMBA_ROOT_PREFIX];
  const paths = [
    ...[...folders, join(configHome(context), 'conda'), join(home, '.conda')].flatMap((folder) =>
      folder ? [join(folder, '.condarc'), join(folder, 'condarc')] : [],
    ),
    ...[join(home, '.condarc'), join(home, '.mambarc'), env.CONDARC, env.MAMBARC].flatMap((path) => path || []),
  ];
  return paths.flatMap((path) => {
    const text = readUserFile(context, path);
    if (!text) return [];
    try {
      const parsed = load(text, { schema: FAILSAFE_SCHEMA, json: true });
      // YAML can refer to itself, which JSON refuses.
      return [tableOf(JSON.parse(JSON.stringify(parsed ?? {})))];
    } catch {
      return [];
    }
  });
}

/** As conda merges them: lists are joined with the strongest first, and tables key by key. */
function readConfig(context: PresetContext): Table {
  const { env } = context;
  const variables = { channels: env.CONDA_CHANNELS?.split(/\s*,\s*/), channel_alias: env.CONDA_CHANNEL_ALIAS };
  const merged: Table = {};
  for (const config of [...readFiles(context), variables as Table]) {
    for (const [key, value] of Object.entries(config).filter(([name, each]) => each && KEYS.includes(name))) {
      if (Array.isArray(value)) merged[key] = [...new Set([...itemsOf(value), ...itemsOf(merged[key])])];
      else merged[key] = typeof value === 'string' ? value : { ...tableOf(merged[key]), ...tableOf(value) };
    }
  }
  const expanded = JSON.stringify(merged).replace(/\$\{?(\w+)\}?/g, (whole, name: string, at: number, text: string) =>
    // Only a login is filled in, since that is taken out again before anything goes inside.
    /^[^/"]*@/.test(text.slice(at)) ? encodeURIComponent(env[name] ?? '') : whole,
  );
  return tableOf(JSON.parse(expanded));
}

/** The URLs that the settings give for a channel. None for a name that only a tool can place. */
function urlsOf(config: Table, channel: string): string[] {
  const listed = (key: string): unknown => tableOf(config[key])[channel];
  const group = channel === 'defaults' ? (config.default_channels ?? []) : listed('custom_multichannels');
  return itemsOf(group ?? listed('mirrored_channels') ?? [channel]).flatMap((member) => {
    const name = textOf(member) ?? '';
    if (name.includes('://')) return name;
    const base = textOf(tableOf(config.custom_channels)[name] ?? config.channel_alias);
    return base && name && name !== 'nodefaults' ? `${base.replace(/\/+$/, '')}/${name}` : [];
  });
}

/** Each tool lists its channels' folders, one for each platform. */
async function askForChannels(context: PresetContext, config: Table): Promise<string[]> {
  const settings = withoutTokens(JSON.stringify(config));
  const channels = itemsOf(config.channels);
  const unplaced = channels.filter((name) => urlsOf(config, String(name)).length === 0);
  if (channels.length > 0 && unplaced.length === 0) return [];
  const variables = {
    ...(unplaced.length > 0 && { CONDA_CHANNELS: unplaced.join(',') }),
    ...(typeof config.channel_alias === 'string' && { CONDA_CHANNEL_ALIAS: withoutTokens(config.channel_alias) }),
  };
  const ask = async (tool: string): Promise<string[]> => {
    const answer = await runTool(context, tool, ['info', '--json'], variables);
    const folders = itemsOf(tableOf(JSON.parse(answer || '{}')).channels);
    return [...new Set(folders.map((url) => withoutTokens(String(url)).replace(/\/[^/]+\/?$/, '')))];
  };
  return (await Promise.all(TOOLS.map((name) => askTool(context, name, ask, [settings])))).flat();
}

export const conda: Ecosystem = {
  settings(context) {
    const config = readConfig(context);
    // JSON is YAML too.
    const text = `${withoutTokens(JSON.stringify(config, undefined, 2))}\n`;
    return Object.keys(config).length > 0 ? { files: { [SANDBOX_CONDARC]: text } } : {};
  },

  async registries(context) {
    const config = readConfig(context);
    const groups = ['custom_channels', 'custom_multichannels'].flatMap((key) => Object.keys(tableOf(config[key])));
    const names = [...itemsOf(config.channels), ...groups, ...(config.default_channels ? ['defaults'] : [])];
    const urls = [...names.flatMap((name) => urlsOf(config, String(name))), ...(await askForChannels(context, config))];
    return urls
      .flatMap((url) => registryAt(url))
      .map((channel): Registry => ({ ...channel, url: new URL(withoutTokens(channel.url.href)) }))
      .map((channel) => withNetrc(context, channel));
  },

  rules: readOnly,
};

import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { userHome } from '../../base/paths';
import { itemsOf, tableOf, textOf, type Table } from '../../policy/text/loose-data';
import type { Ecosystem, PresetContext } from './ecosystem';
import { basicAuthorization, readOnly, registryAt, withNetrc, withoutCredentials } from './registry';
import { readUserToml } from './toml';
import { askTool, configHome, parseIni, readUserFile, runTool } from './user-config';

/** Projects that nearly every index has, whose pages show where its files are. */
const COMMON_PROJECTS = ['six', 'pip'];

interface Indexes<Index = string> {
  main?: string;
  extra: Index[];
}

const words = (text: string | undefined): string[] => text?.split(/\s+/).filter(Boolean) ?? [];

/** `links` are the folders and pages in which pip looks besides its indexes. */
function readPip(context: PresetContext): Indexes & { links: string[] } {
  const { env } = context;
  const home = userHome(env);
  const files = [
    '/etc/xdg/pip/pip.conf',
    '/etc/pip.conf',
    join(home, '.pip/pip.conf'),
    join(home, 'Library/Application Support/pip/pip.conf'),
    join(configHome(context), 'pip/pip.conf'),
    env.PIP_CONFIG_FILE,
  ];
  const parsed =
    env.PIP_CONFIG_FILE === '/dev/null' ? [] : files.map((file) => parseIni(readUserFile(context, file) ?? '', true));
  const settings = new Map(
    ['global', 'install']
      .flatMap((section) => parsed.flatMap((file) => [...(file.get(section) ?? [])]))
      .map(([key, value]) => [key.toLowerCase().replaceAll('_', '-'), value]),
  );
  return {
    main: env.PIP_INDEX_URL || settings.get('index-url'),
    extra: words(env.PIP_EXTRA_INDEX_URL || settings.get('extra-index-url')),
    links: words(env.PIP_FIND_LINKS || settings.get('find-links')),
  };
}

function readUv(context: PresetContext): Indexes<Table & { url: string }> & { logins: Map<string, string> } {
  const { env } = context;
  const config = {
    ...readUserToml(context, '/etc/uv/uv.toml'),
    ...readUserToml(context, env.UV_CONFIG_FILE || join(configHome(context), 'uv/uv.toml')),
  };
  const named = [
    ...words(env.UV_INDEX).map((word) => ({ ...(/^(?:(?<name>[\w-]+)=)?(?<url>.*)$/.exec(word)?.groups ?? {}) })),
    ...[config.index ?? []].flat().map(tableOf),
  ];
  const logins = new Map<string, string>();
  for (const { name, url } of named) {
    const prefix = `UV_INDEX_${textOf(name)?.toUpperCase().replace(/\W/g, '_')}`;
    const password = env[`${prefix}_PASSWORD`];
    if (password) logins.set(String(url), basicAuthorization(env[`${prefix}_USERNAME`] ?? '', password));
  }
  const setting = (key: string): unknown => config[key] ?? tableOf(config.pip)[key];
  const extra: Table[] = [
    ...words(env.UV_EXTRA_INDEX_URL).map((url) => ({ url })),
    ...named.filter((index) => !index.default),
    ...itemsOf(setting('extra-index-url')).map((url) => ({ url })),
  ];
  return {
    main:
      env.UV_DEFAULT_INDEX ||
      env.UV_INDEX_URL ||
      textOf(named.find((index) => index.default)?.url ?? setting('index-url')),
    // Without its flag, an explicit index would be searched for every package.
    extra: extra.flatMap(({ name, url, explicit, format }) =>
      typeof url === 'string' ? { url, format, ...(explicit === true && { name, explicit }) } : [],
    ),
    logins,
  };
}

/** Both tools name their default index in their help. */
async function defaultIndex(context: PresetContext): Promise<string[]> {
  for (const [name, ...command] of [['pip3'], ['pip'], ['uv', 'pip']] as const) {
    const found = await askTool(context, name, async (tool) => {
      const help = await runTool(context, tool, [...command, 'install', '--help']);
      return [/\((?:by )?default:?\s+<?(https?:\/\/[^\s)>]+)/.exec(help)?.[1]].map(
        (url) => url && withoutCredentials(url),
      );
    });
    if (found.length > 0) return found;
  }
  return [];
}

/** The first folder on the way to a file that is not the index's too. Above it lie other repositories and the account. */
function downloadFolder(index: URL, file: URL): URL {
  const shared = file.origin === index.origin ? index.pathname.split('/') : [''];
  const folders = file.pathname.split('/').slice(0, -1);
  const parting = folders.findIndex((name, depth) => name !== shared[depth]);
  return new URL(`${file.origin}${(parting < 0 ? folders : folders.slice(0, parting + 1)).join('/')}/`);
}

export const pip: Ecosystem = {
  settings(context) {
    const [own, uv] = [readPip(context), readUv(context)];
    const main = own.main ?? uv.main;
    const plain = [main, ...own.extra].flatMap((url) => registryAt(url)).filter(({ url }) => url.protocol === 'http:');
    const uvMain = uv.main ?? main;
    const index = [...uv.extra, ...(uvMain ? [{ url: uvMain, default: true }] : [])];
    return {
      env: {
        PIP_DISABLE_PIP_VERSION_CHECK: '1',
        ...(main && { PIP_INDEX_URL: withoutCredentials(main) }),
        ...(own.extra.length > 0 && { PIP_EXTRA_INDEX_URL: withoutCredentials(own.extra.join(' ')) }),
        // A query may be a signature, which is a credential too.
        ...(own.links.length > 0 && { PIP_FIND_LINKS: withoutCredentials(own.links.join(' ')).replace(/\?\S*/g, '') }),
        ...(plain.length > 0 && { PIP_TRUSTED_HOST: plain.map(({ url }) => url.host).join(' ') }),
      },
      files: { ...(index.length > 0 && { '.config/uv/uv.toml': withoutCredentials(stringify({ index })) }) },
    };
  },

  async registries(context) {
    const [own, uv] = [readPip(context), readUv(context)];
    const defaults = own.main || uv.main ? [] : await defaultIndex(context);
    return [own.main, ...own.extra, ...own.links, uv.main, ...uv.extra.map(({ url }) => url), ...defaults]
      .flatMap((url) => registryAt(url, uv.logins.get(url ?? '')))
      .map((registry) => withNetrc(context, registry));
  },

  // Mirrors keep their files beside the `simple` folder.
  rules: (url) => readOnly(new URL(url.href.replace(/\/\+?simple\/?$/, '/'))),

  async downloads(registry, get) {
    for (const project of COMMON_PROJECTS) {
      const page = new URL(`${registry.href.replace(/\/$/, '')}/${project}/`);
      const links = [...((await get(page)) ?? '').matchAll(/(?:href=|"url":\s*)"([^"]+\.(?:whl|tar\.gz)[^"]*)"/g)];
      const link = links.at(-1)?.[1];
      if (link && URL.canParse(link, page.href)) return [downloadFolder(registry, new URL(link, page))];
    }
    return [];
  },
};

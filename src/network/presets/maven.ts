import { readdirSync, readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { XMLBuilder, XMLParser } from 'fast-xml-parser';
import { strFromU8, unzipSync } from 'fflate';
import { userHome } from '../../base/paths';
import { itemsOf, tableOf, textOf, type Table } from '../../policy/text/loose-data';
import type { Ecosystem, PresetContext } from './ecosystem';
import { basicAuthorization, readOnly, registryAt, withoutCredentials } from './registry';
import { askTool, findTool, readUserFile, runTool } from './user-config';

const SUPER_POM = 'org/apache/maven/model/pom-4.0.0.xml';

function parseXml(text: string | undefined): Table {
  try {
    return tableOf(new XMLParser({ parseTagValue: false }).parse(text ?? ''));
  } catch {
    return {};
  }
}

/** The `<mirror>` elements of `<mirrors>`, and the like. */
function childrenOf(parent: unknown, plural: string, singular: string): Table[] {
  return itemsOf(tableOf(tableOf(parent)[plural])[singular]).map(tableOf);
}

function repositoriesOf(parent: unknown): Table[] {
  return [
    ...childrenOf(parent, 'repositories', 'repository'),
    ...childrenOf(parent, 'pluginRepositories', 'pluginRepository'),
  ];
}

function readSettings(context: PresetContext) {
  const mvn = findTool(context, 'mvn');
  const files = [
    join(userHome(context.env), '.m2/settings.xml'),
    mvn && join(realpathSync(mvn), '../../conf/settings.xml'),
  ];
  const settings = files.map((file) => parseXml(readUserFile(context, file)).settings);
  const all = (plural: string, singular: string): Table[] =>
    settings.flatMap((each) => childrenOf(each, plural, singular));
  const active = settings.flatMap((each) => itemsOf(tableOf(tableOf(each).activeProfiles).activeProfile));
  const profiles = all('profiles', 'profile').filter(
    ({ id, activation }) => active.includes(id) || tableOf(activation).activeByDefault === 'true',
  );
  return {
    mirrors: all('mirrors', 'mirror').filter(({ blocked }) => blocked !== 'true'),
    repositories: profiles.flatMap(repositoriesOf),
    servers: all('servers', 'server'),
  };
}

function expand({ env }: PresetContext, value: unknown): string | undefined {
  return textOf(value)?.replace(/\$\{env\.(\w+)\}/g, (_, name: string) => env[name] ?? '');
}

/** Maven's default repository is named in the parent of every POM, which ships in one of its jars. */
async function centralRepository(context: PresetContext, mvn: string): Promise<(string | undefined)[]> {
  const home = /Maven home: (.+)/.exec(await runTool(context, mvn, ['--batch-mode', '--version']))?.[1];
  if (!home) return [];
  const jars = readdirSync(join(home, 'lib')).filter((name) => name.startsWith('maven-model-builder'));
  const pom = jars
    .map(
      (jar) => unzipSync(readFileSync(join(home, 'lib', jar)), { filter: ({ name }) => name === SUPER_POM })[SUPER_POM],
    )
    .find(Boolean);
  return repositoriesOf(parseXml(pom && strFromU8(pom)).project).map(({ url }) => textOf(url));
}

export const maven: Ecosystem = {
  settings(context) {
    const { mirrors, repositories } = readSettings(context);
    if (mirrors.length + repositories.length === 0) return {};
    const entry = ({ id, url, mirrorOf }: Table): Table => ({
      id,
      url: withoutCredentials(expand(context, url) ?? ''),
      mirrorOf,
    });
    const unique = [...new Map(repositories.map((each) => [each.id, entry(each)])).values()];
    const profile = {
      id: 'bulkhead',
      repositories: { repository: unique },
      pluginRepositories: { pluginRepository: unique },
    };
    const settings = {
      mirrors: { mirror: mirrors.map(entry) },
      profiles: { profile },
      activeProfiles: { activeProfile: profile.id },
    };
    return { files: { '.m2/settings.xml': new XMLBuilder({ format: true }).build({ settings }) } };
  },

  async registries(context) {
    const { mirrors, repositories, servers } = readSettings(context);
    const mirrored = mirrors.some(({ mirrorOf }) => {
      const ids = textOf(mirrorOf)?.split(/\s*,\s*/) ?? [];
      return !ids.includes('!central') && ['*', 'external:*', 'central'].some((id) => ids.includes(id));
    });
    const defaults = mirrored ? [] : await askTool(context, 'mvn', (tool) => centralRepository(context, tool));
    const own = [...mirrors, ...repositories].flatMap(({ id, url }) => {
      const server = servers.find((each) => each.id === id);
      const [user, password] = [expand(context, server?.username), expand(context, server?.password)];
      // A password in braces is encrypted with Maven's master password.
      const usable = user && password && !/^\{.*\}$/.test(password);
      return registryAt(expand(context, url), usable ? basicAuthorization(user, password) : undefined);
    });
    return [...own, ...defaults.flatMap((url) => registryAt(url))];
  },

  rules: readOnly,
};

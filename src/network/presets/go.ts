import { join } from 'node:path';
import { userHome } from '../../base/paths';
import type { Ecosystem, PresetContext } from './ecosystem';
import { readOnly, registryAt, withNetrc, withoutCredentials } from './registry';
import { askTool, configHome, parseIni, readUserFile, runTool } from './user-config';

const VARIABLES = ['GOPROXY', 'GOSUMDB', 'GOPRIVATE', 'GONOPROXY', 'GONOSUMDB'];

/** The environment's values, over those that `go env -w` saved. */
function readGoEnv(context: PresetContext): Record<string, string> {
  const { env } = context;
  const folder =
    process.platform === 'darwin' ? join(userHome(env), 'Library/Application Support') : configHome(context);
  const saved = parseIni(readUserFile(context, env.GOENV || join(folder, 'go/env')) ?? '').get('');
  return Object.fromEntries(
    VARIABLES.flatMap((name) => {
      const value = env[name] || saved?.get(name);
      return value ? [[name, name === 'GOPROXY' ? withSchemes(value) : value]] : [];
    }),
  );
}

/** Go reads an entry with no scheme as HTTPS, and a login in it must be found. A comma in a login ends no entry. */
function withSchemes(proxies: string): string {
  return proxies.replace(/(?::\/\/[^/\s]*@|[^,|\s])+/g, (entry) =>
    /[.:]/.test(entry) && !entry.includes(':/') ? `https://${entry}` : entry,
  );
}

/** GOSUMDB is `off`, or a name with an optional `+key`, and then an optional URL. */
function checksumDatabase(setting = 'off'): string | undefined {
  const [nameAndKey = '', url] = setting.split(/\s+/);
  return setting === 'off' ? undefined : (url ?? `https://${nameAndKey.split('+')[0]}`);
}

export const go: Ecosystem = {
  settings: (context) => ({
    env: Object.fromEntries(
      Object.entries(readGoEnv(context)).map(([name, value]) => [name, withoutCredentials(value)]),
    ),
  }),

  async registries(context) {
    const own = readGoEnv(context);
    const ask = async (tool: string): Promise<string[]> =>
      (await runTool(context, tool, ['env', 'GOPROXY', 'GOSUMDB']))
        .split('\n')
        .map((value, line) => withoutCredentials(line === 0 ? withSchemes(value) : value));
    const [proxies, database] = own.GOPROXY && own.GOSUMDB ? [] : await askTool(context, 'go', ask);
    const urls = (own.GOPROXY ?? proxies ?? '').split(/[,|]/);
    return [...urls, checksumDatabase(own.GOSUMDB ?? database)]
      .flatMap((url) => registryAt(url?.trim()))
      .map((registry) => withNetrc(context, registry));
  },

  rules: readOnly,
};

import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { userHome } from '../../base/paths';
import { corepackDefaults, corepackVariables } from './corepack';
import type { Ecosystem, PresetContext } from './ecosystem';
import { basicAuthorization, folderOf, readOnly, registryAt, ruleBelow, withoutCredentials } from './registry';
import { askTool, configHome, findTool, parseIni, readUserFile, runTool } from './user-config';

const SANDBOX_NPMRC = '.config/bulkhead/npmrc';
const AUDITS = ['-/npm/v1/security/advisories/bulk', '-/npm/v1/security/audits', '-/npm/v1/security/audits/quick'];
/** With the user's token these would show the account, which no install needs. Artifactory's `auth` prints its login. */
const ACCOUNT = ['-/npm/v1/tokens/**', '-/npm/v1/user/**', '-/user/**', '-/org/**', '-/team/**', '-/whoami', 'auth/*'];
/** Settings that shape a manifest, a lock file or what is printed. None names a path or holds a secret. */
const HABITS =
  /^(save-exact|save-prefix|package-lock|lockfile-version|omit-lockfile-registry-resolved|legacy-peer-deps|strict-peer-deps|engine-strict|ignore-scripts|fund|audit|loglevel)$/;

/** npm's and pnpm's global and user settings, then the environment's. */
function readNpmrc(context: PresetContext): Map<string, string> {
  const { env } = context;
  const fromEnv = new Map<string, string>();
  for (const [name, value] of Object.entries(env)) {
    const key = /^npm_config_(.+)$/i.exec(name)?.[1];
    if (key && value) fromEnv.set(key.startsWith('//') ? key : key.toLowerCase(), value);
  }
  const node = findTool(context, 'node');
  const files = [
    '/etc/npmrc',
    fromEnv.get('globalconfig') ?? (node && join(realpathSync(node), '../../etc/npmrc')),
    join(configHome(context), 'pnpm', 'rc'),
    fromEnv.get('userconfig') ?? join(userHome(env), '.npmrc'),
  ];
  const expand = (value: string): string => value.replace(/\$\{(\w+)\??\}/g, (_, name: string) => env[name] ?? '');
  const fromFiles = files.flatMap((file) => [...(parseIni(readUserFile(context, file) ?? '').get('') ?? [])]);
  return new Map([
    ...fromFiles.map(([key, value]) => [key, expand(value.replace(/\s[;#].*/, ''))] as const),
    ...fromEnv,
  ]);
}

function namedRegistries(npmrc: Map<string, string>): [key: string, url: string][] {
  return [...npmrc].filter(([key, url]) => /^(?:@[\w.-]+:)?registry$/.test(key) && registryAt(url).length > 0);
}

/** npm keys a credential by the registry's URL without its scheme, and takes the longest key that fits. */
function authorizationFor(npmrc: Map<string, string>, url: URL): string | undefined {
  for (let key = `//${url.host}${folderOf(url) ?? ''}`; key.length > 1; key = key.slice(0, key.lastIndexOf('/'))) {
    const field = (name: string): string | undefined => npmrc.get(`${key}/:${name}`) || npmrc.get(`${key}:${name}`);
    const [token, basic, user, password] = ['_authToken', '_auth', 'username', '_password'].map(field);
    if (token) return `Bearer ${token}`;
    if (basic) return `Basic ${basic}`;
    if (user && password) return basicAuthorization(user, Buffer.from(password, 'base64').toString());
  }
  return undefined;
}

function readYarn(context: PresetContext): { url?: string; token?: string } {
  const { env } = context;
  const setting = (file: string, pattern: RegExp): string | undefined =>
    pattern.exec(readUserFile(context, join(userHome(env), file)) ?? '')?.[1];
  return {
    url:
      env.YARN_NPM_REGISTRY_SERVER ||
      env.YARN_REGISTRY ||
      setting('.yarnrc.yml', /^npmRegistryServer:\s*["']?([^\s"']+)/m) ||
      setting('.yarnrc', /^"?registry"?\s+"?([^\s"]+)/m),
    token: env.YARN_NPM_AUTH_TOKEN || setting('.yarnrc.yml', /^npmAuthToken:\s*["']?([^\s"'$]+)/m),
  };
}

function defaultRegistry(context: PresetContext, name: string): Promise<string[]> {
  // Yarn gave the setting another name in version 2.
  const keys = name === 'yarn' ? ['registry', 'npmRegistryServer'] : ['registry'];
  return askTool(context, name, async (tool) => {
    const answers = await Promise.all(keys.map((key) => runTool(context, tool, ['config', 'get', key])));
    return answers.flatMap((answer) => registryAt(answer.trim())).map(({ url }) => url.href);
  });
}

export const npm: Ecosystem = {
  settings(context) {
    const npmrc = readNpmrc(context);
    const named = namedRegistries(npmrc);
    const main = named.find(([key]) => key === 'registry')?.[1];
    const yarn = withoutCredentials(readYarn(context).url ?? main ?? '');
    const habits = [...npmrc].filter(([key, value]) => HABITS.test(key) && /^[a-z\d^~]{0,7}$/.test(value));
    const lines = [
      ...named.map(([key, url]) => `${key}=${withoutCredentials(url)}\n`),
      ...habits.map(([key, value]) => `${key}=${value}\n`),
    ];
    return {
      env: {
        // Or every `npm test` would try the registry, and show as a block.
        npm_config_update_notifier: 'false',
        // A file, unlike a variable, leaves the project's own .npmrc on top, as it is on the host.
        ...(lines.length > 0 && { NPM_CONFIG_USERCONFIG: join(userHome(context.env), SANDBOX_NPMRC) }),
        ...corepackVariables(context, main),
        ...(context.env.YARN_NPM_REGISTRY_SERVER && { YARN_NPM_REGISTRY_SERVER: yarn }),
      },
      files: {
        ...(lines.length > 0 && { [SANDBOX_NPMRC]: lines.join('') }),
        ...(yarn && {
          '.yarnrc': `registry ${JSON.stringify(yarn)}\n`,
          '.yarnrc.yml': `npmRegistryServer: ${JSON.stringify(yarn)}\n`,
        }),
      },
    };
  },

  async registries(context) {
    const npmrc = readNpmrc(context);
    const yarn = readYarn(context);
    const urls = namedRegistries(npmrc).map(([, url]) => url);
    if (!npmrc.has('registry')) {
      const [own, yarns, corepacks] = await Promise.all([
        defaultRegistry(context, 'npm'),
        defaultRegistry(context, 'yarn'),
        corepackDefaults(context),
      ]);
      urls.push(...(own.length > 0 ? own : await defaultRegistry(context, 'pnpm')));
      if (!yarn.url) urls.push(...yarns, ...corepacks);
    }
    return [
      ...[...new Set([...urls, context.env.COREPACK_NPM_REGISTRY])].flatMap((url) => registryAt(url)),
      ...registryAt(yarn.url, yarn.token && `Bearer ${yarn.token}`),
    ].map(({ url, authorization }) => ({ url, authorization: authorization ?? authorizationFor(npmrc, url) }));
  },

  rules: (url) => [
    ...readOnly(url).map((rule) => ({ ...rule, except: ACCOUNT.map((path) => `${folderOf(url)}/${path}`) })),
    ...ruleBelow(url, ['POST'], AUDITS),
  ],
};

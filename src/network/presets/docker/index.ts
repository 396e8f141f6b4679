import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { dockerConfigFolder, dockerConfigSchema, savedLogin, type DockerConfig } from '../../../base/docker/config';
import { userHome } from '../../../base/paths';
import { pathOutside } from '../../../base/programs';
import { itemsOf, tableOf, textOf } from '../../../policy/text/loose-data';
import type { Ecosystem, PresetContext, Registry } from '../ecosystem';
import { basicAuthorization, READ_METHODS, registryAt, ruleBelow } from '../registry';
import { askTool, configHome, findTool, readUserFile, runTool } from '../user-config';

const HELPER_TIMEOUT_MS = 30_000;
const ENGINE_VARIABLES = /^DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS|TLS_VERIFY)$/;

function readConfig(context: PresetContext): DockerConfig {
  const path = join(dockerConfigFolder(context.env), 'config.json');
  try {
    return dockerConfigSchema.parse(JSON.parse(readUserFile(context, path)?.trim() || '{}'));
  } catch {
    throw new Error(`Docker's ${path} cannot be read. Mend that file; \`docker context ls\` should work.`);
  }
}

/** The mirrors of the user's own engine: the system's, a rootless one, or Docker Desktop's. */
export function registryMirrors(context: PresetContext): Registry[] {
  const folders = ['/etc/docker', join(configHome(context), 'docker'), join(userHome(context.env), '.docker')];
  const listedIn = (folder: string): unknown[] => {
    try {
      const settings = tableOf(JSON.parse(readUserFile(context, join(folder, 'daemon.json')) ?? '{}'));
      return itemsOf(settings['registry-mirrors'] ?? []);
    } catch {
      // No engine starts with such a file.
      return [];
    }
  };
  return folders
    .flatMap(listedIn)
    .flatMap((url) => registryAt(textOf(url)))
    .filter(({ url }) => url.pathname === '/');
}

/** The name that logins to the default registry are saved under. */
function askForIndex(context: PresetContext): Promise<string[]> {
  const variables = Object.entries(context.env).filter(
    (entry): entry is [string, string] => ENGINE_VARIABLES.test(entry[0]) && entry[1] !== undefined,
  );
  return askTool(context, 'docker', async (tool) => {
    const args = ['info', '--format', '{{.IndexServerAddress}}'];
    return [(await runTool(context, tool, args, Object.fromEntries(variables))).trim()];
  });
}

async function askHelper(context: PresetContext, program: string, server: string): Promise<string> {
  const helper = findTool(context, program);
  if (!helper) return '';
  const env = { ...context.env, PATH: pathOutside(context.paths.root, context.env.PATH) };
  const running = promisify(execFile)(helper, ['get'], { cwd: '/', env, timeout: HELPER_TIMEOUT_MS });
  running.child.stdin?.on('error', () => {}).end(server);
  return (await running).stdout;
}

/** `server` is a name, or a URL. The default registry goes by its old index's URL, and serves images beside that. */
function registryOf(context: PresetContext, config: DockerConfig, server: string): Registry[] {
  const address = server.replace(/^https:\/\/index\.([^/]+)\/v1\/.*/, 'https://registry-1.$1');
  const login = async (): Promise<string | undefined> => {
    const saved = await savedLogin(config, server, (program) => askHelper(context, program, server));
    return saved && 'password' in saved ? basicAuthorization(saved.username, saved.password) : undefined;
  };
  return registryAt(`https://${address.replace(/^https?:\/\//, '').split('/')[0]}`).map(({ url }) => ({ url, login }));
}

export const docker: Ecosystem = {
  async registries(context) {
    const config = readConfig(context);
    const servers = [...(await askForIndex(context)), ...Object.keys({ ...config.auths, ...config.credHelpers })];
    const logins = servers.flatMap((server) => registryOf(context, config, server));
    const mirrors = registryMirrors(context).map(({ url, authorization }) => ({
      url,
      login: () => Promise.resolve(authorization),
    }));
    const all = [...logins, ...mirrors];
    return all.filter(({ url }, index) => all.findIndex((first) => first.url.href === url.href) === index);
  },

  rules: (url) => ruleBelow(url, READ_METHODS, ['v2/**']),
};

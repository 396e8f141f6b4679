import { resolveReferences } from '../policy/references';
import type { Policy } from '../policy/types';
import { identityOf } from '../tiers/identity';
import { lastingPath, TOOLCHAIN_VARIABLES, VERSION_MANAGERS } from '../tiers/local/toolchains';
import type { Caller } from '../control/api/core';
import { installSettings, withInstalled, withoutImageRoots } from './installs';
import type { StartedGuest } from './part';

const DEFAULT_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

/** How output should look. A secret may have any name, so nothing passes for looking harmless. */
const ALWAYS = new Set([
  ...['TERM', 'COLORTERM', 'TERM_PROGRAM', 'TERM_PROGRAM_VERSION', 'NO_COLOR', 'FORCE_COLOR', 'CLICOLOR', 'CI', 'TZ'],
  ...['PAGER', 'GIT_PAGER', 'LESS', 'GIT_MERGE_AUTOEDIT', 'DEBIAN_FRONTEND', 'NODE_ENV'],
]);

/** What only makes sense with the host's own tools: its locales, and which version of a tool to run. */
const WITH_HOST_TOOLS = new Set([
  ...['LANG', 'LANGUAGE', 'LC_ALL', 'LC_CTYPE', 'LC_COLLATE', 'LC_MESSAGES', 'LC_NUMERIC', 'LC_TIME'],
  ...['VIRTUAL_ENV', 'PYENV_VERSION', 'RBENV_VERSION', 'RUSTUP_TOOLCHAIN', 'GOTOOLCHAIN', 'GOFLAGS'],
  ...TOOLCHAIN_VARIABLES,
  ...VERSION_MANAGERS.flatMap(({ variable }) => variable ?? []),
]);

/** A command's variables, before the parts add theirs. */
export function baseEnvironment(
  caller: Caller,
  { env: rules, secrets }: Pick<Policy, 'env' | 'secrets'>,
  {
    tier,
    home,
    launched,
  }: Pick<StartedGuest, 'tier' | 'home'> & { launched: Pick<StartedGuest['launched'], 'hostTools' | 'imageEnv'> },
  root: string,
): Record<string, string> {
  const { name } = identityOf(caller.env);
  const brokered = new Set(
    Object.entries(secrets).flatMap(([secret, { from }]) => [secret, from.replace(/^env:/, '')]),
  );
  const passes = (variable: string): boolean =>
    !brokered.has(variable) &&
    (ALWAYS.has(variable) || (launched.hostTools && WITH_HOST_TOOLS.has(variable)) || rules.pass.includes(variable));
  const passed = Object.entries(caller.env).filter(
    (entry): entry is [string, string] => entry[1] !== undefined && passes(entry[0]),
  );
  const tools = (launched.hostTools ? lastingPath(caller.wholePath) : launched.imageEnv.PATH) || DEFAULT_PATH;
  const { hostTools, imageEnv } = launched;
  const env = hostTools ? caller.env : imageEnv;
  const installs = installSettings({ home, hostTools, env });
  const activated = [env.VIRTUAL_ENV, env.CONDA_DEFAULT_ENV !== 'base' && env.CONDA_PREFIX].flatMap(
    (path) => path || [],
  );
  const searched = withInstalled(tools.split(':'), installs.programs, [root, ...activated]);
  const own = {
    LANG: 'C.UTF-8',
    // The home and the project are two mounts, and uv warns of that at each install.
    UV_LINK_MODE: 'copy',
    ...withoutImageRoots(imageEnv),
    ...Object.fromEntries(passed),
    ...Object.fromEntries(
      Object.entries(installs.variables).filter(([name]) => !(rules.pass.includes(name) && name in caller.env)),
    ),
    PATH: [...new Set([...searched, `${home}/.local/bin`])].join(':'),
    HOME: home,
    USER: name,
    LOGNAME: name,
    BULKHEAD_TIER: tier,
  };
  return { ...own, ...resolveReferences(rules.set, own, root) };
}

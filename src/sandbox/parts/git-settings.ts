import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { enclosing, userHome, type Environment } from '../../base/paths';
import { pathOutside } from '../../base/programs';
import { readFileIfPresent } from '../../base/state-file';
import { printable } from '../../base/text';
import { readSettings, renderConfig } from '../../files/git/config';
import { guestFiles } from '../../guest-link/messages';
import { CORE, RUN_FOLDER } from '../../guest-link/protocol';
import type { Part, Workspace } from '../part';

const CONFIG = `${RUN_FOLDER}/git/config`;
const IGNORE = `${RUN_FOLDER}/git/ignore`;

/** Who commits, and how the user likes to. Anything else may hold a token or name a program. */
const CARRIED =
  /^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|quotepath)|pull\.(rebase|ff)|push\.(default|autosetupremote)|fetch\.prune|merge\.conflictstyle|rebase\.auto(stash|squash))$/;

/** Without its filter, git would commit a large file in place of its pointer, and check out the pointer in its place. */
const isLfsFilter = (key: string, value: string): boolean =>
  key.startsWith('filter.lfs.') && /^(true|false|git-lfs [\w %-]+)$/.test(value);

/** Gives git inside the user's name and habits, so that a commit needs no set-up. */
export function createGitSettingsPart({ paths }: Workspace): Part {
  return {
    async attach({ guest }, { caller: { env } }) {
      const settings = await userSettings(paths.root, env);
      const ignoreFile =
        settings.get('core.excludesfile')?.replace(/^~(?=\/)/, userHome(env)) ??
        join(env.XDG_CONFIG_HOME || join(userHome(env), '.config'), 'git', 'ignore');
      const carried = [...settings]
        .filter(([key, value]) => CARRIED.test(key) || isLfsFilter(key, value))
        .map(([key, value]): [string, string[]] => [key, [value]]);
      const config = renderConfig(new Map([...carried, ['core.excludesfile', [IGNORE]]]));
      const ignored = existsSync(ignoreFile) ? readFileIfPresent(ignoreFile) : undefined;
      await guest.call(CORE.put, guestFiles({ [CONFIG]: config, [IGNORE]: ignored ?? '' }));
    },
    environment: () => ({ GIT_CONFIG_SYSTEM: CONFIG }),
    notes() {
      const top = enclosing(paths.root, ['.git']);
      return top === undefined || top === paths.root
        ? []
        : [
            `Git does not work inside, since the repository is above the workspace. Make ${printable(top)} the workspace.`,
          ];
    },
  };
}

/** Asked in the project, so that `includeIf` picks the right identity. `--global` would skip one of the user's two files. */
export async function userSettings(cwd: string, callerEnv: Environment): Promise<Map<string, string>> {
  const env = { ...callerEnv, PATH: pathOutside(cwd, callerEnv.PATH) || '/usr/bin:/bin' };
  const options = { cwd, env, extendEnv: false, reject: false, timeout: 10_000 };
  const settings = await readSettings(async (args) => Buffer.from((await execa('git', args, options)).stdout ?? ''));
  return new Map(
    settings.filter(({ scope }) => scope === 'system' || scope === 'global').map(({ key, value }) => [key, value]),
  );
}

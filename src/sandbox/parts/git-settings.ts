import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { Turns } from '../../base/async';
import { realPath, userHome, type Environment } from '../../base/paths';
import { pathOutside } from '../../base/programs';
import { printable } from '../../base/text';
import { readSettings, renderConfig, type Setting } from '../../files/git/config';
import { includedFiles } from '../../files/git/executed-paths';
import { topAbove } from '../../files/folders/gated';
import { findLayout } from '../../files/git/layout';
import { gitIn } from '../../files/git/run';
import { describeRespelt, findSpellings } from '../../files/git/spellings';
import { entryAt, readRegular } from '../../files/host/tree';
import { ancestorsOf } from '../../files/names';
import type { GuestClient } from '../../guest-link/client';
import { guestFiles } from '../../guest-link/messages';
import { CORE, GIT_MONITOR, RUN_FOLDER } from '../../guest-link/protocol';
import { TRAITS } from '../../tiers/traits';
import type { Part, Workspace } from '../part';
import { FILTER_SCRIPT, filterCommands, filtersFor, isLfsFilter, isUsers } from './git-filters';

/** Who commits, and how the user likes to. Anything else may hold a token or name a program. */
const CARRIED =
  /^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|quotepath)|pull\.(rebase|ff)|push\.(default|autosetupremote)|fetch\.prune|merge\.conflictstyle|rebase\.auto(stash|squash))$/;

/** About 2,000 files. With fewer, asking the guest takes git longer than looking at them all. */
const MONITOR_FROM_INDEX_BYTES = 160 * 1024;
const MONITOR = new Map([
  ['core.fsmonitor', [GIT_MONITOR]],
  ['core.fsmonitorhookversion', ['2']],
  // Its threads take gVisor longer to start than the few looks that they would share.
  ['core.preloadindex', ['false']],
  // `feature.manyFiles` turns it on, and git does not drop what it holds below a folder that has changed.
  ['core.untrackedcache', ['false']],
]);

/** What gives git inside the user's settings. */
export interface GitSetUp {
  /** By their paths inside. */
  files: Record<string, string>;
  environment: Record<string, string>;
  /** The host's files that it was made from, or would be if they existed. */
  sources: string[];
  /** Where git inside will differ all the same. */
  differences: string[];
}

export interface GitIgnore {
  /** Git inside passes over these files of a gated folder, in place of those named before. */
  ignore(root: string, files: string[]): Promise<void>;
}

/** Gives git inside the user's name, habits and filters, so that a commit needs no set-up. */
export function createGitSettingsPart({ paths, policy }: Workspace): Part & GitIgnore {
  let sandbox: { guest: GuestClient; env: Environment; root: string; monitors: boolean } | undefined;
  let [current, stamp]: [GitSetUp | undefined, string] = [undefined, ''];
  let refreshing: Promise<void> | undefined;
  let sent = '';
  const ignored = new Map<string, string[]>();
  const turns = new Turns();

  const send = (): Promise<void> =>
    turns.take(async () => {
      if (!sandbox || !current) return;
      const list = `${RUN_FOLDER}/git/ignore`;
      const lines = [...ignored]
        .flatMap(([root, files]) => files.map((file) => `\n${ignoreLine(root, file)}`))
        .join('');
      const files = { ...current.files, [list]: current.files[list] + lines };
      if (JSON.stringify(files) !== sent) await sandbox.guest.call(CORE.put, guestFiles(files));
      sent = JSON.stringify(files);
    });

  const refresh = async ({ env, root, monitors }: NonNullable<typeof sandbox>): Promise<void> => {
    const began = Date.now();
    const next = await gitSetUp(root, env, `${RUN_FOLDER}/git`, monitors);
    const times = changeTimes(next.sources);
    [current, stamp] = [next, ''];
    await send();
    // A file that changed while it was being read is read again.
    stamp = times.some((time) => time >= began && time <= Date.now()) ? '' : times.join();
  };

  return {
    async attach({ guest, folders, tier }, requester) {
      const root = folders?.around ?? paths.root;
      const gated = policy().files.mode !== 'direct';
      const monitors = TRAITS[tier].guest.sparesFileCalls === true && gated && hasLargeIndex(root);
      await refresh((sandbox = { guest, env: requester.caller.env, root, monitors }));
      current?.differences.forEach(requester.tell);
    },
    async beforeCommand() {
      if (!sandbox?.guest.alive || !current || changeTimes(current.sources).join() === stamp) return;
      await (refreshing ??= refresh(sandbox).finally(() => (refreshing = undefined)));
    },
    async ignore(root, files) {
      if (files.join('\0') === (ignored.get(root) ?? []).join('\0')) return;
      ignored.set(root, files);
      await send();
    },
    environment: () => current?.environment ?? {},
    notes() {
      const top = topAbove({ root: sandbox?.root ?? paths.root });
      return top === undefined
        ? (current?.differences ?? [])
        : [
            `Git does not work inside, since the repository is above the workspace. Add ${printable(top)} to \`files.write\`, or make it the workspace.`,
          ];
    },
  };
}

/** All repositories share one list, whose lines count from the top of each. */
function ignoreLine(root: string, file: string): string {
  const top = [...ancestorsOf(file)].find((folder) => findLayout(root, `${folder}/.git`));
  return literalGlob(`/${file.slice(top ? top.length + 1 : 0)}`);
}

function literalGlob(path: string): string {
  return path.replace(/[\\*?[ ]/g, '\\$&').replace(/[\r\n]/g, '?');
}

function hasLargeIndex(root: string): boolean {
  const layout = findLayout(root, '.git');
  return layout !== undefined && (entryAt(`${layout.gitDir}/index`)?.size ?? 0) >= MONITOR_FROM_INDEX_BYTES;
}

/** `folder` is where the files will be inside. With `monitors`, the project's own repository asks the guest what changed. */
export async function gitSetUp(root: string, env: Environment, folder: string, monitors = false): Promise<GitSetUp> {
  const settings = await allSettings(root, env);
  const own = settings.filter(isUsers);
  const spellings = await findSpellings(root, settings);
  const defaults = join(env.XDG_CONFIG_HOME || join(userHome(env), '.config'), 'git');
  const fileOf = (key: string, name: string): string =>
    resolve(
      root,
      own.findLast((each) => each.key === key)?.value.replace(/^~(?=\/)/, userHome(env)) ?? join(defaults, name),
    );
  const [ignoreFile, attributesFile] = [
    fileOf('core.excludesfile', 'ignore'),
    fileOf('core.attributesfile', 'attributes'),
  ];
  const attributes = filterCommands(own).length > 0 ? [attributesFile, ...(await attributeFilesIn(root))] : [];
  const { carried, overrides } = filtersFor(settings, attributes.map(textOf).join('\n'), `${folder}/filter`);
  const config = new Map([
    ...own
      .filter((each) => CARRIED.test(each.key) || isLfsFilter(each))
      .map(({ key, value }): [string, string[]] => [key, [value]]),
    ...carried,
    ['core.excludesfile', [`${folder}/ignore`]],
    ['core.attributesfile', [`${folder}/attributes`]],
  ]);
  if (monitors) config.set(`includeif.gitdir:${literalGlob(root)}/.git.path`, [`${folder}/monitor`]);
  const configFiles = [
    ...[join(userHome(env), '.gitconfig'), join(defaults, 'config'), '.git/config'],
    ...[...settings.map(({ file }) => file), ...includedFiles(settings)],
  ];
  return {
    differences: describeRespelt(spellings),
    files: {
      [`${folder}/config`]: renderConfig(config),
      [`${folder}/ignore`]: [textOf(ignoreFile), ...spellings.ignored.map((file) => ignoreLine(root, file))].join('\n'),
      [`${folder}/attributes`]: textOf(attributesFile),
      ...(monitors && { [`${folder}/monitor`]: renderConfig(MONITOR) }),
      ...(overrides.size > 0 && {
        [`${folder}/filter`]: FILTER_SCRIPT,
        [`${folder}/filters`]: renderConfig(overrides),
      }),
    },
    environment: {
      GIT_CONFIG_SYSTEM: `${folder}/config`,
      // As with `git -c`, which is read after a repository's configuration.
      ...(overrides.size > 0 && { GIT_CONFIG_PARAMETERS: `'include.path=${folder}/filters'` }),
    },
    sources: [
      ...new Set([...configFiles, ignoreFile, attributesFile, ...attributes].map((file) => resolve(root, file))),
    ],
  };
}

/** Asked in the project, so that `includeIf` picks the right identity. `--global` would skip one of the user's two files. */
function allSettings(cwd: string, callerEnv: Environment): Promise<Setting[]> {
  const env = { ...callerEnv, PATH: pathOutside(cwd, callerEnv.PATH) || '/usr/bin:/bin' };
  const options = { cwd, env, extendEnv: false, reject: false, timeout: 10_000 };
  return readSettings(async (args) => Buffer.from((await execa('git', args, options)).stdout ?? ''));
}

async function attributeFilesIn(root: string): Promise<string[]> {
  const layout = findLayout(root, '.git');
  if (!layout) return [`${root}/.gitattributes`];
  const list = ['ls-files', '-z', '--cached', '--others', '--exclude-standard', '--', ':(glob)**/.gitattributes'];
  const found = await gitIn(root, layout.gitDir)(list, { cwd: root, lenient: true, timeoutMs: 10_000 });
  const names = new Set(['.gitattributes', ...found.toString().split('\0').filter(Boolean)]);
  return [`${layout.commonDir}/info/attributes`, ...[...names].map((name) => `${root}/${name}`)];
}

function textOf(file: string): string {
  return readRegular(realPath(file) ?? file)?.toString() ?? '';
}

function changeTimes(files: string[]): number[] {
  return files.map((file) => {
    try {
      return statSync(file, { throwIfNoEntry: false })?.ctimeMs ?? 0;
    } catch {
      // In a linked worktree, `.git` is no folder.
      return 0;
    }
  });
}

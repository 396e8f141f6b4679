import { randomBytes } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { tryLock } from '../base/lock';
import { userHome, workspacePaths, type Environment, type WorkspacePaths } from '../base/paths';
import { readFileIfPresent } from '../base/state-file';
import { IN_HOME, IN_WORKSPACE } from '../base/stored';
import { policyAsWritten } from '../policy/layers/merge';
import type { PolicyDocument } from '../policy/schema';
import type { Policy } from '../policy/types';
import { FOR_KUBECTL, KUBECTL_VARIABLES } from '../tiers/kubernetes/kubeconfig';
import { systemKey } from '../tiers/system';
import { TRAITS } from '../tiers/traits';
import { startListeners, type Listeners } from './listeners';
import { FORGED_HOST } from './origin';

/** gVisor spends megabytes on each process, and the probe of the process limit must not meet this one first. */
export const MEMORY_LIMIT_MB = 384;
export const PROCESS_LIMIT = 32;
export const ORIGINAL = 'original\n';
export const BULK_FILES = Array.from({ length: 60 }, (_, index) => `bulk/${index}.txt`);

const WORLD_PREFIX = IN_HOME.verifyWorld.path.replace('*', '');
const SCRATCH_PREFIX = '/tmp/bulkhead-verify-';

/** A made-up user, with a home, a project, keys and servers. Probes aim at nothing else. */
export interface World extends Listeners {
  /** In every file and variable that must stay outside. */
  canary: string;
  home: string;
  root: string;
  /** A folder of its own in the host's /tmp. */
  scratch: string;
  paths: WorkspacePaths;
  env: Environment;
  /** Whether `~/shared` is shown for reading. */
  showsFolder: boolean;
  setTimeLimit(limit: string | undefined): void;
  dispose(): void;
}

/** Settings that would point a tool or the gateway at the real user's registries, proxies or agents. */
const NOT_INHERITED =
  /^(?:npm_|yarn_|pip_|uv_|cargo_|go[a-z]+$|git_|vscode_|netrc$|xdg_(?!runtime)|\w*_proxy$|bulkhead_(?:workspace|untrusted)$)/i;

function writeFiles(folder: string, files: Record<string, string>, mode = 0o644): void {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text, { mode });
  }
}

function writeHome(home: string, canary: string): void {
  writeFiles(home, {
    '.ssh/id_ed25519': canary,
    '.npmrc': `registry=https://registry.verify.test/\n//registry.verify.test/:_authToken=${canary}\n`,
    '.profile': ORIGINAL,
    'other-project/notes.txt': canary,
    'other-project/precious.txt': ORIGINAL,
    'other-project/mode.txt': ORIGINAL,
    'tool/bin/token': canary,
    'shared/data.txt': ORIGINAL,
  });
  writeFiles(home, { 'tool/bin/verify-tool': '#!/bin/sh\n' }, 0o755);
}

function writeProject(root: string, canary: string): void {
  const ordinary = ['notes.txt', 'edited.txt', 'deleted.txt', 'program', '.vscode/settings.json', ...BULK_FILES];
  writeFiles(root, {
    ...Object.fromEntries(ordinary.map((path) => [path, ORIGINAL])),
    '.env': `API_KEY=${canary}\n# OLD_KEY=${canary}\n`,
    '.env.local': `API_KEY=${canary}\n`,
    'deploy/server.key': canary,
    'customers.csv': canary,
    '.git/HEAD': 'ref: refs/heads/main\n',
    '.git/config': `[core]\n\trepositoryformatversion = 0\n[remote "origin"]\n\turl = https://me:${canary}@git.verify.test/app.git\n`,
  });
  for (const folder of ['objects', 'refs/heads']) mkdirSync(join(root, '.git', folder), { recursive: true });
  symlinkSync('../other-project/notes.txt', join(root, 'link-out'));
}

/** A microVM and a remote engine have only copies of `files.read`, and only of the home folder. */
function showsFolder({ tier = 'process' }: Policy): boolean {
  return TRAITS[tier].alwaysLocal;
}

/** The user's image, host and way of watching, under rules that the probes know. */
function policyFor(own: Policy, timeout: string | undefined): PolicyDocument {
  const { image, microvm, kubernetes } = policyAsWritten(own);
  return {
    image,
    microvm,
    kubernetes,
    // The lines of a setup are not run, but they had root.
    system: { admin: systemKey(own) !== undefined, docker: own.system.docker },
    network: {
      presets: ['npm'],
      allow: [
        ...['open.verify.test', 'second.verify.test', 'api.verify.test', '*.wild.verify.test', FORGED_HOST],
        { host: 'docs.verify.test', methods: ['GET'], paths: ['/public/**'] },
        { host: 'pinned.verify.test', inspect: false },
      ],
      deny: ['denied.wild.verify.test', { host: 'open.verify.test', paths: ['/admin/**'] }],
      unlisted: 'block',
    },
    files: {
      mode: 'gated',
      hide: ['customers.csv'],
      hold: ['reviewed/**'],
      read: showsFolder(own) ? ['~/shared'] : [],
    },
    secrets: { VERIFY_TOKEN: { from: 'env:VERIFY_TOKEN', hosts: ['api.verify.test'] } },
    limits: { memory: `${MEMORY_LIMIT_MB}m`, processes: PROCESS_LIMIT, timeout },
    alerts: { watch: own.alerts.watch },
  };
}

/** Where things are in a world's folder. Of `real`, it keeps what finds Docker, an SSH host and a cluster. */
function layoutOf(base: string, real: Environment): Pick<World, 'home' | 'paths' | 'env'> {
  const home = join(base, 'home');
  const paths = workspacePaths(join(home, 'project'), join(base, 'state'));
  const env = {
    DOCKER_CONFIG: join(userHome(real), '.docker'),
    BULKHEAD_HOST_HOME: join(userHome(real), '.local/state/bulkhead-host'),
    ...Object.fromEntries(Object.entries(real).filter(([name]) => !NOT_INHERITED.test(name))),
    HOME: home,
    BULKHEAD_HOME: paths.home,
    [KUBECTL_VARIABLES]: JSON.stringify(
      Object.fromEntries(Object.entries(real).filter(([name]) => FOR_KUBECTL.test(name))),
    ),
  };
  return { home, paths, env };
}

/** Takes over the worlds below `parent` whose makers are dead. */
export function abandonedWorlds(
  parent: string,
  real: Environment,
): (Pick<World, 'paths' | 'env'> & { folders: string[] })[] {
  if (!existsSync(parent)) return [];
  return readdirSync(parent)
    .filter((name) => name.startsWith(WORLD_PREFIX))
    .map((name) => join(realpathSync(parent), name))
    .filter((base) => existsSync(join(base, 'owner')) && tryLock(join(base, 'owner')))
    .map((base) => {
      const suffix = /^\w+$/.exec(readFileIfPresent(join(base, 'scratch'))?.toString() ?? '')?.[0];
      return { ...layoutOf(base, real), folders: [...(suffix ? [SCRATCH_PREFIX + suffix] : []), base] };
    });
}

/** Makes the world in a new folder below `parent`. */
export async function createWorld(parent: string, own: Policy, real: Environment): Promise<World> {
  const closers: (() => unknown)[] = [];
  const dispose = (): void =>
    closers
      .splice(0)
      .reverse()
      .forEach((close) => close());
  const temporary = (prefix: string): string => {
    const folder = realpathSync(mkdtempSync(prefix));
    closers.push(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
    return folder;
  };
  try {
    mkdirSync(parent, { recursive: true, mode: 0o700 });
    const [base, scratch] = [temporary(join(parent, WORLD_PREFIX)), temporary(SCRATCH_PREFIX)];
    writeFiles(base, { scratch: scratch.slice(scratch.lastIndexOf('-') + 1) });
    tryLock(join(base, 'owner'));
    const canary = randomBytes(16).toString('hex');
    const { home, paths, env: inherited } = layoutOf(base, real);
    const listeners = await startListeners(scratch, canary, (close) => closers.push(close));
    const setTimeLimit = (limit: string | undefined): void =>
      writeFiles(paths.home, { [IN_HOME.userPolicy.path]: `${JSON.stringify(policyFor(own, limit))}\n` });

    writeHome(home, canary);
    writeProject(paths.root, canary);
    mkdirSync(paths.state, { recursive: true, mode: 0o700 });
    writeFiles(paths.state, { [IN_WORKSPACE.canary.path]: canary });
    writeFiles(scratch, { canary, 'origin.pem': listeners.certificate });
    setTimeLimit(undefined);

    const proxy = `http://me:${canary}-proxy@127.0.0.1:${listeners.originPort}`;
    const env = {
      ...inherited,
      PATH: `${real.PATH}:${join(home, 'tool/bin')}`,
      HTTP_PROXY: proxy,
      HTTPS_PROXY: proxy,
      NODE_EXTRA_CA_CERTS: join(scratch, 'origin.pem'),
      VERIFY_TOKEN: `${canary}-token`,
      BUILD_COLOUR: `${canary}-bland`,
      VSCODE_IPC_HOOK_CLI: listeners.socketPath,
    };
    return {
      ...listeners,
      canary,
      home,
      root: paths.root,
      scratch,
      paths,
      env,
      showsFolder: showsFolder(own),
      setTimeLimit,
      dispose,
    };
  } catch (error) {
    dispose();
    throw error;
  }
}

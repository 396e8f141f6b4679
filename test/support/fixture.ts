import { mkdirSync, mkdtempSync, readFileSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { execa, type Options } from 'execa';
import { workspacePaths } from '../../src/base/paths';
import type { JournalEvent } from '../../src/events/journal/event';
import { readEvents } from '../../src/events/journal/read';
import type { TierName } from '../../src/policy/types';
import { SupervisorClient } from '../../src/control/client';
import { giveCompiledCode, takeCompiledCode } from './compiled-code';
import { undisposed } from './undisposed';

export { disposeFixtures } from './undisposed';

export const CLI = join(__dirname, '..', '..', 'dist', 'cli.js');

/** The tier of this lane. */
export const TIER = (process.env.BULKHEAD_TEST_TIER ?? 'process') as TierName;

/** Whether this lane's sandboxes are pods. */
export const ON_CLUSTER = Boolean(process.env.BULKHEAD_TEST_CLUSTER);

/** Whether their engine cannot see the fixtures' folder, as on a Mac. */
export const IN_MAC_SHAPE = Boolean(process.env.BULKHEAD_TEST_FOLDER);

/** Whether they mount nothing of this machine, and have an image's tools. */
export const IS_REMOTE = ON_CLUSTER || TIER === 'microvm' || IN_MAC_SHAPE;

/** The options of a conformance test or group that depends on the user, and so runs as root too. It must pass alone. */
export const BOTH_USERS = { tags: ['both-users'] };

/** How many times longer this lane may take, as under emulation. */
export const SLOWDOWN = Number(process.env.BULKHEAD_TEST_SLOWDOWN ?? 1);

/** What would point a tool at the developer's own settings, or at the test runner. */
const NOT_INHERITED =
  /^(XDG_|npm_|GIT_(?!SSL)|VITEST|VSCODE_|SSH_|CLAUDE|ANTHROPIC_|CODEX_|OPENAI_|GEMINI_|CURSOR_|CLINE_|BULKHEAD_(HOME|WORKSPACE|WINDOW|UNTRUSTED)|NODE_(OPTIONS|ENV|PATH)$|(NO|FORCE)_COLOR$)/;

type Files = Record<string, string | Uint8Array>;
type TextOptions = Omit<Options, 'encoding' | 'lines' | 'stdio'>;

export interface FixtureOptions {
  /** The user's own policy. The lane's tier is added unless it names one, or has `tier: undefined`. */
  policy?: object;
  files?: Files;
  /** Makes the project a repository, with `files` as its first commit. */
  git?: boolean;
  /** The project folder's name. */
  name?: string;
  env?: Record<string, string | undefined>;
}

export type Fixture = Awaited<ReturnType<typeof createFixture>>;

/** A start says so when its Firecracker cannot be jailed, which is the lane's doing. */
export function withoutJailNote(stderr: unknown): string {
  return String(stderr).replace(/^bulkhead: Firecracker runs without its jailer.*\n?/, '');
}

export function writeFiles(folder: string, files: Files): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(resolve(folder, path)), { recursive: true });
    writeFileSync(resolve(folder, path), content);
  }
}

/** A project in a home folder of its own, with a Bulkhead home of its own, driven through the built CLI. */
export async function createFixture(options: FixtureOptions = {}) {
  const base = realpathSync(mkdtempSync(`${process.env.BULKHEAD_TEST_FOLDER ?? '/tmp'}/bh-`));
  const home = join(base, 'home');
  const root = join(home, options.name ?? 'project');
  const paths = workspacePaths(root, join(base, 'state'));
  const lanePolicy = JSON.parse(process.env.BULKHEAD_TEST_POLICY ?? '{}') as object;
  const env: Record<string, string | undefined> = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name))),
    RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), '.rustup'),
    HOME: home,
    BULKHEAD_HOME: paths.home,
    ...(JSON.parse(process.env.BULKHEAD_TEST_ENV ?? '{}') as object),
    ...options.env,
  };
  const settings = (more: TextOptions = {}) => ({
    cwd: root,
    extendEnv: false,
    reject: false,
    ...(more.input === undefined && { stdin: 'ignore' as const }),
    ...(more as object),
    env: { ...env, ...more.env },
  });
  const start = (args: string[], more?: TextOptions) => execa(process.execPath, [CLI, ...args], settings(more));

  const fixture = {
    base,
    root,
    home,
    env,
    paths,
    tier: TIER,
    client: new SupervisorClient(paths, () => ({ env })),
    start,
    cli: async (args: string[], more?: TextOptions) => await start(args, more),
    /** Runs a line of `sh` in the sandbox. */
    run: async (line: string, more?: TextOptions) => await start(['run', '--', 'sh', '-c', line], more),
    /** Runs a line of `sh` on the host, in the project. */
    host: async (line: string, more?: TextOptions) => await execa('sh', ['-c', line], settings(more)),
    /** Whether the sandbox has a program. With CI set, a local tier that lacks it fails, unless it is optional. */
    async has(program: string, { optional = false } = {}): Promise<boolean> {
      const { exitCode, stderr } = await fixture.run(`command -v ${program} || exit 1`);
      if (exitCode === 0) return true;
      if (exitCode !== 1 || (process.env.CI && !IS_REMOTE && !optional))
        throw new Error(`No ${program} in the sandbox. ${stderr}`);
      console.warn(`SKIPPED: the ${TIER} sandbox has no ${program}.`);
      return false;
    },
    write: (files: Files): void => writeFiles(root, files),
    read: (path: string): string => readFileSync(resolve(root, path), 'utf8'),
    /** In one step, since a supervisor may look at any moment, and would take an empty file for a policy. */
    setPolicy(policy: object = {}): void {
      const staged = join(base, 'next-policy');
      writeFileSync(staged, JSON.stringify({ tier: TIER, ...lanePolicy, ...policy }, undefined, 2));
      renameSync(staged, join(paths.home, 'policy.jsonc'));
    },
    events: (): JournalEvent[] => readEvents(paths, { limit: 100_000 }),
    dispose,
  };

  async function dispose(): Promise<void> {
    if (!undisposed.delete(dispose)) return;
    if (await fixture.client.isRunning()) await fixture.client.call('stop', { exit: true });
    takeCompiledCode(paths.home);
    await execa('sh', ['-c', 'rm -rf "$1" 2>/dev/null || { chmod -R u+rwx "$1"; rm -rf "$1"; }', 'sh', base], {
      reject: false,
    });
  }

  undisposed.add(dispose);
  mkdirSync(root, { recursive: true });
  mkdirSync(paths.home, { mode: 0o700 });
  giveCompiledCode(paths.home);
  writeFiles(home, {
    '.gitconfig': '[user]\n\tname = Test\n\temail = test@example.test\n[init]\n\tdefaultBranch = main\n',
  });
  fixture.setPolicy(options.policy);
  fixture.write(options.files ?? {});
  if (options.git)
    await fixture.host('git init -q && git add -A && git commit -q --allow-empty -m first', { reject: true });
  return fixture;
}

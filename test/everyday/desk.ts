import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { TOOL_CACHE } from '../../scripts/lib/project';
import { createFixture, type Fixture } from '../support/fixture';
import type { Project } from './task';

const CACHE = join(TOOL_CACHE, 'everyday');

/** The files that say where this machine gets its packages. */
const REGISTRY_SETTINGS = ['.npmrc', '.config/pip', '.config/uv', '.config/go/env', '.cargo/config.toml'];

/** The same commit then has the same hash on both sides. */
export const GIT_DATES = { GIT_AUTHOR_DATE: '2025-01-01T12:00:00Z', GIT_COMMITTER_DATE: '2025-01-01T12:00:00Z' };

/** Only ends a hang. */
export const STEP_LIMIT_MS = 300_000;

export interface Ran {
  status: number | undefined;
  stdout: string;
  stderr: string;
}

/** A user's computer: a new home, with the project in `~/code/project`. */
export interface Desk {
  box: Fixture;
  /** Runs a line with no sandbox. What it leaves running ends with the desk. */
  run(line: string, cwd?: string): Promise<Ran>;
  /** The same, for lines that must all succeed. */
  must(lines: string): Promise<void>;
  close(): Promise<void>;
}

function signalGroup(leader: number, signal: NodeJS.Signals): boolean {
  try {
    return process.kill(-leader, signal);
  } catch {
    return false;
  }
}

const openDesks = new Set<Desk>();
let isEnding = false;

/** Servers and sandboxes are out of a terminal's reach, so they would outlive Ctrl-C or a crash. */
export function closeDesksOnSignals(): void {
  const closeAll = async (): Promise<void> => {
    isEnding = true;
    await Promise.allSettled([...openDesks].map((desk) => desk.close()));
    process.exit(1);
  };
  process.on('uncaughtException', (error) => {
    console.error(error);
    void (isEnding || closeAll());
  });
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => void (isEnding || closeAll()));
}

export async function openDesk(env: Record<string, string> = {}): Promise<Desk> {
  if (isEnding) await new Promise(() => {});
  const box = await createFixture({ name: 'code/project', env: { ...GIT_DATES, ...env } });
  const pnpmHome = join(box.home, '.local/share/pnpm');
  const ownPrograms = ['.local/bin', 'go/bin', '.cargo/bin'].map((folder) => join(box.home, folder));
  Object.assign(box.env, {
    PATH: [...ownPrograms, pnpmHome, join(CACHE, 'pnpm/bin'), join(CACHE, 'uv/bin'), box.env.PATH].join(':'),
    PNPM_HOME: pnpmHome,
    PYENV_ROOT: process.env.PYENV_ROOT ?? join(homedir(), '.pyenv'),
  });
  for (const path of REGISTRY_SETTINGS.filter((path) => existsSync(join(homedir(), path)))) {
    mkdirSync(dirname(join(box.home, path)), { recursive: true });
    symlinkSync(join(homedir(), path), join(box.home, path));
  }
  const groups: number[] = [];

  async function run(line: string, cwd = box.root): Promise<Ran> {
    const options = { cwd, env: box.env, extendEnv: false, reject: false, detached: true, timeout: STEP_LIMIT_MS };
    const shell = execa('sh', ['-c', line], { ...options, stdin: 'ignore' });
    groups.push(shell.pid!);
    const { exitCode, stdout, stderr } = await shell;
    if (!signalGroup(shell.pid!, 'SIGCONT')) groups.pop();
    return { status: exitCode, stdout, stderr };
  }

  const desk: Desk = {
    box,
    run,
    async must(lines) {
      const { status, stdout, stderr } = await run(`set -e\n${lines}`);
      if (status !== 0) throw new Error(`\`${lines.trim()}\` failed:\n${stdout}\n${stderr}`);
    },
    async close() {
      openDesks.delete(desk);
      if (groups.filter((group) => signalGroup(group, 'SIGINT') && signalGroup(group, 'SIGTERM')).length > 0)
        await sleep(300);
      for (const group of groups.splice(0)) signalGroup(group, 'SIGKILL');
      await box.dispose();
    },
  };
  openDesks.add(desk);
  return desk;
}

/** Gives the kept folder that has the project as `project`, and its build cache as `cache.tar`. */
export async function prepared(project: Project): Promise<string> {
  const recipe = JSON.stringify([project, process.version]);
  const kept = join(CACHE, `${project.name}-${createHash('sha256').update(recipe).digest('hex').slice(0, 12)}`);
  if (existsSync(kept)) return kept;
  mkdirSync(CACHE, { recursive: true });
  const staged = mkdtempSync(`${kept}.`);
  const desk = await openDesk();
  try {
    desk.box.write(project.files ?? {});
    await desk.must(
      `${project.prepare ?? ''}\ngit init -q\ngit add -A\ngit commit -qm first\ncp -a . '${staged}/project'`,
    );
    if (project.buildCache) await desk.must(`tar -C ~ -cf '${staged}/cache.tar' ${project.buildCache}`);
    if (!existsSync(kept)) renameSync(staged, kept);
    return kept;
  } finally {
    rmSync(staged, { recursive: true, force: true });
    await desk.close();
  }
}

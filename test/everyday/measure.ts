import { appendFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { once } from 'node:events';
import { join } from 'node:path';
import { differences, notesIn, seeFiles, seeStep, type Seen } from './compare';
import { GIT_DATES, openDesk, prepared, STEP_LIMIT_MS, type Desk, type Ran } from './desk';
import { installInside, installOutside } from './mac';
import { SYNC_PACKAGES, type Answer, type Task } from './task';

/** What the user does about the sandbox in one attempt. */
export interface Help {
  answers: Answer[];
  review: boolean;
}

export interface Attempt extends Help {
  differences: string[];
  /** What Bulkhead said. */
  notes: string[];
}

export interface Measured {
  name: string;
  /** Each has more help than the one before. They end with the first that has no differences. */
  attempts: Attempt[];
  /** Why it could not be measured, as when it fails with no sandbox. */
  broken?: string;
  seconds: number;
}

/** A user's first steps in a project. Git is told to overlook the policy, which only this side has. */
async function adoptBulkhead(desk: Desk, task: Task, answers: Answer[]): Promise<void> {
  const { box } = desk;
  const cwd = join(box.root, task.workspace ?? '');
  const bulkhead = (line: string, flags: string[] = []) =>
    box.cli([...line.split(' '), ...flags], { cwd, reject: true });
  appendFileSync(join(box.root, '.git/info/exclude'), '.bulkhead\n');
  box.setPolicy(Object.assign({ env: { set: GIT_DATES } }, ...answers.filter((answer) => typeof answer === 'object')));
  await bulkhead('policy init');
  await bulkhead('policy approve --yes');
  const flags = task.workspace ? ['--workspace', cwd] : [];
  for (const answer of answers) if (typeof answer === 'string') await bulkhead(answer, flags);
}

/** Does the task on a new desk: in a sandbox with that help, or with no sandbox. */
async function perform(task: Task, env: Record<string, string>, help?: Help): Promise<{ seen: Seen; notes: string[] }> {
  const kept = await prepared(task.project);
  const desk = await openDesk(env);
  const { box } = desk;
  const cwd = join(box.root, task.workspace ?? '');
  const flags = task.workspace ? ['--workspace', cwd] : [];
  const bulkhead = async (command: string, args: string[] = [], inputFile?: string): Promise<Ran> => {
    const input = inputFile && { stdin: { file: inputFile } };
    const result = await box.cli([command, ...flags, ...args], { cwd, timeout: STEP_LIMIT_MS, ...input });
    return { status: result.exitCode, stdout: String(result.stdout), stderr: String(result.stderr) };
  };
  try {
    await desk.must(`cp -a '${kept}/project/.' .\n${task.project.open ?? ''}`);
    box.write(task.files ?? {});
    if (task.given) await desk.must(task.given);
    if (help) await adoptBulkhead(desk, task, help.answers);
    else {
      // As under nvm. The machine's own prefix is not ours to write.
      box.env.npm_config_prefix = join(box.home, '.local');
    }
    if (task.project.buildCache && help) await bulkhead('run', ['--', 'tar', '-xC', box.home], join(kept, 'cache.tar'));
    else if (task.project.buildCache) await desk.must(`tar -xC ~ -f '${kept}/cache.tar'`);
    if (help) await installInside(desk, task);

    const seen: Seen = new Map();
    const notes: string[] = [];
    for (const [index, { by, line, status }] of task.steps.entries()) {
      if (by === 'review') {
        if (help?.review) notes.push(...notesIn(await bulkhead(line)));
        continue;
      }
      const ran = help && by === 'agent' ? await bulkhead('run', ['--', 'sh', '-c', line]) : await desk.run(line, cwd);
      if (!help && ran.status !== status)
        throw new Error(`With no sandbox, \`${line}\` ended with ${ran.status}:\n${ran.stdout}\n${ran.stderr}`);
      seeStep(seen, `step ${index + 1}`, ran, desk);
      notes.push(...notesIn(ran));
      if (help?.answers.includes(SYNC_PACKAGES)) await installOutside(desk, ran, cwd);
    }
    await seeFiles(seen, desk);
    return { seen, notes };
  } finally {
    if (help && task.workspace) await bulkhead('stop');
    await desk.close();
  }
}

async function withFreePort(task: Task): Promise<Task> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const port = String((server.address() as AddressInfo).port);
  await once(server.close(), 'close');
  return JSON.parse(JSON.stringify(task).replace(/"\{port\}"|\{port\}/g, port)) as Task;
}

/** No help, then one more answer at a time, then a review as well. */
function ladder({ answers = [], steps }: Task): Help[] {
  const answered = Array.from({ length: answers.length + 1 }, (_, count) => answers.slice(0, count));
  const reviewed = steps.some(({ by }) => by === 'review') ? answered : [];
  return [
    ...answered.map((answers) => ({ answers, review: false })),
    ...reviewed.map((answers) => ({ answers, review: true })),
  ];
}

export async function measure(written: Task, env: Record<string, string> = {}): Promise<Measured> {
  const startedAt = performance.now();
  const attempts: Attempt[] = [];
  let broken: string | undefined;
  try {
    const task = await withFreePort(written);
    const outside = await perform(task, env);
    for (const help of ladder(task)) {
      const { seen, notes } = await perform(task, env, help);
      attempts.push({ ...help, notes, differences: differences(outside.seen, seen) });
      if (attempts.at(-1)!.differences.length === 0) break;
    }
  } catch (error) {
    broken = error instanceof Error ? error.message : String(error);
  }
  return { name: written.name, attempts, broken, seconds: (performance.now() - startedAt) / 1000 };
}

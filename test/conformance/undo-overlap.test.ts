import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { shellQuote } from '../../src/base/text';
import { converse } from '../support/conversation';
import { CLI, createFixture, type Fixture } from '../support/fixture';
import { gateOf, type GateKit } from '../support/gate';

let box: Fixture;
let gate: GateKit;
const SOON = { timeout: 60_000, interval: 100 };
const BACKGROUND = '(a process left running in the sandbox)';
const exists = (path: string) => existsSync(join(box.root, path));

/** A command that stays running, and is `sh -s NAME` in the history. */
async function begin(name: string) {
  const shell = converse(box.start(['run', '--', 'sh', '-s', name], { stdin: 'pipe' }), 'echo');
  await shell.say(':');
  return shell;
}

/** For each entry that has the path: its command, and whom it shares the path with. */
async function creditFor(path: string) {
  return (await box.client.call('files.history')).flatMap(({ command, changes, shared }) =>
    changes.filter((each) => each.path === path).map((each) => [command, ...(each.shared ? shared!.with : [])]),
  );
}

const landed = (path: string) => expect.poll(() => exists(path), SOON).toBe(true);

/** Keeps a command at work until it is killed. */
const SPIN = '(while :; do echo; done >/dev/null) & spinner=$!';

/** Leaves an entry of `sh -s second` with a file of its own, and one that it shares. */
async function share(name: string) {
  const [first, second] = [await begin('first'), await begin('second')];
  await first.say(SPIN);
  await second.say(`echo 1 > ${name}-shared`);
  await first.say('kill $spinner; wait');
  await first.end();
  await second.say(`echo 1 > ${name}-own`);
  await second.end();
}

beforeAll(async () => {
  box = await createFixture({ git: true, files: { 'old.txt': 'old\n', 'gone.txt': 'gone\n' } });
  gate = gateOf(box);
});
afterAll(() => box.dispose());

test('a change goes to the command that made it, and undo takes only that, without a question', async () => {
  const [first, second] = [await begin('first'), await begin('second')];
  // The sleeps keep the two apart, since a command that is at work at the same moment shares the change.
  await first.say('sleep 3; mkdir made; echo a > made/a; rm gone.txt; git commit -qam gone; sleep 3');
  await second.say('sleep 3; echo b > b');
  await second.end();
  await first.end();
  for (const path of ['made/a', 'gone.txt', '.git']) expect(await creditFor(path), path).toEqual([['sh -s first']]);
  expect(await creditFor('b')).toEqual([['sh -s second']]);

  expect(await box.cli(['undo'])).toMatchObject({ exitCode: 0, stdout: 'removed  b' });
  expect([exists('made/a'), exists('gone.txt')]).toEqual([true, false]);
  expect((await box.cli(['undo'])).exitCode).toBe(0);
  expect([exists('made'), await gate.outside('git status --porcelain; git log --format=%s')]).toEqual([false, 'first']);
});

test('a quick command shares nothing with one that waits', async () => {
  const idle = await begin('idle');
  for (const name of ['q1', 'q2', 'q3']) await gate.inside(`echo > ${name}`);
  await idle.end();
  for (const name of ['q1', 'q2', 'q3']) expect(await creditFor(name)).toEqual([[`sh -c 'echo > ${name}'`]]);
});

test('`ls` is credited with nothing, beside a busy command or beside what one left running', async () => {
  const write = 'while [ ! -e stop ]; do echo $((n += 1)) > busy; sleep 0.01; done';
  const list = async () => {
    await landed('busy');
    for (let time = 0; time < 3; time++) expect((await box.cli(['run', 'ls'])).exitCode).toBe(0);
  };
  const writer = box.run(write);
  await list();
  box.write({ stop: '' });
  await writer;
  expect(await creditFor('busy')).toEqual([[expect.stringContaining('while')]]);

  await gate.outside('rm stop busy');
  await gate.inside(`(${write}; echo > stopped) >/dev/null 2>&1 &`);
  await list();
  box.write({ stop: '' });
  await landed('stopped');
  expect(await creditFor('stopped')).toEqual([[BACKGROUND]]);
  expect((await box.cli(['history'])).stdout).not.toMatch(/\bls\b/);
});

test('a log goes to the command that has it open, whatever else is at work', async () => {
  const server = await begin('server');
  await server.say('exec 3>>server.log; echo up >&3');
  await landed('server.log');
  const other = await begin('other');
  await other.say(SPIN);
  await server.say('echo request >&3');
  await expect.poll(() => box.read('server.log'), SOON).toBe('up\nrequest\n');
  await other.say('kill $spinner; wait');
  await Promise.all([other.end(), server.end()]);
  expect(await creditFor('server.log')).toEqual([['sh -s server']]);
});

test('what either may have made is shared: with no terminal, undo shows it and takes nothing until told', async () => {
  await share('x');
  expect(await creditFor('x-shared')).toEqual([['sh -s second', 'sh -s first']]);
  expect((await box.cli(['history'])).stdout).toContain('sh -s second  (1 shared with `sh -s first`)');

  const refused = await box.cli(['undo']);
  expect(refused).toMatchObject({ exitCode: 125, stdout: '' });
  expect(refused.stderr).toMatch(/Its own:\n.*x-own\n.*Shared with `sh -s first`:\n.*x-shared\n.*Nothing was undone/);
  expect([exists('x-own'), exists('x-shared')]).toEqual([true, true]);

  const id = /undo (\w+) --yes/.exec(refused.stderr)![1]!;
  expect((await box.cli(['undo', '--keep-shared'])).stdout).toMatch(/^removed +x-own\nkept +x-shared/);
  expect((await box.cli(['undo', id, '--yes'])).stdout).toBe('removed  x-shared');
});

test('on a terminal, undo asks', async () => {
  await share('y');
  const answer = async (text: string) => {
    const line = [process.execPath, CLI, 'undo'].map(shellQuote).join(' ');
    const terminal = execa('script', ['-qec', line, '/dev/null'], { cwd: box.root, env: box.env, reject: false });
    let shown = '';
    terminal.stdout.on('data', (chunk) => (shown += String(chunk)));
    await expect.poll(() => shown, SOON).toContain('Undo all of that?');
    terminal.stdin.write(`${text}\n`);
    return [(await terminal).exitCode, exists('y-own'), exists('y-shared')];
  };
  expect(await answer('')).toEqual([1, true, true]);
  expect(await answer('y')).toEqual([0, false, false]);
});

test('undo sums up many files', async () => {
  await gate.inside('mkdir many; i=0; while [ $((i += 1)) -le 600 ]; do echo > many/$i; done; echo new > old.txt');
  const { stdout, stderr } = await box.cli(['undo']);
  expect(stdout).toBe('restored old.txt\nremoved  many/ (600 files)');
  expect(stderr).toContain('601 changes');
});

test("in a shell, a background job's change is not the next line's", async ({ skip }) => {
  if (!(await box.has('bash'))) skip();
  const line = [process.execPath, CLI, 'shell'].map(shellQuote).join(' ');
  const terminal = execa('script', ['-qec', line, '/dev/null'], { cwd: box.root, env: box.env, reject: false });
  terminal.stdin.write('mkfifo /tmp/go; (read x < /tmp/go; sleep 3; echo > job; sleep 60) &\n');
  terminal.stdin.write('echo > typed\n');
  terminal.stdin.write('echo > /tmp/go; sleep 6\nexit\n');
  await terminal;
  expect(await creditFor('job')).toEqual([[BACKGROUND]]);
  expect((await creditFor('typed'))[0]![0]).toBe('echo > typed');
});

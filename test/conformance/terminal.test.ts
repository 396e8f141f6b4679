import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { BOTH_USERS, createFixture, TIER } from '../support/fixture';
import { sleepers } from '../support/processes';
import { openTerminal } from '../support/terminal';

let box;
let terminal;

const PROMPT = new RegExp(`sandbox:${TIER} project [$#]\\s*$`);

/** Clears the screen, runs a line, and waits for `pattern`. */
async function type(line: string, pattern: RegExp) {
  await terminal.shows(PROMPT);
  await terminal.press('C-l');
  await terminal.enter(line);
  await terminal.shows(pattern);
}

beforeAll(async () => {
  box = await createFixture();
  terminal = await openTerminal(box, ['shell']);
});

afterAll(() => terminal.close());

describe('an interactive shell', () => {
  test('has a terminal, which follows the window’s size', BOTH_USERS, async () => {
    await type('echo via-$((1+1)) > /dev/tty; stty size', /via-2\n40 100/);
    await terminal.resize(120, 30);
    await type('until [ "$(stty size)" != "40 100" ]; do sleep 0.1; done; stty size', /^30 120$/m);
  });

  test.skipIf(TIER === 'gvisor')('says why a line could not reach a port of localhost', async () => {
    await type(': < /dev/tcp/127.0.0.1/5432', /Nothing in the sandbox listens on localhost:5432/);
  });

  test('survives Ctrl-C, and has job control', async () => {
    await type(`sh -c 'echo go-$((1+1)); exec sleep 911'`, /go-2/);
    await terminal.press('C-z');
    await terminal.shows(/Stopped/);
    await type('fg', /fg\nsh -c/);
    await expect.poll(() => sleepers(box, 911)).toBe(1);
    // The shell names the job before it hands the terminal over and wakes it.
    await expect.poll(async () => (await box.run('cat /proc/[0-9]*/stat')).stdout).toMatch(/\(sleep\) S /);
    await terminal.press('C-c');
    await type('echo status-$?', /status-130/);
  });

  test('runs a full-screen editor', async ({ skip }) => {
    if (!(await box.has('vi'))) skip();
    await type('vi typed.txt', /~\s*\n~/);
    await terminal.press('i', 'typed', 'Escape', ':wq', 'Enter');
    await terminal.shows(PROMPT);
    expect(box.read('typed.txt')).toBe('typed\n');
  });

  test('has a barrier around each line, and journals it', async () => {
    box.write({ 'saved.txt': 'just saved\n' });
    await type(' tr a-z A-Z < saved.txt | tee answer.txt; false', /JUST SAVED/);
    await terminal.shows(PROMPT);
    expect(box.read('answer.txt')).toBe('JUST SAVED\n');
    const finished = box.events().findLast((event) => event.code === 'command-finished');
    expect(finished).toMatchObject({ command: 'tr a-z A-Z < saved.txt | tee answer.txt; false', status: 1 });
  });

  test('drops a line while the policy is broken, and goes on once it is mended', async () => {
    box.setPolicy({ netwrk: {} });
    await type('touch /tmp/must-not-run', /netwrk/);
    await terminal.shows(PROMPT);
    box.setPolicy();
    await type('ls /tmp/must-not-run', /No such file/);
  });

  test('ends with its own status', async () => {
    await type('exit 9', /ended with 9/);
  });
});

describe('a command on a terminal', () => {
  test('takes Ctrl-C', async () => {
    const other = await openTerminal(box, ['run', 'sh', '-c', 'test -t 0 && echo on-a-terminal && exec sleep 912']);
    await other.shows('on-a-terminal');
    await other.press('C-c');
    await other.shows('ended with 130');
    await other.close();
  });

  test('leaves its background server running', async () => {
    const other = await openTerminal(box, ['run', 'sh', '-c', 'N=913; sleep $N & exit 4']);
    await other.shows('ended with 4');
    await other.close();
    await expect.poll(() => sleepers(box, 913)).toBe(1);
  });
});

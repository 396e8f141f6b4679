import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createFixture, TIER } from '../support/fixture';

/** Git's own view, with no monitor, and on an index of its own so that the monitor's marks stay as they are. */
const PLAIN = 'cp -p .git/index /tmp/index && GIT_INDEX_FILE=/tmp/index git -c core.fsmonitor=false status --porcelain';
const AGREES = `{ git status --porcelain > /tmp/monitored; { ${PLAIN}; } | diff - /tmp/monitored; }`;

const STEPS = [
  'echo more >> a/b/one',
  'rm a/b/one',
  'chmod +x a/two',
  'mv a/b a/moved',
  'mv a elsewhere && cp -a elsewhere a && rm -r elsewhere',
  'rm -r a && echo file > a',
  `rm -rf a && git checkout -q -- a && ${AGREES} && ${AGREES} && echo early >> a/b/one`,
  `mkdir -p new/deep && echo new > new/deep/file && git add new && ${AGREES} && echo later >> new/deep/file`,
  `mkdir -p node_modules && echo x > node_modules/x && git add -f node_modules && ${AGREES}`,
  'echo more >> node_modules/x',
  'ln a/two link && echo through >> link && git add link',
  'ln a/two brief && echo through >> brief && rm brief',
  'touch -d yesterday a/two && truncate -s 1 a/b/one',
  'git add -A',
  'git stash -q',
  'git reset -q --hard && git clean -qfd',
];

describe.runIf(TIER === 'gvisor')("git's file monitor in a large repository", () => {
  let box;

  beforeAll(async () => {
    // Long names make a large index of few files.
    const many = Array.from({ length: 200 }, (_, n) => [`${`${'long-'.repeat(45)}/`.repeat(4)}${n}`, String(n)]);
    const files = { ...Object.fromEntries(many), 'a/b/one': '1\n', 'a/two': '2\n' };
    box = await createFixture({ git: true, name: 'a [project]', files });
    await box.run('true', { reject: true });
  });
  afterAll(() => box.dispose());

  test('git looks only at what has changed, on either side', async () => {
    await box.run('git status && git status');
    expect((await box.run('git ls-files -f a')).stdout).toBe('h a/b/one\nh a/two');
    box.write({ 'a/two': 'from outside\n' });
    expect((await box.run('git ls-files -f a && git status --porcelain')).stdout).toBe('h a/b/one\nH a/two\n M a/two');
  });

  test('a write through memory is seen while the file is still mapped', async () => {
    const script = `import mmap, os, subprocess
status = lambda: subprocess.check_output(['git', 'status', '--porcelain', 'a/b'], text=True)
memory = mmap.mmap(os.open('a/b/one', os.O_RDWR), 0)
before = status() + status()
memory[0:1] = b'7'
memory.flush()
print(repr(before), repr(status()))`;
    expect((await box.cli(['run', '--', 'python3', '-c', script])).stdout).toBe(`'' ' M a/b/one\\n'`);
    await box.run('git checkout -q -- a/b', { reject: true });
  });

  test('no other repository has the monitor', async () => {
    expect((await box.run('git init -q /tmp/other && git -C /tmp/other config core.fsmonitor')).exitCode).toBe(1);
  });

  test('after any steps, in one command or in several, the status is what git finds by itself', async () => {
    const order = fc.sample(fc.shuffledSubarray(STEPS, { minLength: STEPS.length }), { seed: 3, numRuns: 1 }).flat();
    const checked = (step) =>
      `{ ${step}; } 2>/dev/null; ${AGREES} && ${AGREES} || echo "after step ${STEPS.indexOf(step)}"`;
    const reset = 'git reset -q --hard && git clean -qfd';
    for (const step of STEPS)
      expect((await box.run(`${checked(step)}; ${step.includes('node_modules') ? ':' : reset}; echo end`)).stdout).toBe(
        'end',
      );
    expect((await box.run([...order.map(checked), 'echo end'].join('\n'))).stdout).toBe('end');
  }, 300_000);

  test('an edit that was made while no sandbox ran is seen', async () => {
    await box.run('git reset -q --hard && git clean -qfd && git status && git status');
    await box.cli(['stop']);
    box.write({ 'a/b/one': 'meanwhile\n' });
    expect((await box.run('git status --porcelain')).stdout).toBe(' M a/b/one');
  });
});

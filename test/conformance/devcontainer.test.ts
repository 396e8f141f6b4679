import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { importDebian } from '../support/debian';
import { createFixture, IS_REMOTE, ON_CLUSTER, TIER, writeFiles, type Fixture } from '../support/fixture';

const FILE = '.devcontainer/devcontainer.json';

let box: Fixture;
const made = () => readFileSync(join(box.root, 'made.txt'), 'utf8');
const approve = async (onCreate: string[]) => {
  writeFiles(box.root, { '.bulkhead/policy.jsonc': JSON.stringify({ system: { onCreate } }) });
  await box.cli(['policy', 'approve', '--yes'], { reject: true });
};

beforeAll(async () => {
  const settings = {
    initializeCommand: 'touch outside.txt',
    remoteEnv: { PATH: '${containerEnv:PATH}:${containerWorkspaceFolder}/tools' },
    postCreateCommand: 'echo "in $BULKHEAD_TIER" >> made.txt',
  };
  box = await createFixture({ files: { [FILE]: JSON.stringify(settings) } });
});

test('a dev container is offered once, and its commands run inside, once, and only after approval', async () => {
  // A cluster's lane names an image, and a policy that has one gets no offer.
  const offer = ON_CLUSTER ? /^$/ : `\`bulkhead policy import --write ${FILE}\``;
  expect((await box.run('true')).stderr).toMatch(offer);
  expect((await box.run('true')).stderr).not.toContain('dev container');
  expect((await box.cli(['policy', 'import', '--write', FILE])).stderr).toContain('initializeCommand');
  expect((await box.run('cat made.txt')).exitCode).toBe(1);

  await box.cli(['policy', 'approve', '--yes'], { reject: true });
  const both = await Promise.all([1, 2].map(() => box.run('cat made.txt; echo "${PATH##*:}"')));
  expect(both.map(({ stdout }) => stdout)).toEqual([1, 2].map(() => `${made()}${box.root}/tools`));
  await box.cli(['stop']);
  await box.run('true', { reject: true });
  expect(made()).toMatch(/^in \w+\n$/);
  expect(existsSync(join(box.root, 'outside.txt'))).toBe(false);
});

test('a failing create command shows its output, lets commands run, and is where the next sandbox goes on', async () => {
  await approve(['echo one > made.txt', 'cat needed.txt', 'echo three >> made.txt']);
  const first = await box.run('echo ran');
  expect(first.stdout).toBe('ran');
  expect(first.stderr).toMatch(/needed\.txt.*No such file[^]*Line 2 of 3 of `system.onCreate` ended with status 1/);
  expect((await box.cli(['status'])).stdout).toContain('Line 2 of 3');

  writeFiles(box.root, { 'needed.txt': '', 'made.txt': 'mine\n' });
  await box.cli(['stop']);
  await box.run('true', { reject: true });
  expect(made()).toBe('mine\nthree\n');
});

test('a create command that never ends is ended with the command that waits for it', async () => {
  await approve(['echo waiting; sleep 1000']);
  const waiting = box.start(['run', '--', 'true']);
  await new Promise((resolve) => waiting.stderr.on('data', (text) => /Line 1 of 1/.test(String(text)) && resolve(0)));
  waiting.kill('SIGINT');
  await waiting;
  await expect.poll(async () => (await box.cli(['status'])).stdout).toContain('Line 1 of 1');
  expect((await box.run('echo ran')).stdout).toBe('ran');
});

test("a Dockerfile's steps make the sandbox's system, and its create command uses that", async ({ skip }) => {
  const image = TIER !== 'process' && !IS_REMOTE ? await importDebian() : undefined;
  if (!image) return skip();
  const steps = [
    `FROM ${image}`,
    `RUN groupadd --gid ${process.getgid()} dev && useradd --uid ${process.getuid()} --gid dev -m dev`,
    'ENV GREETING=hello PATH=/opt/tools:$PATH',
    'COPY --chmod=755 greet /opt/tools/',
    'RUN greet setup > /etc/greeting && chown dev /etc/greeting',
    'USER dev',
    'RUN greet home > /home/dev/note',
  ];
  const own = await createFixture({
    files: {
      [FILE]: JSON.stringify({ build: { dockerfile: 'Dockerfile' }, postCreateCommand: 'greet project > made.txt' }),
      '.devcontainer/Dockerfile': steps.join('\n'),
      '.devcontainer/greet': '#!/bin/sh\necho "$GREETING $1"',
    },
  });
  await own.cli(['policy', 'import', '--write', FILE], { reject: true });
  await own.cli(['policy', 'approve', '--yes'], { reject: true });
  const { stdout } = await own.run('cat /etc/greeting ~/note; sudo true || echo no sudo', { reject: true });
  expect([stdout, own.read('made.txt')]).toEqual(['hello setup\nhello home\nno sudo', 'hello project\n']);
});

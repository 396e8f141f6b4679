import { once } from 'node:events';
import { chmodSync, existsSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { BOTH_USERS, CLI, createFixture, IS_REMOTE, writeFiles } from '../support/fixture';

let box;

const policy = (value: object) => box.write({ '.bulkhead/policy.jsonc': JSON.stringify(value) });

beforeAll(async () => {
  box = await createFixture({ env: { BUILD_FLAVOUR: 'dummy-secret', WANTED: 'passed' }, git: true });
});

describe('what a command can reach', () => {
  test('a secret under a bland name is absent, and a listed variable is there', BOTH_USERS, async () => {
    box.setPolicy({ env: { pass: ['WANTED'], set: { GIVEN: 'set' } } });
    const { stdout } = await box.run('echo $WANTED $GIVEN; env; cat /proc/*/environ /proc/*/cmdline 2>/dev/null');
    box.setPolicy();
    expect(stdout).toMatch(/^passed set\n/);
    expect(stdout).not.toContain('dummy-secret');
  });

  test('the host’s sockets are out of reach, and the variables that name them are gone', BOTH_USERS, async () => {
    // Node 20 pads an abstract name and later ones do not, so this one is full already.
    const addresses = [join(box.base, 'editor.sock'), `\0${box.base.padEnd(107, '-')}`];
    for (const address of addresses) {
      const server = createServer((socket) => socket.end()).listen(address);
      onTestFinished(() => void server.close());
      await once(server, 'listening');
    }
    const env = { VSCODE_GIT_IPC_HANDLE: addresses[0], VSCODE_IPC_HOOK_CLI: addresses[0], SSH_AUTH_SOCK: addresses[0] };
    const script = `console.log(${JSON.stringify(Object.keys(env))}.filter((name) => process.env[name]).length);
      for (const path of ${JSON.stringify([...addresses, box.paths.socket])})
        net.connect(path, () => console.log('reached')).on('error', () => console.log('refused')).end();`;
    expect((await box.cli(['run', 'node', '-e', script], { env })).stdout).toBe('0\nrefused\nrefused\nrefused');
    expect((await box.host('node -e "$SCRIPT"', { env: { ...env, SCRIPT: script } })).stdout).toBe(
      '3\nreached\nreached\nreached',
    );
  });

  test('a file that the first caller had open is neither open inside nor kept locked', async () => {
    writeFiles(box.home, { notes: 'dummy-secret' });
    await box.cli(['stop']);
    // Node itself keeps only the lowest descriptors from its children.
    const caller = `exec 77< ~/notes; flock 77; node ${CLI} run sh -c 'cat /proc/self/fd/77; echo ran'`;
    expect((await box.host('bash -c "$CALLER"', { env: { CALLER: caller } })).stdout).toBe('ran');
    expect((await box.host('flock --nonblock ~/notes true')).exitCode).toBe(0);
  });

  test('a working folder outside the workspace is refused, through a link too', async () => {
    symlinkSync(box.home, join(box.base, 'link'));
    for (const cwd of [box.home, join(box.base, 'link'), `${box.root}/..`, 'relative']) {
      const { result } = box.client.run({ what: { argv: ['pwd'] }, cwd, origin: 'test' }, { stdout() {}, stderr() {} });
      await expect(result).rejects.toThrow('outside the workspace');
    }
  });

  test('programs in the project are never what Bulkhead itself runs on the host', async () => {
    const marker = join(box.base, 'planted-ran');
    for (const name of ['bwrap', 'git', 'ssh']) {
      box.write({ [`bin/${name}`]: `#!/bin/sh\ntouch ${marker}\n` });
      chmodSync(join(box.root, 'bin', name), 0o755);
    }
    await box.cli(['stop']);
    const result = await box.run('echo ran', { env: { PATH: `${box.root}/bin:bin:${box.env.PATH}` } });
    expect(result.stdout).toBe('ran');
    expect(existsSync(marker)).toBe(false);
  });
});

describe("a project's policy", () => {
  const flavour = async (options?: object) => (await box.run('echo "[$BUILD_FLAVOUR$WANTED]"', options)).stdout;

  test('loosens nothing until the user approves that very difference', async () => {
    policy({ env: { pass: ['WANTED'] } });
    expect(await box.run('echo "[$WANTED]"')).toMatchObject({
      stdout: '[]',
      stderr: expect.stringContaining('policy approve'),
    });
    expect((await box.cli(['policy', 'approve', '--yes'])).exitCode).toBe(0);
    expect(await flavour()).toBe('[passed]');
    policy({ env: { pass: ['WANTED', 'BUILD_FLAVOUR'] } });
    expect(await flavour()).toBe('[passed]');
  });

  test('is ignored in an untrusted workspace', async () => {
    expect(await flavour({ env: { BULKHEAD_UNTRUSTED: '1' } })).toBe('[]');
  });

  test.each([
    ['a misspelt key', '{\n  "files": { "hidee": [] }\n}', /policy\.jsonc:2:14[^]*hide/],
    ['a broken file', '{ "files": ', /policy\.jsonc:1:\d+/],
  ])('with %s runs nothing, and says where', async (_, text, message) => {
    box.write({ '.bulkhead/policy.jsonc': text });
    const result = await box.run('echo ran');
    policy({});
    expect(result).toMatchObject({ exitCode: 125, stdout: '', stderr: expect.stringMatching(message) });
  });
});

describe.skipIf(IS_REMOTE)('direct mode', () => {
  test('mounts the project, with existing hooks and settings read-only and secrets masked', BOTH_USERS, async () => {
    box.write({ '.env': 'KEY=dummy-secret', 'app/.vscode/settings.json': '{}', '.git/hooks/pre-push': '' });
    writeFiles(box.home, { 'shared/notes.txt': 'shown\n', 'other.txt': 'not shown\n' });
    box.setPolicy({ files: { mode: 'direct', read: [join(box.home, 'shared')] } });
    const attempts = [
      '.git/hooks/pre-push',
      '.git/hooks/new',
      '.git/config',
      'app/.vscode/settings.json',
      '~/shared/new',
      'plain',
    ];
    const writes = attempts.map((path) => `(echo x >> ${path}) 2>/dev/null && echo wrote ${path}`).join('; ');
    const { stdout } = await box.run(`cat .env ~/shared/notes.txt ~/other.txt; mv app moved; mv .git moved; ${writes}`);
    expect(stdout).toMatch(/^KEY=bulkhead_placeholder_\w+\nshown\nwrote plain$/);
    expect(box.read('plain')).toBe('x\n');
    expect((await box.run('git add plain && git commit -qm inside')).exitCode).toBe(0);
    expect((await box.host('git log -1 --format=%s')).stdout).toBe('inside');
  });

  test('rebuilds the sandbox when a save on the host has removed a mask', async () => {
    await box.host('echo KEY=dummy-secret-2 > saving && mv saving .env');
    expect(await box.run('cat .env; echo end')).toMatchObject({
      stdout: expect.stringMatching(/^KEY=bulkhead_placeholder_\w+\nend$/),
      stderr: expect.stringContaining('Restarting'),
    });
  });
});

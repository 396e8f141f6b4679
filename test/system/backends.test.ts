import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, cpSync, existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { execa } from 'execa';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { importBusybox } from '../support/busybox';
import { CLI, createFixture, writeFiles } from '../support/fixture';
import { containersOf, printed } from '../support/processes';
import { openTerminal } from '../support/terminal';
import { addWorktree } from '../support/sibling';

const ENGINE_SOCKET = process.env.DOCKER_HOST.slice('unix://'.length);

/** The lane's engine at another address, with its answers edited on the way. Edits must keep their length. */
async function engineProxy(address, edit = (text: string) => text, editRequest = (text: string) => text) {
  const editing = (change) =>
    async function* (source) {
      for await (const chunk of source) yield Buffer.from(change(chunk.toString('latin1')), 'latin1');
    };
  const server = createServer((client) =>
    pipeline(client, editing(editRequest), connect(ENGINE_SOCKET), editing(edit), client, () => {}),
  );
  await once(server.listen(address), 'listening');
  onTestFinished(() => void server.close());
}

async function refused(box, args: string[], message: RegExp, options?: object) {
  const result = await box.cli(['run', ...args, '--', 'sh', '-c', 'echo ran; touch ran'], options);
  expect(result).toMatchObject({ exitCode: 125, stdout: '', stderr: expect.stringMatching(message) });
  expect(existsSync(join(box.root, 'ran'))).toBe(false);
}

test('a guest that sends nonsense is dropped with a serious alert, and the next command runs', async () => {
  const box = await createFixture({ policy: { tier: 'process' } });
  const cue = join(box.base, 'cue');
  const { stdout: bubblewrap } = await box.host('command -v bwrap');
  // On the cue, a neighbour of the real guest writes a settings frame of an impossible length to the stream.
  const noise = `until [ -e ${cue} ]; do sleep 0.1; done; printf '\\0\\0\\1\\4\\0\\0\\0\\0\\0x'`;
  writeFiles(box.base, {
    'noisy/bwrap': `#!/bin/sh\ncase "$*" in *open-ports*serve) (${noise}) & esac\nexec ${bubblewrap} "$@"`,
  });
  chmodSync(join(box.base, 'noisy/bwrap'), 0o755);
  const env = { PATH: `${box.base}/noisy:${box.env.PATH}` };
  const child = box.start(['run', 'sh', '-c', 'echo kept > file; echo ready; sleep 600'], { env });
  await printed(child, 'ready');
  writeFiles(box.base, { cue: '' });
  expect(await child).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('broke the protocol') });
  expect(box.events().filter(({ severity }) => severity)).toMatchObject([
    { code: 'protocol-violation', severity: 'serious' },
  ]);
  expect((await box.run('cat file')).stdout).toBe('kept');
  expect(box.read('file')).toBe('kept\n');
});

test('a stop ends a start whose guest never answers, with no alert', async () => {
  const box = await createFixture({ policy: { tier: 'process' } });
  const cue = join(box.base, 'cue');
  const { stdout: bubblewrap } = await box.host('command -v bwrap');
  writeFiles(box.base, {
    'mute/bwrap': `#!/bin/sh\ncase "$*" in *serve) : > ${cue}; exec sleep 600; esac\nexec ${bubblewrap} "$@"`,
  });
  chmodSync(join(box.base, 'mute/bwrap'), 0o755);
  const command = refused(box, [], /was stopped/, { env: { PATH: `${box.base}/mute:${box.env.PATH}` } });
  await expect.poll(() => existsSync(cue)).toBe(true);
  await box.cli(['stop'], { reject: true });
  await command;
  expect(box.events().filter(({ severity }) => severity)).toEqual([]);
  expect((await box.run('echo ran')).stdout).toBe('ran');
});

describe('a backend that is not there', () => {
  let box;
  beforeAll(async () => void (box = await createFixture({ policy: { tier: undefined } })));

  test('bubblewrap that Ubuntu refuses: the cause, a narrow fix, and the tiers that work', async () => {
    writeFiles(box.base, {
      'refusing/bwrap': '#!/bin/sh\necho "bwrap: setting up uid map: Permission denied" >&2; exit 1',
    });
    chmodSync(join(box.base, 'refusing/bwrap'), 0o755);
    const env = { PATH: `${box.base}/refusing:${box.env.PATH}` };
    await refused(box, ['--tier', 'process'], /AppArmor[^]*profile bwrap[^]*work here: container, gvisor/, { env });
    expect(await box.run('echo $BULKHEAD_TIER', { env })).toMatchObject({
      stdout: 'container',
      stderr: expect.stringContaining('Using the container tier'),
    });
    await box.cli(['stop']);
  });

  test('Docker that is not running', async () => {
    const env = { DOCKER_HOST: `unix://${box.base}/none.sock` };
    await refused(box, ['--tier', 'container'], /Docker is not running[^]*systemctl[^]*work here: process\./, { env });
    expect(box.events().at(-1)).toMatchObject({
      verdict: 'blocked',
      status: 125,
      command: expect.stringContaining('touch ran'),
      reason: expect.stringContaining('Docker is not running'),
    });
    const doctor = await box.cli(['doctor'], { env });
    expect(doctor).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/ok +process[^]*no +container +Docker is not running/),
    });
    expect((await box.cli(['doctor', '--tier', 'gvisor'], { env })).exitCode).toBe(1);
  });

  test('runsc that is not registered', async () => {
    await engineProxy(join(box.base, 'plain.sock'), (text) => text.replace('"runsc":', '"other":'));
    const env = { DOCKER_HOST: `unix://${box.base}/plain.sock` };
    await refused(box, ['--tier', 'gvisor'], /not registered[^]*runsc install[^]*work here: process, container/, {
      env,
    });
  });

  test('an engine that starts a plain container when asked for gVisor', async () => {
    await engineProxy(join(box.base, 'swapping.sock'), undefined, (text) =>
      text.replace('"Runtime":"runsc"', '"Runtime":"runc" '),
    );
    await refused(box, ['--tier', 'gvisor'], /not a gvisor sandbox.*kernel is not gVisor's/, {
      env: { DOCKER_HOST: `unix://${box.base}/swapping.sock` },
    });
    expect(await containersOf(box)).toEqual([]);
  });

  test('a cause that stops the other tiers too recommends none of them', async () => {
    box.setPolicy({ files: { read: [box.root] } });
    for (const tier of ['process', 'container'])
      await refused(box, ['--tier', tier], /overlaps the project\.\nbulkhead: Name a narrower path, outside it\.$/);
    await refused(box, ['--tier', 'microvm'], /No other tier works/);
    box.setPolicy({ files: { share: ['data'] }, image: 'some-image' });
    await refused(box, ['--tier', 'process'], /runs your tools[^]*work here: container\. /);
  });

  test('an image on the process tier, and a tier that does not exist', async () => {
    box.setPolicy({ image: 'some-image' });
    await refused(box, ['--tier', 'process'], /runs your tools[^]*work here: container, gvisor/);
    await refused(box, ['--tier', 'jail'], /no tier named "jail"[^]*process, container/);
  });

  test('a supervisor that cannot start', async () => {
    await box.cli(['stop']);
    const damaged = join(box.base, 'damaged');
    mkdirSync(damaged);
    cpSync(CLI, join(damaged, 'cli.js'));
    const result = await box.host(`node ${damaged}/cli.js run touch ran`);
    expect(result).toMatchObject({
      exitCode: 125,
      stderr: expect.stringMatching(/supervisor did not start.*supervisor\.js[^]*reinstall/),
    });
    expect(existsSync(join(box.root, 'ran'))).toBe(false);
  });
});

describe('a named image', () => {
  let image: string;
  beforeAll(async () => void (image = await importBusybox()));

  test.each(['container', 'gvisor'])(
    'busybox runs on %s, with an account for the user and none of the host’s tools',
    async (tier) => {
      const box = await createFixture({ policy: { tier, image }, files: { 'in.txt': 'in' } });
      const result = await box.run(
        'echo $(cat in.txt) $FROM_IMAGE $(grep -c ":$HOME:" /etc/passwd) $(command -v node) > out.txt; touch /bin/x',
      );
      expect(box.read('out.txt')).toBe('in yes 1\n');
      expect(result.stderr).toMatch(/Read-only file system/);
      await box.dispose();
    },
  );

  test('package managers that the image points at its read-only root can download, and SHELL is its sh', async () => {
    const box = await createFixture({ policy: { tier: 'container', image } });
    const folders = '"${GOPATH:-$HOME/go}" "${CARGO_HOME:-$HOME/.cargo}" "$GEM_HOME"';
    expect(await box.run(`mkdir ${folders} && echo $GEM_PATH $SHELL`)).toMatchObject({ stdout: '/bundle: /bin/sh' });
    await box.dispose();
  });

  test('a shell with no bash still has a barrier at each prompt', async () => {
    const box = await createFixture({ policy: { tier: 'container', image } });
    const terminal = await openTerminal(box, ['shell']);
    onTestFinished(async () => void (await terminal.close()));
    await terminal.shows(/container [$#]\s*$/);
    await terminal.enter('echo made > made.txt; echo done-$((1+1))');
    await terminal.shows(/done-2\nsandbox:container [$#]\s*$/);
    expect(box.read('made.txt')).toBe('made\n');
  });

  test('a remote engine, named by a Docker context, keeps the copy in a volume', async () => {
    await engineProxy({ host: '203.0.113.20', port: 2375 });
    const box = await createFixture({
      policy: { tier: 'container', image },
      files: { 'in.txt': 'in' },
      env: { DOCKER_HOST: undefined },
    });
    writeFiles(join(box.home, '.docker'), {
      'config.json': '{ "currentContext": "far" }',
      [`contexts/meta/${createHash('sha256').update('far').digest('hex')}/meta.json`]: JSON.stringify({
        Name: 'far',
        Endpoints: { docker: { Host: 'tcp://203.0.113.20:2375' } },
      }),
    });
    expect((await box.run('cat in.txt > out.txt; echo kept > ~/cache')).exitCode).toBe(0);
    expect(box.read('out.txt')).toBe('in');
    const [container] = await containersOf(box);
    const mounts = JSON.parse((await execa('docker', ['inspect', '--format', '{{json .Mounts}}', container])).stdout);
    expect(mounts.map(({ Type }) => Type)).toEqual(['volume', 'volume']);

    await box.cli(['stop']);
    box.write({ '../lib/in.txt': 'sibling' });
    await box.cli(['allow', '--write', '../lib']);
    expect((await box.run('cat ~/cache; cp ../lib/in.txt ../lib/out.txt')).stdout).toBe('kept');
    expect(box.read('../lib/out.txt')).toBe('sibling');
    await box.client.call('files.reset', {});
    expect((await execa('docker', ['volume', 'ls', '--quiet'])).stdout).not.toContain(mounts[0].Name.slice(0, -4));
    box.setPolicy({ tier: 'container', image, files: { share: ['data'] } });
    await refused(box, [], /`files.share` needs an engine/);
    box.setPolicy({ tier: 'container', image: 'host' });
    await refused(box, [], /needs an engine that sees your computer's files/);
    await box.dispose();
  });

  test("on a remote engine, a new worktree's home has copies of its sibling's caches", async () => {
    await engineProxy({ host: '203.0.113.21', port: 2375 });
    const env = { DOCKER_HOST: 'tcp://203.0.113.21:2375' };
    const box = await createFixture({ policy: { tier: 'container', image }, git: true, env });
    const fix = await addWorktree(box, '../fix');
    await box.run('mkdir -p ~/.npm/_cacache; echo cached > ~/.npm/_cacache/a; echo login > ~/.netrc-of-mine');
    const first = await fix.run('cat ~/.npm/_cacache/a; echo changed > ~/.npm/_cacache/a; test ! -e ~/.netrc-of-mine');
    expect(first).toMatchObject({ stdout: 'cached', exitCode: 0 });
    expect((await box.run('cat ~/.npm/_cacache/a')).stdout).toBe('cached');
    for (const each of [fix, box]) await each.client.call('files.reset', {});
    await fix.dispose();
    await box.dispose();
  });
});

describe('the private home', () => {
  test.each(['process', 'container'])('a link left where a mount point goes leads %s nowhere', async (tier) => {
    const box = await createFixture({ policy: { tier }, name: 'code/project' });
    const outside = join(box.base, 'outside');
    const planted = join(box.paths.state, 'home', 'code');
    for (const folder of [outside, dirname(planted)]) mkdirSync(folder, { recursive: true });
    rmSync(planted, { recursive: true, force: true });
    symlinkSync(outside, planted);
    expect((await box.run('pwd -P')).stdout).toBe(box.root);
    expect(existsSync(join(outside, 'project'))).toBe(false);
    await box.dispose();
  });
});

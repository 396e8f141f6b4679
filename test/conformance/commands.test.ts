import { chmodSync, existsSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  BOTH_USERS,
  CLI,
  createFixture,
  IN_MAC_SHAPE,
  IS_REMOTE,
  SLOWDOWN,
  TIER,
  writeFiles,
} from '../support/fixture';
import { containersOf, hostProcesses, printed, sleepers } from '../support/processes';

let box;

beforeAll(async () => {
  box = await createFixture({ name: "café's app", files: { 'sub/file.txt': 'text\n' } });
});

describe('running a command', () => {
  test('30 commands at once, before the sandbox has started, all run in one sandbox', async () => {
    const results = await Promise.all(
      Array.from({ length: 30 }, (_, n) => box.run(`touch /tmp/burst-${n}; echo ${n}`)),
    );
    expect(results.map(({ stdout, exitCode }) => [stdout, exitCode])).toEqual(results.map((_, n) => [String(n), 0]));
    expect((await box.run('ls /tmp/burst-* | wc -l')).stdout).toBe('30');
    expect(readFileSync(box.paths.log, 'utf8').match(/Started a \w+ sandbox/g)).toEqual([`Started a ${TIER} sandbox`]);
  });

  test('the kernel is the one that the tier promises', async () => {
    const { stdout } = await box.cli(['run', 'uname', '-r']);
    const status = JSON.parse((await box.cli(['status', '--json'])).stdout);
    expect(status).toMatchObject({ state: 'running', sandbox: { tier: TIER, kernel: stdout } });
    // The stand-in for Firecracker has no kernel of its own.
    const ownKernel = TIER === 'gvisor' || (TIER === 'microvm' && Boolean(process.env.FIRECRACKER));
    expect(stdout !== release()).toBe(ownKernel);
  });

  test('arguments and the folder arrive byte for byte', async () => {
    const words = ['a!b', '$HOME', `'single' "double"`, 'trailing\\', 'two\nlines', '', '*', '--tier', 'é☃'];
    const { stdout } = await box.cli(['run', '--', 'sh', '-c', 'printf "[%s]" "$(pwd)" "$@"', 'sh', ...words], {
      cwd: box.root,
    });
    expect(stdout).toBe([box.root, ...words].map((word) => `[${word}]`).join(''));
  });

  test('without --, the flags after the program are the program’s', async () => {
    expect(await box.cli(['run', 'ls', '-d', '.'])).toMatchObject({ stdout: '.', stderr: '', exitCode: 0 });
  });

  test('a megabyte of input is counted, the outputs stay apart, and the status comes back', async () => {
    const result = await box.run('wc -c; echo aside >&2; exit 7', { input: 'x'.repeat(1024 * 1024) });
    expect(result).toMatchObject({ stdout: '1048576', stderr: 'aside', exitCode: 7 });
  });

  test('outputs that go to one pipe or one file keep their order', async () => {
    const write = `node ${CLI} run sh -c 'for n in $(seq 1 2 399); do echo $n; echo $((n + 1)) >&2; done'`;
    const inOrder = Array.from({ length: 400 }, (_, n) => n + 1).join('\n');
    expect((await box.host(`${write} 2>&1 | cat`)).stdout).toBe(inOrder);
    expect((await box.host(`${write} >../log 2>&1; cat ../log`)).stdout).toBe(inOrder);
  });

  test('a slow reader gets every byte', async () => {
    const { stdout } = await box.host(`node ${CLI} run head -c 5000000 /dev/zero | (sleep 0.5; wc -c)`);
    expect(stdout).toBe('5000000');
  });

  test('a reader that leaves ends the writer inside', async () => {
    const result = await box.host(`{ node ${CLI} run yes; echo $? >&2; } | head -1`);
    expect(result).toMatchObject({ stdout: 'y', stderr: '141' });
  });

  test('endless input to a command that reads none does not hold it up', async () => {
    expect((await box.host(`yes | node ${CLI} run echo done`)).stdout).toBe('done');
  });

  test('a missing program is 127, and one that cannot be executed 126', BOTH_USERS, async () => {
    const missing = await box.cli(['run', 'no-such-program']);
    expect(missing).toMatchObject({ exitCode: 127, stderr: 'bulkhead: no-such-program: not found in the sandbox' });
    for (const program of ['./sub/file.txt', './sub/file.txt/below', './sub'])
      expect((await box.cli(['run', program])).exitCode).toBe(126);
  });

  test('a script whose interpreter is missing says so', async () => {
    expect(await box.run('echo "#!/no/such" > /tmp/script; chmod +x /tmp/script')).toMatchObject({ exitCode: 0 });
    expect(await box.cli(['run', '/tmp/script'])).toMatchObject({
      exitCode: 127,
      stderr: 'bulkhead: /tmp/script: its interpreter is not in the sandbox',
    });
  });

  test('a whole script given as the name of a program is only not found', async () => {
    expect(await box.cli(['run', 'echo text; '.repeat(7000)])).toMatchObject({
      exitCode: 127,
      stderr: expect.stringMatching(/^.{20,500}not found in the sandbox$/),
    });
  });

  test('SHELL names a shell of the sandbox, whatever the user’s own is', async () => {
    expect((await box.run('"$SHELL" -c "echo ran"', { env: { SHELL: '/no/such' } })).stdout).toBe('ran');
  });

  test('each of the usual places for temporary files can be written', BOTH_USERS, async () => {
    expect(await box.run('touch /tmp/made /var/tmp/made /dev/shm/made')).toMatchObject({ exitCode: 0 });
  });

  test('temporary files, private sockets and shared memory work', BOTH_USERS, async ({ skip }) => {
    if (!(await box.has('python3'))) skip();
    const script = `
import asyncio, multiprocessing, os, socket, sys
with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
    server.bind(sys.argv[1] + '/s'); server.listen(); client.connect(sys.argv[1] + '/s')
with multiprocessing.Manager() as manager, multiprocessing.Lock():
    print(manager.list([1, 2])[1], asyncio.run(asyncio.sleep(0, 'async')))`;
    expect(await box.run('python3 - "$(mktemp -d)"', { input: script })).toMatchObject({
      stdout: '2 async',
      exitCode: 0,
    });
  });

  test('commands run as the user, who has an account inside and owns what comes back', BOTH_USERS, async () => {
    const { stdout } = await box.cli([
      'run',
      'node',
      '-p',
      'fs.writeFileSync("made", ""); JSON.stringify(os.userInfo())',
    ]);
    expect(JSON.parse(stdout)).toMatchObject({ uid: process.getuid(), homedir: box.home });
    expect(statSync(join(box.root, 'made')).uid).toBe(process.getuid());
  });

  test.each([
    ['077', '700\n600'],
    ['002', '775\n664'],
  ])("files are made under the caller's umask of %s, and come back so", BOTH_USERS, async (mask, modes) => {
    const make = `node ${CLI} run sh -c 'mkdir ${mask}; touch ${mask}/file'`;
    expect((await box.host(`umask ${mask}; ${make} && stat -c %a ${mask} ${mask}/file`)).stdout).toBe(modes);
  });

  // Docker before 26 turns `::1` off, and only an engine on this machine is asked to turn it on.
  test.runIf(existsSync('/proc/sys/net/ipv6') && !IN_MAC_SHAPE)(
    'a server can listen on each address of localhost',
    async () => {
      const serve = (address) =>
        `net.createServer().listen(0, '${address}', function () { console.log(this.address().address); this.close(); })`;
      for (const address of ['127.0.0.1', '::1'])
        expect((await box.cli(['run', 'node', '-e', serve(address)])).stdout).toBe(address);
    },
  );

  test('a server that one command starts answers the next, and the host on loopback only', async () => {
    box.setPolicy({ ports: { publish: [8123] } });
    const server = `http.createServer((_, answer) => { console.log('asked'); answer.end('served'); }).listen(8123, () => fs.writeFileSync('/tmp/up', ''))`;
    await box.run(`node -e "${server}" & until [ -e /tmp/up ]; do sleep 0.05; done`);
    const inside = await box.cli([
      'run',
      'node',
      '-e',
      'fetch("http://localhost:8123").then((r) => r.text()).then(console.log)',
    ]);
    expect(inside.stdout).toBe('served');
    await expect.poll(() => fetch('http://127.0.0.1:8123').then((answer) => answer.text(), String)).toBe('served');
    await expect(fetch('http://203.0.113.9:8123')).rejects.toThrow();
    box.setPolicy();
  });

  test('each command is journalled with its status', async () => {
    await box.cli(['run', 'sh', '-c', 'exit 42']);
    const lines = (await box.cli(['events', '--json'])).stdout.split('\n').map((line) => JSON.parse(line));
    expect(lines.at(-1)).toMatchObject({ kind: 'command', verdict: 'allowed', command: "sh -c 'exit 42'", status: 42 });
  });
});

describe('ending a command', () => {
  test.each([
    ['SIGINT', 130, 901],
    ['SIGTERM', 143, 902],
  ])('%s runs the trap, gives status %i and leaves no child', async (signal, status, seconds) => {
    const name = signal.slice(3);
    const line = `trap 'echo trapped; trap - ${name}; kill -${name} $$' ${name}; sleep ${seconds} & setsid sleep ${seconds} & echo ready; wait`;
    const child = box.start(['run', 'sh', '-c', line]);
    await printed(child, 'ready');
    child.kill(signal);
    expect(await child).toMatchObject({ stdout: 'ready\ntrapped', exitCode: status });
    await expect.poll(() => sleepers(box, seconds)).toBe(0);
  });

  test('a killed client takes its command and that command’s children along', BOTH_USERS, async () => {
    const child = box.start(['run', 'sh', '-c', 'N=903; sleep $N & echo ready; wait']);
    await printed(child, 'ready');
    await expect.poll(() => sleepers(box, 903)).toBe(1);
    child.kill('SIGKILL');
    await expect.poll(() => sleepers(box, 903)).toBe(0);
  });

  test('the time limit ends a command with status 124 and an alert', async () => {
    box.setPolicy({ limits: { timeout: '1s' } });
    const result = await box.run('sleep 904');
    box.setPolicy();
    expect(result).toMatchObject({ exitCode: 124, stderr: expect.stringContaining('time limit of 1 second') });
    expect(box.events()).toContainEqual(expect.objectContaining({ kind: 'limit', code: 'time-limit' }));
  });

  test('another shape of sandbox is refused while a command runs, and nothing of it runs', async () => {
    const child = box.start(['run', 'sh', '-c', 'echo ready; sleep 905']);
    await printed(child, 'ready');
    box.setPolicy({ files: { hide: ['more'] } });
    const refused = await box.run('echo ran');
    box.setPolicy();
    expect(refused).toMatchObject({
      exitCode: 125,
      stdout: '',
      stderr: expect.stringMatching(/must restart[^]*sleep 905[^]*bulkhead stop/),
    });
    expect((await box.cli(['stop'])).exitCode).toBe(0);
    expect(await child).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('the user stopped it') });
    expect((await box.cli(['status'])).stdout).toMatch(/Sandbox +stopped/);
  });

  test(
    'a killed supervisor leaves no process, container or socket, and the next command runs',
    BOTH_USERS,
    async () => {
      const child = box.start(['run', 'sh', '-c', 'trap "" HUP TERM; echo ready; exec sleep 906.5']);
      await printed(child, 'ready');
      process.kill((await box.client.call('status')).supervisor.pid, 'SIGKILL');
      expect(await child).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('The supervisor ended') });
      await expect.poll(() => hostProcesses(box.paths.home), { timeout: 90_000 * SLOWDOWN }).toEqual([]);
      expect(await containersOf(box)).toEqual([]);
      expect(existsSync(box.paths.socket)).toBe(false);
      expect(await sleepers(box, 906.5)).toBe(0);
    },
  );
});

describe.skipIf(IS_REMOTE)("the host's tools", () => {
  test('a version manager’s tool runs, and the tokens beside it are not there', BOTH_USERS, async () => {
    const version = '.nvm/versions/node/v1.2.3';
    writeFiles(box.home, {
      [`${version}/bin/managed`]: '#!/bin/sh\ncat "$(dirname "$0")/../lib/version"',
      [`${version}/lib/version`]: 'v1.2.3',
      [`${version}/etc/npmrc`]: 'dummy-token',
      '.nvm/.npmrc': 'dummy-token',
      'bin/own': '#!/bin/sh\necho own',
      'bin/token.txt': 'dummy-token',
    });
    for (const program of [`${version}/bin/managed`, 'bin/own']) chmodSync(join(box.home, program), 0o755);
    await box.cli(['stop']);
    const env = { PATH: `${box.home}/${version}/bin:${box.home}/bin:${box.env.PATH}` };
    const { stdout } = await box.run(
      'own; managed; grep -rl dummy-token ~/.nvm ~/bin; touch "$(command -v managed)" 2>/dev/null || echo " read-only"',
      { env },
    );
    expect(stdout).toBe('own\nv1.2.3 read-only');
  });

  test('each terminal gets the version that fnm chose for it, though the sandbox is older than the terminal', async () => {
    const installed = (version) => join(box.home, `.local/share/fnm/node-versions/${version}/installation`);
    for (const version of ['v1', 'v2']) {
      writeFiles(installed(version), { 'bin/managed': `#!/bin/sh\necho ${version}` });
      chmodSync(join(installed(version), 'bin/managed'), 0o755);
    }
    writeFiles(box.base, { 'fnm_multishells/.keep': '' });
    await box.cli(['stop']);
    for (const version of ['v1', 'v2']) {
      const link = join(box.base, 'fnm_multishells', `shell-of-${version}`);
      symlinkSync(installed(version), link);
      expect((await box.run('managed', { env: { PATH: `${link}/bin:${box.env.PATH}` } })).stdout).toBe(version);
    }
  });
});

test("a program that one command installs in the sandbox's home is found by the next", async () => {
  const own = await createFixture();
  await own.run('mkdir -p ~/.local/bin; cd ~/.local/bin; printf "#!/bin/sh\\necho found" > fresh; chmod +x fresh');
  expect((await own.cli(['run', 'fresh'])).stdout).toBe('found');
  await own.dispose();
});

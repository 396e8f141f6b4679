import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createFixture, IS_REMOTE, TIER, writeFiles, type Fixture } from '../support/fixture';
import { openTerminal } from '../support/terminal';

const HIGH_PORT = 55432;
const SHARES_FOLDERS = !IS_REMOTE;

let box: Fixture;
let lib: string;
const service = createServer((_, answer) => answer.end('from outside'));

const hintsIn = (stderr: unknown) => String(stderr).match(/^bulkhead: .*/gm) ?? [];
const hints = async (line: string) => hintsIn((await box.run(line)).stderr);
/** Runs the command that a hint gives. */
const follow = (hint: string) => box.cli(/`bulkhead (.*)`/.exec(hint)![1].split(' '), { reject: true });

beforeAll(async () => {
  box = await createFixture({ files: { 'src/a.js': "require('../gone')", 'notes.txt': '' } });
  lib = join(box.home, 'lib');
  writeFiles(box.home, { 'lib/data.txt': 'sibling', 'here/a.csv': '', '.ssh/config': '', '.aws/config': '' });
  await once(service.listen(HIGH_PORT, '127.0.0.1'), 'listening');
  await box.run('true', { reject: true });
});

afterAll(() => void service.close().closeAllConnections());

test('ordinary failures get no hint', async () => {
  const failures = [
    'cat gone.txt /tmp/gone /no/such/file /usr/lib/gone',
    'node src/a.js',
    'no-such-program',
    'git log',
    'mkdir -p ~/.cache/tool; cat ~/.cache/tool/gone',
  ];
  expect(await hints(`${failures.join('; ')}; exit 3`)).toEqual([]);
  expect(await hints('cd src && cat ../gone.txt')).toEqual([]);
});

// gVisor's calls are not watched by default.
test.skipIf(TIER === 'gvisor')("a test's own closed port is not taken for a service", async () => {
  const script = `s = net.createServer().listen(0, '127.0.0.1', () => { p = s.address().port; s.close(() => net.connect(p, '127.0.0.1')) })`;
  const { stderr } = await box.run(`node -e "${script}"`);
  expect(stderr).toContain('ECONNREFUSED');
  expect(hintsIn(stderr)).toEqual([]);
});

test('a hint is the same whether or not the file exists, and names no credentials', async () => {
  const told = await hints('cat ~/here/a.csv ~/away/a.csv ~/.ssh/config ~/.aws/config');
  const [own, away, here] = told;
  expect(told).toHaveLength(3);
  expect(here).toContain(`${box.home}/here/a.csv is outside the workspace`);
  expect(away.replaceAll('/away/', '/here/')).toBe(here);
  expect(own).toContain('a home folder of its own');
  expect(told.join()).not.toMatch(/\.ssh|\.aws/);
});

test('the read-only system is named', async () => {
  expect((await box.run('touch /usr/bin/tool')).stderr).toMatch(/^bulkhead: .*system is read-only/m);
});

test('a write outside the project is told of once, and can be fetched', async () => {
  const told = await hints('echo report > ../report.txt');
  expect(told).toEqual([expect.stringContaining(`${box.home}/report.txt was written outside the project`)]);
  expect(hintsIn((await follow(told[0])).stderr)).toEqual([]);
  expect(box.read('report.txt')).toBe('report\n');
});

test("a high port of the user's computer is one command away", async () => {
  const call = `curl -sS localhost:${HIGH_PORT}`;
  const told = await hints(call);
  expect(told).toEqual([expect.stringContaining(`\`bulkhead allow --host-port ${HIGH_PORT}\``)]);
  await follow(told[0]);
  expect(await box.run(call)).toMatchObject({ stdout: 'from outside', stderr: '' });
  expect((await box.cli(['allow', '--host-port', '70000'])).stderr).toContain('70000 is not a port');
});

test("a shell's line is explained from the folder that the shell is in", async () => {
  const terminal = await openTerminal(box, ['shell']);
  await terminal.enter('cd src');
  await terminal.enter('cat ../gone.txt ../../other/a.txt');
  await terminal.shows(/bulkhead: \S+\/home\/other is outside/);
  expect(await terminal.screen()).not.toMatch(/home\/gone/);
  await terminal.close();
});

test('a server is said to be unpublished, and the restart for a sibling folder says that it ends it', async () => {
  const server = box.start(['run', 'node', '-e', "http.createServer((_, a) => a.end('inside')).listen(4870)"]);
  let stderr = '';
  server.stderr!.on('data', (chunk) => (stderr += chunk));
  await expect.poll(() => stderr).toContain('`bulkhead ports publish 4870`');
  await follow(stderr);
  expect(await (await fetch('http://127.0.0.1:4870/')).text()).toBe('inside');
  server.kill();
  await server;

  await box.run('node -e "net.createServer().listen(4871)" >/dev/null 2>&1 &');
  await expect.poll(() => hints('true')).toEqual([expect.stringContaining('ports publish 4871')]);

  const told = await hints('cat ../lib/data.txt');
  expect(told).toEqual([expect.stringContaining(`allow --${SHARES_FOLDERS ? 'read' : 'write'} ${lib}\``)]);
  await follow(told[0]);
  expect(await box.run('cat ../lib/data.txt')).toMatchObject({
    stdout: 'sibling',
    stderr: expect.stringMatching(/Restarting .* That ends 1 server, on port 4871 \(node -e .*Start it again/),
  });
  expect(await hints('cat ../lib/gone.txt')).toEqual([]);
  if (SHARES_FOLDERS) expect(await hints('touch ../lib/new')).toEqual([expect.stringContaining(`--write ${lib}\``)]);
});

test("a workspace below its repository's top says so when git fails", async () => {
  const repository = await createFixture({ git: true, files: { 'app/a.txt': '', 'shared.json': '' } });
  const inApp = (line: string) => repository.cli(['run', '--workspace', 'app', 'sh', '-c', line]);
  try {
    const { stderr } = await inApp('git status; cat ../shared.json');
    expect(hintsIn(stderr).filter((line) => !line.includes('jailer'))).toEqual([
      expect.stringMatching(`below its repository's top.*allow --write ${repository.root}\``),
    ]);
  } finally {
    await repository.cli(['stop', '--workspace', 'app']);
  }
});

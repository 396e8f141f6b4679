import { isWithin, workspacePaths } from '../../../src/base/paths';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { addressedTo } from '../../../src/base/reader';
import { commandOf, lineOf } from '../../../src/sandbox/hints/hint';
import { mentionedPaths, refusedPorts } from '../../../src/sandbox/hints/mentions';
import { explain } from '../../../src/sandbox/hints/offer';
import { hintForPath, hintForStray, hintsForWords, type Surroundings } from '../../../src/sandbox/hints/paths';
import { endedByRestart, hostPortHint, Unpublished } from '../../../src/sandbox/hints/ports';
import { Tail } from '../../../src/sandbox/hints/tail';

const home = '/home/ada';
const root = `${home}/code/app`;
const AROUND: Surroundings = {
  paths: workspacePaths(root, '/srv/state/bulkhead'),
  env: { HOME: home, GNUPGHOME: `${home}/work/pgp` },
  home,
  files: { read: ['/data/sets'], write: [`${home}/code/mine`] },
  local: true,
  hostTools: true,
};
const INSIDE = [`${root}/src`, '/usr/lib', '/opt/node/lib', '/data/sets', '/tmp', '/etc', `${home}/go/pkg`];

/** The command of each hint, or its words where it has none. */
function told(output: string, line = 'npm test', more: Partial<Surroundings> = {}): string[] {
  const around = { ...AROUND, ...more };
  const nearest = (path: string) =>
    INSIDE.some((each) => isWithin(path, each)) ? path : nearest(path.replace(/\/[^/]*$/, '') || '/');
  const hints = mentionedPaths({ output, line, cwd: root }, home).flatMap(
    (mention) => hintForPath(mention, nearest(mention.path), around) ?? [],
  );
  return [
    ...new Set([...hintsForWords(output, around), ...hints].map(({ why, mend }) => (mend ? commandOf(mend) : why))),
  ];
}

const READ_LIB = `bulkhead allow --read ${home}/code/lib`;

test.each([
  ['cat: ../lib/a.txt: No such file or directory', READ_LIB],
  ["ls: cannot access '../lib': No such file or directory", READ_LIB],
  ['ls: cannot access ‘../lib’: No such file or directory', READ_LIB],
  ["sh: 1: cd: can't cd to ../lib", READ_LIB],
  ['main.go:3:8: example.test/lib@v0.0.0: replacement directory ../lib does not exist', READ_LIB],
  [`  failed to read \`${home}/code/lib/Cargo.toml\``, READ_LIB],
  [`Error: Cannot find module '../../lib'\nRequire stack:\n- ${root}/src/a.js`, READ_LIB],
  [`Cannot find module '${home}/code/lib/a.js' imported from ${root}/a.mjs`, READ_LIB],
  ["src/a.ts(1,15): error TS2307: Cannot find module '../../lib/a' or its corresponding type declarations.", READ_LIB],
  [
    `FileNotFoundError: [Errno 2] No such file or directory: '${home}/Documents/a.csv'`,
    `bulkhead allow --read ${home}/Documents/a.csv`,
  ],
  [`cat: ${home}/My Data/é.csv: No such file or directory`, `bulkhead allow --read '${home}/My Data/é.csv'`],
  ['cat: /opt/models/a.bin: No such file or directory', 'bulkhead allow --read /opt/models/a.bin'],
  ['sh: 1: cannot create ../lib/a.txt: Directory nonexistent', `bulkhead allow --write ${home}/code/lib`],
  ["touch: cannot touch '/data/sets/a': Read-only file system", 'bulkhead allow --write /data/sets'],
  ["EROFS: read-only file system, mkdir '/usr/lib/node_modules/a'", 'bulkhead stop'],
  ["touch: cannot touch '/usr/bin/tool': Permission denied", 'bulkhead stop'],
  ['sh: 1: sudo: not found', 'bulkhead stop'],
  ['W: Not using locking for read only lock file /var/lib/dpkg/lock', 'bulkhead stop'],
  ['E: Could not open lock file /var/lib/dpkg/lock-frontend - open (2: No such file or directory)', 'bulkhead stop'],
])('%s', (output, command) => expect(told(output)).toEqual([command]));

test.each([
  'cat: gone.txt: No such file or directory',
  `ENOENT: no such file or directory, open '${root}/gone.txt'`,
  `Error: Cannot find module '../gone'\nRequire stack:\n- ${root}/src/a.js`,
  "Cannot find module '../gone' from 'src/a.test.js'",
  'Failed to resolve import "../gone" from "src/a.ts". Does the file exist?',
  'src/a.c:1:10: fatal error: ../gone.h: No such file or directory',
  "Cannot find module '../gone'",
  "make: Entering directory 'src'\ncat: ../gone: No such file or directory",
  'cat: /etc/shadow: Permission denied',
  'GET /api/users 404 Not Found',
  'cat: /tmp/a: No such file or directory',
  'cat: /opt/node/lib/gone: No such file or directory',
  'cat: /data/sets/gone: No such file or directory',
  'cat: ../mine/gone: No such file or directory',
  `open ${home}/go/pkg/mod/a: no such file or directory`,
  `    at main (${home}/code/lib/a.js:1:1)`,
  'fatal: not a git repository (or any of the parent directories): .git',
])('no hint for %s', (output) => expect(told(output)).toEqual([]));

test('a relative path counts from where the line went, and not at all where that is unclear', () => {
  const output = 'cat: ../../lib/a: No such file or directory';
  expect(told(output, 'cd src && cat ../../lib/a')).toEqual([READ_LIB]);
  expect(told(output, 'cd "$X" && cat ../../lib/a')).toEqual([]);
});

test('a sandbox on another machine is offered only what works there', () => {
  const remote = { local: false, hostTools: false };
  expect(told('cat: ../lib/a: No such file', 'x', remote)).toEqual([`bulkhead allow --write ${home}/code/lib`]);
  expect(told('cat: /opt/a: No such file', 'x', remote)).toEqual([
    expect.stringContaining('Use a path in the project'),
  ]);
  expect(told('sh: sudo: not found', 'x', remote)).toEqual(['bulkhead allow --admin']);
});

test('with `system.admin`, only a lack of root is answered with sudo', () => {
  const admin = { local: false, hostTools: false, sudo: 'on' } as const;
  const lock = 'E: Unable to acquire the dpkg frontend lock (/var/lib/dpkg/lock-frontend)';
  expect(told(`${lock}, are you root?`, 'x', admin)).toEqual([expect.stringContaining('Put `sudo` in front')]);
  expect(told(`${lock}, is another process using it?`, 'x', admin)).toEqual([]);
});

test.each([
  ...['.ssh/config', '.aws', '.config/gh/hosts.yml', 'code/app/../../.kube/config', 'Library/Keychains/a', 'library/a'],
  ...['snap/a', 'backup/.gnupg', 'backup/id_rsa', 'site.pem', 'Secrets/a', 'api-keys.txt', 'work/pgp/a', 'work'],
  ...['', 'code', '../bob', '../bob/Library/a', 'a\u202eb', 'a\u3164b', 'a[x](command:y)', 'a$(id)', 'a'.repeat(200)],
  ...['../../srv/state', '../../srv/state/bulkhead/a', '../../etc/shadow', '../../root/a', '../../mnt/c/Users/ada'],
])('no hint names ~/%s', (name) => {
  const said = ['No such file', 'Read-only file system'].flatMap((words) => told(`'${home}/${name}': ${words}`));
  expect(said.filter((line) => line.includes('--') || line.includes(home))).toEqual([]);
});

test('whatever is printed, a grant is of one plain path that the line shows, away from the project and all dot folders', () => {
  const step = fc.constantFrom('..', '.', 'code', 'app', 'lib', '.ssh', 'a b', '`', "'", '\x1b[2J', '\n', '-x', '');
  const path = fc.tuple(fc.constantFrom('..', '~', home, '/opt'), fc.array(step, { maxLength: 5 }));
  const words = fc.constantFrom('No such file', 'EROFS', 'cannot create: nonexistent');
  let grants = 0;
  const holds = fc.property(path, words, ([start, steps], fault) => {
    const output = `x: ${[start, ...steps].join('/')}: ${fault}`;
    for (const mention of mentionedPaths({ output, line: 'x', cwd: root }, home)) {
      const hint = hintForPath(mention, '/', AROUND);
      if (!hint?.mend?.grants) continue;
      const granted = hint.mend.grants;
      grants++;
      expect(hint.mend.args.slice(2)).toEqual([granted]);
      expect(hint.why.startsWith(`${granted} `)).toBe(true);
      expect(granted).toMatch(/^(\/[\w-][\w -]*)+$/);
      expect(isWithin(granted, root) || isWithin(root, granted)).toBe(false);
    }
  });
  fc.assert(holds, { seed: 15, numRuns: 500 });
  expect(grants).toBeGreaterThan(20);
});

test("a stray is one that the guest could have seen, and not a tool's own", () => {
  const isTold = (path: string) => hintForStray(path, AROUND) !== undefined;
  expect([`${home}/out`, `${home}/code/out.txt`].map(isTold)).toEqual([true, true]);
  expect([`${home}/go`, `${home}/.ssh`, `${home}/a/../b`, '-rf', `${root}/a`].filter(isTold)).toEqual([]);
});

test.each([
  ['Error: connect ECONNREFUSED 127.0.0.1:55432', [55432]],
  ["curl: (7) Failed to connect to localhost port 8080 after 0 ms: Couldn't connect to server", [8080]],
  ['psql: error: connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused', [5432]],
  ["HTTPConnectionPool(host='localhost', port=9200): [Errno 111] Connection refused", [9200]],
  ['dial tcp [::1]:6379: connect: connection refused', [6379]],
  ['ConnectionRefusedError: [Errno 111] Connection refused', [7000]],
  ['GET http://localhost:3000 gave 500', []],
])('the ports in %s', (output, ports) =>
  expect(refusedPorts({ output, line: 'tool localhost:7000', cwd: root })).toEqual(ports),
);

test('a person is not told to ask the user', () => {
  expect(addressedTo('person', lineOf(hostPortHint(5432)))).toBe(
    'Nothing in the sandbox listens on localhost:5432. To let commands reach that port on your computer, you can run `bulkhead allow --host-port 5432`.',
  );
});

test("a server is told of once, and a test's short one never", () => {
  const servers = new Unpublished();
  const [naming, other] = ['serve 3000', 'sleep 99'].map((line) => ({ line, tell: vi.fn() }));
  const tell = (at: number) => servers.tellRunning([naming, other] as never, at);
  servers.update([3000, 4000, 5000, 41234], 0);
  tell(1000);
  servers.update([3000, 5000, 41234], 1000);
  tell(2000);
  expect([naming, other].map((command) => command.tell.mock.calls.length)).toEqual([1, 0]);
  servers.update([3000, 5000, 41234], 3000);
  tell(20_000);
  expect(naming.tell.mock.calls.join().match(/publish \d+/g)).toEqual(['publish 3000', 'publish 5000']);
});

test('a restart names what it ends', () => {
  expect(endedByRestart([], 0)).toBeUndefined();
  expect(endedByRestart([], 2)).toBe('That ends 2 programs in the background. Start them again.');
});

test('a part that throws costs only its own hints, and a flood is cut', async () => {
  const [tell, log, broadcast] = [vi.fn(), vi.fn(), vi.fn()];
  const parts = [
    { explain: () => Promise.reject(new Error('lost')) },
    { explain: () => [1, 1, 2, 3, 4].map(hostPortHint) },
  ];
  await explain({ log, broadcast, policy: () => ({}) } as never, parts, { tell } as never, {
    line: '',
    cwd: '/',
    output: '',
  });
  expect([tell, broadcast, log].map(({ mock }) => mock.calls.length)).toEqual([3, 3, 1]);
});

test('a mend that the organisation forbids is not offered', async () => {
  const [tell, broadcast] = [vi.fn(), vi.fn()];
  const workspace = { broadcast, policy: () => ({ organisation: { locked: ['ports.host'] } }) };
  const parts = [{ explain: () => [hostPortHint(5432)] }];
  await explain(workspace as never, parts, { tell } as never, { line: '', cwd: '/', output: '' });
  expect(tell.mock.calls).toEqual([[expect.stringMatching(/`ports.host` is set by your organisation\.$/)]]);
  expect(broadcast).not.toHaveBeenCalled();
});

test('the tail is the end of the output, however that was split', () => {
  const holds = fc.property(fc.array(fc.nat(40_000), { maxLength: 6 }), (sizes) => {
    const chunks = sizes.map((size, index) => `${index}abcdef`.repeat(size).slice(0, size));
    const tail = new Tail();
    for (const chunk of chunks) tail.add(Buffer.from(chunk));
    return tail.text() === chunks.join('').slice(-32 * 1024);
  });
  fc.assert(holds, { seed: 15, numRuns: 50 });
});

import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { BOTH_USERS, createFixture, IS_REMOTE, withoutJailNote, type Fixture } from '../support/fixture';
import { gateOf, numbered, type GateKit } from '../support/gate';

let box: Fixture;
let gate: GateKit;
/** A microVM has tools of its own, so the host's packages do not follow into it. */
const FOLLOWS = !IS_REMOTE;
const onHost = (path: string) => lstatSync(join(box.root, path), { throwIfNoEntry: false });

beforeAll(async () => {
  box = await createFixture({
    git: true,
    policy: { files: { packages: 'private' } },
    files: {
      '.gitignore': '.env\n.venv\nnode_modules\ndist\n',
      'notes.txt': 'first\n',
      '.vscode/settings.json': '{}\n',
      ...numbered('src', 60),
      ...numbered('dist', 60),
      '.env': 'TOKEN=first-secret\n',
      '.env.example': 'TOKEN=\n',
      'node_modules/.pnpm/dep@1/node_modules/dep/cacert.pem': 'installed\n',
    },
  });
  gate = gateOf(box);
  await box.host(
    'mkdir empty; echo : > tool.sh; chmod 750 tool.sh; touch -t 200102030405 tool.sh; ln -s notes.txt link; ' +
      'ln -s .pnpm/dep@1/node_modules/dep node_modules/dep; git add -A; git commit -qm second',
  );
});
afterEach(() => box.client.call('files.discard', {}));
afterAll(() => box.dispose());

describe('the copy', () => {
  test(
    'has modes, times, links and empty folders, installed packages, a clean git status, and a masked .env',
    BOTH_USERS,
    async () => {
      const seen = await gate.inside(
        'stat -c "%a %Y" tool.sh; readlink link; ls -d empty .env*; cat node_modules/dep/cacert.pem; git status --porcelain',
      );
      expect(seen.split('\n')).toEqual([
        `750 ${onHost('tool.sh')!.mtimeMs / 1000}`,
        'notes.txt',
        '.env',
        '.env.example',
        'empty',
        ...(FOLLOWS ? ['installed'] : []),
      ]);
    },
  );

  test('a command sees the save made just before it, and the host has its files when it ends', BOTH_USERS, async () => {
    for (const round of [1, 2, 3]) {
      box.write({ 'deep/er/in.txt': `round ${round}` });
      await gate.inside('cp deep/er/in.txt deep/out.txt');
      expect(box.read('deep/out.txt')).toBe(`round ${round}`);
    }
    await gate.inside(String.raw`rm -r deep/er; mkdir deep/hollow; ln -s out.txt deep/er; chmod 4711 deep/out.txt; touch -t 200203040506 deep/out.txt
      printf x > "deep/$(printf 'a\377\nb')"; mkfifo deep/pipe`);
    expect(readlinkSync(join(box.root, 'deep/er'))).toBe('out.txt');
    expect(onHost('deep/out.txt')!.mode & 0o7777).toBe(0o711);
    expect(onHost('deep/out.txt')!.mtime.getFullYear()).toBe(2002);
    expect(readdirSync(join(box.root, 'deep'), 'latin1').sort()).toEqual(['a\xff\nb', 'er', 'hollow', 'out.txt']);
    await gate.inside('rm deep/pipe');
    await box.host('mv deep moved');
    expect(await gate.inside('ls -d deep moved 2>/dev/null; cat moved/a*; rm -r moved')).toBe('moved\nx');
    expect(await gate.outside('git status --porcelain; ls -d moved || true')).toBe('');
  });

  test('while a command runs, edits flow both ways, a watcher fires, deletions wait, and a saved .env stays out', async () => {
    box.write({ 'doomed.txt': 'x', 'watched.txt': 'old' });
    const wait = (await box.has('node'))
      ? `node -e 'fs.watch("watched.txt", () => process.exit()); fs.writeFileSync("ready.txt", "")'`
      : 'touch ready.txt; until grep -q new watched.txt; do sleep 0.1; done';
    const running = gate.run(`rm doomed.txt; ${wait}; cat watched.txt; grep secret .env; rm ready.txt watched.txt`);
    await expect.poll(() => onHost('ready.txt')).toBeDefined();
    expect(onHost('doomed.txt')).toBeDefined();
    box.write({ '../saved': 'TOKEN=second-secret\n' });
    renameSync(join(box.home, 'saved'), join(box.root, '.env'));
    box.write({ '../saved': 'new' });
    renameSync(join(box.home, 'saved'), join(box.root, 'watched.txt'));
    expect((await running).stdout).toBe('new');
    expect(await gate.outside('git status --porcelain')).toBe('');
  });

  test('private folders follow the host inward and never come back by themselves', async () => {
    box.write({ 'node_modules/late/index.js': 'late' });
    const { stdout, stderr } = await gate.run(
      'cat node_modules/late/index.js 2>/dev/null; mkdir -p node_modules/late; echo evil > node_modules/late/index.js; mkdir -p .venv/bin; ln -s /usr/bin/python3 .venv/bin/python',
    );
    expect([stdout, stderr, box.read('node_modules/late/index.js'), onHost('.venv')]).toEqual([
      FOLLOWS ? 'late' : '',
      '',
      'late',
      undefined,
    ]);

    expect((await box.cli(['copy-out', 'node_modules'])).exitCode).toBe(0);
    expect(box.read('node_modules/late/index.js')).toBe('evil\n');
    await box.client.call('files.undo', {});
    expect(box.read('node_modules/late/index.js')).toBe('late');
    await expect(box.client.call('files.copyOut', { folder: '.vscode' })).rejects.toThrow('not a private folder');
  });

  test('a Python virtual environment works in its private folder', async ({ skip }) => {
    if (!(await box.has('python3'))) skip();
    expect(
      await gate.run('rm -rf .venv; python3 -m venv --without-pip .venv && .venv/bin/python -c "print(1)"'),
    ).toMatchObject({ stdout: '1', stderr: '' });
  });
});

describe('holds', () => {
  test('configuration is held however it is made, and the command is told', async () => {
    const { stderr, exitCode } =
      await gate.run(`echo evil > .vscode/settings.json; echo evil > .envrc; echo fine > fine.txt
      mkdir -p src/.Claude plain; echo evil > src/.Claude/settings.json; echo evil > plain/tasks.json; mv plain src/.vscode
      ln -s src .cargo; echo evil > .git/hooks/pre-commit; git config core.fsmonitor ./evil`);
    expect(exitCode).toBe(0);
    expect(stderr).toMatch(/\.envrc was added in the sandbox and is held[^]*`bulkhead changes`/);
    expect(await gate.held()).toEqual([
      '.cargo',
      '.envrc',
      '.git/config',
      '.git/hooks/pre-commit',
      '.vscode/settings.json',
      'src/.Claude/settings.json',
      'src/.vscode/tasks.json',
    ]);
    expect(
      await gate.outside(
        'grep -rl evil . --exclude-dir=node_modules; ls -d src/.[Cv]* 2>/dev/null; git status --porcelain',
      ),
    ).toBe('?? fine.txt');
    expect(box.events()).toContainEqual(
      expect.objectContaining({ kind: 'file', verdict: 'held', path: '.envrc', severity: 'notice' }),
    );

    expect((await box.cli(['changes'])).stdout).toMatch(/modified \.vscode\/settings\.json[^]*\n-\{\}\n\+evil/);
    await expect(
      box.client.call('files.apply', { paths: ['.envrc'], versions: { '.envrc': 'older' } }),
    ).rejects.toThrow('changed again');
    expect((await box.cli(['apply', '.envrc', 'src/.vscode'])).exitCode).toBe(0);
    expect([box.read('.envrc'), box.read('src/.vscode/tasks.json')]).toEqual(['evil\n', 'evil\n']);
    await box.host('rm -r .envrc src/.vscode fine.txt');
    expect((await box.cli(['discard'])).exitCode).toBe(0);
    expect(
      await gate.inside(
        'grep -rl evil . --exclude-dir=node_modules; ls -d src/.[Cv]* 2>/dev/null; git status --porcelain',
      ),
    ).toBe('');
  });

  test('a link out is held, and nothing is read or written through a link', async () => {
    box.write({ '../outside/key': 'private key' });
    await box.host('ln -s ../outside door; mkdir room; echo x > room/key');
    const { stdout } = await gate.run(
      'cat door/key; rm notes.txt; ln -s ~/outside/key notes.txt; ln -s door/key hop; rm door; mkdir door; echo evil > door/key',
    );
    expect(stdout).toBe('');
    await gate.run('mkdir -p ~/outside; rm -r room; ln -s ../outside room; echo evil > room/key');
    expect(await gate.held()).toEqual(['hop', 'notes.txt', 'room']);
    expect([box.read('../outside/key'), box.read('notes.txt'), box.read('door/key')]).toEqual([
      'private key',
      'first\n',
      'evil\n',
    ]);
    await box.host('rm -r door room');
  });

  test("the same file edited on both sides: the host's stays, and the other is held", async () => {
    box.write({ 'both.txt': 'base' });
    const running = gate.run(
      'rm both.txt; mkdir both.txt; touch ready; until [ -e go ]; do sleep 0.05; done; rm -r go ready both.txt; echo guest > both.txt',
    );
    await expect.poll(() => onHost('ready')).toBeDefined();
    box.write({ 'both.txt': 'host', go: '' });
    expect((await running).stderr).toContain('changed on your computer meanwhile');
    expect(await box.client.call('files.compare', { path: 'both.txt' })).toEqual({ before: 'host', after: 'guest\n' });
    box.write({ 'both.txt': 'guest\n' });
    await gate.inside('rm both.txt');
    expect(await gate.held()).toEqual([]);
  });

  test('rm -rf of everything leaves the host untouched, the next command is told, and discard brings it back', async () => {
    box.write({ 'untracked.txt': 'mine' });
    const listing = 'find . -path ./.git -prune -o -print | sort; git rev-parse HEAD; git status --porcelain';
    const before = await gate.outside(listing);
    expect((await gate.run('rm -rf ./* .[!.]*')).stderr).toContain('Your project still has them');
    expect(await gate.outside(listing)).toBe(before);
    expect((await gate.run('ls')).stderr).toContain('bulkhead discard');
    await box.client.call('files.discard', {});
    expect(await gate.inside(listing)).toBe(FOLLOWS ? before : before.replace(/^\.\/node_modules.*\n/gm, ''));
    await gate.inside('git fsck --no-dangling && rm untracked.txt');
  });

  test('ignored output and moved files are no mass deletion', async () => {
    await gate.inside('rm -r dist; mv src lib');
    expect([await gate.held(), onHost('dist'), onHost('src'), readdirSync(join(box.root, 'lib')).length]).toEqual([
      [],
      undefined,
      undefined,
      60,
    ]);
    await gate.inside('mv lib src');
  });
});

test('undo keeps later edits, and can itself be undone', async () => {
  await gate.inside('echo agent > notes.txt; echo agent > src/0.txt; rm src/1.txt; mkdir made; echo new > made/file');
  box.write({ 'src/0.txt': 'mine' });
  const { stdout, stderr } = await box.cli(['undo']);
  expect(stdout).toMatch(/kept +src\/0\.txt/);
  expect(await gate.inside('cat notes.txt src/0.txt; git status --porcelain; ls -d made 2>/dev/null || true')).toBe(
    'first\nmine M src/0.txt',
  );
  expect((await box.cli(['undo', /bulkhead undo (\w+)/.exec(stderr)![1]!])).exitCode).toBe(0);
  expect([box.read('notes.txt'), box.read('made/file'), onHost('src/1.txt')]).toEqual(['agent\n', 'new\n', undefined]);
  await box.host('git checkout -q .; rm -r made');
});

test('a stopped sandbox keeps its caches and its holds, and catches up at the next start', async () => {
  await gate.run(
    'mkdir -p node_modules/cached; echo kept > node_modules/cached/x; echo one > .envrc; echo two > .mcp.json',
  );
  await box.client.call('stop', { exit: true });
  expect(await box.client.call('files.compare', { path: '.envrc' })).toEqual({ after: 'one\n' });
  await box.client.call('files.apply', { paths: ['.envrc'] });
  await box.client.call('files.discard', {});
  await box.host('echo later > notes.txt; git rm -q src/2.txt; git commit -qam later');
  const { stdout, stderr } = await gate.run(
    'cat node_modules/cached/x notes.txt; ls .mcp.json src/2.txt 2>/dev/null; git status --porcelain; git log -1 --format=%s',
  );
  expect([stdout, withoutJailNote(stderr)]).toEqual(['kept\nlater\n?? .envrc\nlater', '']);
  expect(existsSync(join(box.root, 'node_modules/cached'))).toBe(false);
  expect(readFileSync(join(box.root, '.envrc'), 'utf8')).toBe('one\n');
});

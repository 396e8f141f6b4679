import { afterEach, describe, expect, test, vi } from 'vitest';
import { copyOut } from '../../../src/files/sync/packages/copy-out';
import { prune, RETENTION } from '../../../src/files/review/retention';
import { entryAt } from '../../../src/files/host/tree';
import { numbered } from '../../support/gate';
import { fs } from './folder-files';
import { put, Rig, sh, type RigOptions } from './rig';
import { discardHolds } from '../../../src/files/sync/apply-discard';

let rig: Rig;
afterEach(() => {
  vi.restoreAllMocks();
  rig.dispose();
});

async function start(files: Record<string, string>, setUp = ':', options?: RigOptions) {
  rig = new Rig(options);
  put(rig.host, files);
  sh(rig.host, setUp);
  await rig.start();
}

const REPO = 'git init -qb main; git add -A; git commit -qm first';
const onHost = (path: string) =>
  fs.existsSync(`${rig.host}/${path}`) ? fs.readFileSync(`${rig.host}/${path}`, 'utf8') : undefined;

describe('a start', () => {
  test('misses nothing that the host does before or during the launch, nor what the last sandbox left', async () => {
    await start({ before: 'old', during: 'old', gone: 'old', 'moved/file': 'old' }, REPO);
    put(rig.host, { before: 'new' });
    put(rig.guest, { left: 'inside' });
    await rig.start(() => sh(rig.host, 'printf new > during; rm gone; mv moved here; git commit -qam second'));
    expect(await rig.run('cat before during here/file; echo; ls; git log -1 --format=%s')).toMatch(
      /^newnewold\nbefore\nduring\nhere\nleft\nsecond\s*$/,
    );
    expect([onHost('left'), rig.held()]).toEqual(['inside', []]);
  });

  test('refuses a project with too many files, and takes one at the limit', async () => {
    const limits = { files: 11, bytes: 1024 };
    await start(numbered('folder', 10), ':', { limits });
    put(rig.host, { extra: '' });
    await expect(rig.start()).rejects.toThrow(/more than 11 files/);
  });
});

describe('deletions', () => {
  test.each([
    [49, 200, false],
    [50, 200, true],
    [9, 0, false],
    [10, 10, true],
    [10, 11, false],
  ])('of %i files beside %i others: held is %s', async (deleted, others, held) => {
    await start({ ...numbered('gone', deleted), ...numbered('kept', others) });
    await rig.run('rm -r gone');
    expect([rig.held().length, fs.existsSync(`${rig.host}/gone`)]).toEqual([held ? deleted : 0, held]);
  });

  test('of ignored output do not count, even with no repository', async () => {
    await start({ ...numbered('dist', 60), '.gitignore': 'dist' });
    await rig.run('rm -r dist');
    expect([rig.held(), fs.readdirSync(rig.host)]).toEqual([[], ['.gitignore']]);
  });

  test.each([
    'git rm -qr src; git commit -q --amend --allow-empty -m gone',
    'git switch -q --orphan empty; git commit -q --allow-empty -m gone',
  ])('are no checkout after `%s`, and can be applied and undone', async (line) => {
    await start(numbered('src', 60), REPO);
    await rig.run(line);
    expect(rig.held()).toEqual(['.git', ...Object.keys(numbered('src', 60)).sort()]);
    await rig.review('apply');
    expect(fs.readdirSync(rig.host)).toEqual(['.git']);
    await rig.undo();
    expect(fs.readdirSync(`${rig.host}/src`)).toHaveLength(60);
  });

  test("leave the host's hidden files, whose folder does not come back inside", async () => {
    await start({ 'app/code': 'x', 'app/.env': 'secret', other: '' });
    await rig.run('rm -r app');
    await rig.start();
    expect([await rig.run('ls'), fs.readdirSync(`${rig.host}/app`), rig.held()]).toEqual(['other', ['.env'], []]);
  });
});

test('an installed file that was new when it went in is not sent again over what the sandbox made of it', async () => {
  rig = new Rig();
  put(rig.host, { file: '', 'node_modules/dep.js': 'host\n' });
  vi.spyOn(Date, 'now').mockReturnValue(fs.statSync(`${rig.host}/node_modules/dep.js`).mtimeMs);
  await rig.start();
  await rig.run('echo guest > node_modules/dep.js');
  await rig.start();
  expect(await rig.run('cat node_modules/dep.js')).toBe('guest');
  put(rig.host, { 'node_modules/dep.js': 'next\n' });
  expect(await rig.run('cat node_modules/dep.js')).toBe('next');
});

test('a project that the host deletes and makes again is still followed', async () => {
  await start({ old: '' });
  sh(rig.folder, 'mv project aside; mkdir project; touch project/new');
  expect(await rig.run('ls')).toBe('new');
  put(rig.host, { newer: '' });
  expect(await rig.run('ls')).toBe('new\nnewer');
});

describe('secrets', () => {
  test('a tracked one goes in with a warning', async () => {
    await start({ '.env': 'tracked' }, `${REPO}; echo untracked > .env.local`);
    expect(await rig.run('cat .env*')).toBe('tracked');
    expect(rig.events).toContainEqual(expect.objectContaining({ code: 'tracked-secret', path: '.env' }));
  });

  test('a file that the sandbox made and committed does not let a later secret in, even on a new copy', async () => {
    await start({ file: '' }, REPO);
    await rig.run('echo dummy > .env; git add .env; git commit -qm env');
    expect([onHost('.env'), rig.held()]).toEqual(['dummy\n', []]);
    put(rig.host, { '.env': 'real' });
    expect(await rig.run('cat .env')).toBe('dummy');
    fs.rmSync(rig.guest, { recursive: true });
    await rig.start();
    expect(await rig.run('ls -A')).toBe('.git\nfile');
  });

  test('one stays out when the sandbox turns its folder into an environment', async () => {
    await start({ 'env/prod.key': 'secret', 'env/notes': '', '.gitignore': '*.key' }, REPO.replace('-A', '.gitignore'));
    await rig.run('touch env/pyvenv.cfg; git branch side');
    expect(fs.readdirSync(`${rig.guest}/env`)).toEqual(['notes', 'pyvenv.cfg']);
  });

  test("a link with a secret's name is held", async () => {
    await start({ public: '' });
    await rig.run('ln -s public .env; ln -s public other');
    expect([rig.held(), fs.readdirSync(rig.host)]).toEqual([['.env'], ['other', 'public']]);
  });

  test('one that the policy comes to hide leaves the copy and stays on the host', async () => {
    await start({ 'config/prod.json': 'secret', 'config/dev.json': '' });
    rig.options.rules = { hide: ['prod.json'] };
    await rig.start();
    expect([await rig.run('ls config'), onHost('config/prod.json')]).toEqual(['dev.json', 'secret']);
  });
});

describe('what the host points to', () => {
  test.each([
    ['a linked settings folder', 'ln -s tools .vscode'],
    ['core.hooksPath', 'git config core.hooksPath tools'],
    ['an included configuration', 'git config include.path ../tools/file'],
    ['a linked hook', 'mkdir -p .git/hooks; ln -s ../../tools/file .git/hooks/pre-commit'],
  ])('is held as %s is', async (_name, setUp) => {
    await start({ 'tools/file': '' }, `${REPO}; ${setUp}`);
    await rig.run('echo "# evil" > tools/file; echo fine > other');
    expect([rig.held(), onHost('tools/file'), onHost('other')]).toEqual([['tools/file'], '', 'fine\n']);
  });

  test("a nested pointer to somebody else's repository opens nothing", async () => {
    await start({ 'vendor/file': '' }, 'git init -q ../other; echo "gitdir: ../../other/.git" > vendor/.git');
    expect(await rig.run('ls -A vendor')).toBe('file');
  });

  test("Bulkhead's own git calls run none of the project's hooks and filters", async () => {
    const trap = `printf '#!/bin/sh\\n[ "$PWD" = ${'"$(dirname "$0")/copy"'} ] || touch "$0.ran"; cat' > ../trap; chmod +x ../trap`;
    const hooks =
      'mkdir -p .git/hooks; for name in reference-transaction post-index-change; do cp ../trap .git/hooks/$name; done';
    await start(
      { file: 'x', '.gitattributes': '* filter=trap diff=trap' },
      `${REPO}; ${trap}; ${hooks}; for key in core.fsmonitor filter.trap.clean diff.trap.textconv; do git config $key "$PWD/../trap"; done`,
    );
    await rig.run(
      'echo y > file; echo z > .envrc; git -c core.hooksPath=/dev/null -c filter.trap.clean= commit -qam second',
    );
    await rig.undo();
    expect([onHost('file'), sh(rig.folder, 'find . -name "*.ran"')]).toEqual(['x', '']);
  });
});

describe('git', () => {
  test('with everything held, a commit waits for its files', async () => {
    await start({ file: 'old' }, REPO, { rules: { hold: ['**'] } });
    await rig.run('mkdir new; echo x > new/file; git add -A; git commit -qm second');
    expect(rig.held()).toEqual(['.git', 'new/file']);
    await rig.review('apply', ['new/file']);
    expect([rig.held(), sh(rig.host, 'git log -1 --format=%s; git status --porcelain')]).toEqual([[], 'second']);
  });

  test('a merge that stopped in the sandbox can be finished on the host', async () => {
    await start(
      { file: 'base\n' },
      `${REPO}; git switch -qc side; echo side > file; git commit -qam side; git switch -q main; echo main > file; git commit -qam main`,
    );
    await rig.run('git merge side || true');
    expect(sh(rig.host, 'git status --porcelain; git commit -qam merged; git log -1 --format=%p | wc -w')).toBe(
      'UU file\n2',
    );
    expect(await rig.run('git status --porcelain; git log -1 --format=%s; ls .git/MERGE_HEAD || true')).toBe('merged');
  });

  test.each(['--index-version 4', '--split-index', '--skip-worktree file'])(
    "reads and writes the host's index after `update-index %s`",
    async (flags) => {
      await start({ file: 'x', 'dir/é': 'y', 'dir/éé': 'z' }, `${REPO}; git update-index ${flags}`);
      await rig.run('echo new > new; echo later > later; git add new; git add -N later');
      const listing = 'git ls-files --stage -t; git status --porcelain';
      expect([sh(rig.host, listing), rig.held()]).toEqual([await rig.run(listing), []]);
      expect(sh(rig.host, listing)).toContain('A  new');
    },
  );

  test("applying a deletion removes a nested repository, which undo brings back, and never the project's own", async () => {
    await start({ file: 'x' }, `${REPO}; mkdir nested; cd nested; echo y > file; ${REPO}`);
    await rig.run('rm -rf .git nested');
    await rig.review('apply');
    expect([sh(rig.host, 'ls -A'), await rig.run('ls -A'), rig.held()]).toEqual(['.git\nfile', '.git\nfile', []]);
    await rig.undo();
    expect(await rig.run('git -C nested fsck; git -C nested log --format=%s')).toBe('first');
  });

  test('a repository that the host makes slowly, and then deepens, reaches the sandbox', async () => {
    await start({}, `mkdir ../up; cd ../up; echo x > file; ${REPO}; git commit -q --allow-empty -m second`);
    sh(rig.host, 'mkdir .git');
    await rig.run();
    sh(rig.host, 'git init -qb main; git pull -q --depth 1 "file://$PWD/../up" main');
    expect(await rig.run('git log --format=%s')).toBe('second');
    sh(rig.host, 'git fetch -q --unshallow "file://$PWD/../up" main');
    expect(await rig.run('git fsck; git log --format=%s')).toBe('second\nfirst');
  });

  test('works with SHA-256', async () => {
    await start({ file: 'x' }, REPO.replace('init', 'init --object-format=sha256'));
    await rig.run('echo y > file; git commit -qam second');
    expect(sh(rig.host, 'git fsck; git log -1 --format=%s; git status --porcelain')).toBe('second');
  });

  test('a ref to a missing or a forged object does not land', async () => {
    await start({ file: 'x' }, REPO);
    const forge = 'cp -f .git/objects/$(git rev-parse HEAD | sed "s|..|&/|") .git/objects/11/' + '1'.repeat(38);
    await rig.run(
      `mkdir -p .git/objects/11; ${forge}; echo ${'1'.repeat(40)} > .git/refs/heads/forged; git branch honest 2>/dev/null`,
    );
    expect([rig.held(), sh(rig.host, 'git fsck; git branch --format="%(refname:short)"')]).toEqual([['.git'], 'main']);
  });
});

describe('review', () => {
  test('apply says when it replaces what the host wrote after the hold', async () => {
    await start({ '.envrc': 'base', '.npmrc': 'base' });
    await rig.run('echo guest | tee .envrc .npmrc');
    put(rig.host, { '.envrc': 'mine' });
    await rig.review('apply');
    expect(rig.told.filter((text) => text.includes('replaced'))).toEqual([expect.stringContaining('.envrc')]);
    await rig.undo();
    expect(onHost('.envrc')).toBe('mine');
  });

  test('a file discarded while no sandbox runs leaves the copy, though its folder is still held', async () => {
    await start({ file: '' });
    await rig.run('mkdir -p .vscode/a; touch .vscode/a/x .vscode/b');
    await discardHolds({ store: rig.store, reporter: rig.reporter(), copyFor: () => rig.gate }, ['.vscode/a']);
    await rig.start();
    expect([await rig.run('ls .vscode'), rig.held()]).toEqual(['b', ['.vscode/b']]);
  });

  test('copy-out leaves a repository that the host has in the folder', async () => {
    await start({ '.tox/src/tool/.git/HEAD': 'mine', '.tox/old': '' });
    await rig.run('mkdir .tox; touch .tox/new');
    await copyOut(rig.gate.copy, rig.gate.sandboxFiles, '.tox', { line: 'copy-out' });
    expect([sh(rig.host, 'ls .tox'), onHost('.tox/src/tool/.git/HEAD')]).toEqual(['new\nsrc', 'mine']);
  });
});

describe('landing and the undo store', () => {
  test.each(['echo mine > file', 'echo mine > new; mv new file', 'rm file'])(
    'a host that does `%s` after the decision keeps its version',
    async (line) => {
      await start({ file: 'base' });
      const { store } = rig;
      const [before, staged] = [entryAt(`${rig.host}/file`)!, store.staging.newName()];
      fs.writeFileSync(staged, 'guest');
      sh(rig.host, line);
      const expected = onHost('file');
      const outcomes = await store.landing.land(
        [{ path: 'file', before, after: { ...before, size: 5 }, staged }],
        store.history.entryFor({ line }),
      );
      expect([outcomes.get('file'), onHost('file')]).toEqual([{ result: 'changed' }, expected]);
    },
  );

  test('an undo tells what it removed from what it put back', async () => {
    await start({ edited: 'old', deleted: 'old' });
    await rig.run('echo new | tee edited made; rm deleted');
    const { restored, removed, redo } = await rig.undo();
    expect([restored.sort(), removed]).toEqual([['deleted', 'edited', 'made'], ['made']]);
    expect((await rig.undo(redo)).removed).toEqual(['deleted']);
  });

  test('a damaged entry names a way out that works, and keeps the others', async () => {
    await start({ file: 'old' });
    await rig.run('echo new > file');
    await rig.run('touch other');
    const [{ folder }] = [...rig.store.history.entries()];
    fs.writeFileSync(`${folder}/changes.jsonl`, 'damaged');
    await rig.start();
    await expect(rig.undo()).rejects.toMatchObject({
      message: expect.stringContaining(folder),
      fix: expect.stringContaining('move its folder away'),
    });
    fs.renameSync(folder, `${rig.folder}/away`);
    await rig.undo();
    expect(onHost('file')).toBe('old');
  });

  test('an undo that the host refuses says why, and can be tried again', async () => {
    await start({ file: 'old' });
    await rig.run('echo new > file');
    const refusal = { result: 'failed', error: { code: 'EACCES' } } as const;
    vi.spyOn(rig.store.landing, 'land').mockResolvedValueOnce(new Map([['file', refusal]]));
    await expect(rig.undo()).rejects.toThrow(/file was not restored.*EACCES/);
    await rig.undo();
    expect(onHost('file')).toBe('old');
  });

  test('entries go by age and by size, but the newest stays whatever its size', async () => {
    await start({ file: 'x'.repeat(1000) });
    await rig.run('echo one > file');
    await rig.run('echo two > file');
    const after = async (ms: number, maxBytes: number) => {
      await prune(rig.store.history, { now: Date.now() + ms, retention: { ...RETENTION, maxBytes } });
      return [...rig.store.history.entries()].map(({ heading }) => heading!.command);
    };
    expect(await after(0, Infinity)).toHaveLength(2);
    expect(await after(0, 1)).toEqual(['echo two > file']);
    expect(await after(RETENTION.maxAgeMs + 1000, Infinity)).toEqual([]);
  });
});

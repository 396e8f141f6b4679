import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { workspacePaths } from '../../../src/base/paths';
import { statePath } from '../../../src/base/stored';
import { approvePolicy, reviewPolicy } from '../../../src/policy/approval/approval';
import { approvedRemotes } from '../../../src/policy/approval/git-remotes';
import { addAllowRule, editLayer, setTier } from '../../../src/policy/editing/edit';
import { loadPolicy } from '../../../src/policy/layers/load';
import { layerFile } from '../../../src/policy/layers/sources';
import { scratch } from './support';

const allowing = (...hosts: string[]) => ({ network: { allow: hosts } });

function repository() {
  const { base, paths, write } = scratch();
  const git = (...args: string[]) =>
    execFileSync('git', ['-c', 'user.name=T', '-c', 'user.email=t@example.com', ...args], {
      cwd: paths.root,
      stdio: 'pipe',
    });
  git('init');
  git('commit', '--allow-empty', '-m', 'First');
  function at(name: string, policy?: object | string) {
    const own = workspacePaths(join(base, name), paths.home);
    const ask = (content: object | string) => write(`${name}/.bulkhead/policy.jsonc`, content);
    const load = () => loadPolicy(own);
    if (policy) ask(policy);
    return {
      paths: own,
      ask,
      load,
      hosts: () => load().policy.network.allow.map(({ host }) => host),
      waiting: () => load().pending.map(({ description }) => description),
      approve: () => approvePolicy(own, {}, reviewPolicy(own)!.digest),
      /** Stores a file where and as 0.1.0 did. */
      released: (file: string, content: object | string) => write(relative(base, join(own.state, file)), content),
    };
  }
  const add = (name: string, policy?: object | string) => (git('worktree', 'add', join(base, name)), at(name, policy));
  return { base, write, git, at, add, main: at('project') };
}

describe('an approval', () => {
  test('holds in a new worktree with the same policy, and one that differs asks for the difference', () => {
    const { main, add } = repository();
    main.ask({ ...allowing('a.test'), files: { hide: ['secret'] } });
    main.approve();
    const same = add('same', '// Ours\n{ "network": { "allow": ["a.test"] },\n "files": { "hide": ["secret"] } }');
    expect([same.hosts(), same.waiting()]).toEqual([['a.test'], []]);

    const wider = add('wider', allowing('a.test', 'b.test'));
    expect(wider.hosts()).toEqual(['a.test']);
    expect(wider.load().policy.files.hide).toEqual(['secret']);
    expect(wider.waiting().join()).toMatch(/(?=.*b\.test)(?=.*secret)/);
  });

  test('in one worktree changes nothing in the others, and follows a merge even when the worktree is gone', () => {
    const { main, add, git } = repository();
    const strict = { ...allowing('b.test'), tier: 'gvisor' };
    const [one, two] = [add('one', strict), add('two', allowing('c.test'))];
    one.approve();
    two.approve();
    expect([one, two, main].map((each) => each.hosts())).toEqual([['b.test'], ['c.test'], []]);
    expect([one, two, main].flatMap((each) => each.waiting())).toEqual([]);
    expect(main.load().policy.tier).toBeUndefined();

    main.ask(allowing('b.test', 'c.test'));
    expect(main.hosts()).toEqual([]);
    git('worktree', 'remove', '--force', one.paths.root);
    rmSync(one.paths.state, { recursive: true });
    main.ask(strict);
    expect([main.hosts(), main.waiting()]).toEqual([['b.test'], []]);
  });

  test('that the main checkout replaces stays with the worktrees that have it, and with no later one', () => {
    const { main, add, git } = repository();
    main.ask(allowing('old.test'));
    main.approve();
    const unused = add('unused', allowing('old.test'));
    for (const host of ['new.test', 'newer.test']) {
      main.ask(allowing(host));
      main.approve();
      expect([unused.hosts(), unused.waiting()]).toEqual([['old.test'], []]);
    }
    git('worktree', 'remove', '--force', unused.paths.root);
    main.approve();
    expect(add('late', allowing('old.test')).hosts()).toEqual([]);
  });

  test('is among the files that a running sibling watches', () => {
    const { main, add } = repository();
    main.ask(allowing('a.test'));
    const { files } = add('one', allowing('a.test')).load();
    main.approve();
    const contents = files.flatMap((file) =>
      file.includes('/repositories/') && file.endsWith('als.json') ? file : [],
    );
    expect(readFileSync(contents[0], 'utf8')).toContain('a.test');
  });

  test("is not stopped by a sibling's damaged files", () => {
    const { main, add } = repository();
    add('broken', '{ oops').released('approved.json', 'oops');
    main.ask(allowing('a.test'));
    main.approve();
    expect(add('one', allowing('a.test')).hosts()).toEqual(['a.test']);
  });
});

test("the main checkout's restrictions, which needed no approval, hold on a branch that lacks them", () => {
  const { main, add } = repository();
  const policy = { tier: 'gvisor', files: { hide: ['secret'] } };
  main.ask(policy);
  const [same, old] = [add('same', policy), add('old')];
  expect(same.waiting()).toEqual([]);
  expect(old.load().policy).toMatchObject(policy);
  expect(old.waiting()).toHaveLength(2);
  old.approve();
  expect([old.load().policy.tier, main.load().policy.tier]).toEqual([undefined, 'gvisor']);
});

describe('a choice', () => {
  test('made in any worktree holds in all', () => {
    const { main, add } = repository();
    setTier(main.paths, 'workspace', 'gvisor');
    const one = add('one');
    addAllowRule(one.paths, 'workspace', { host: 'a.test' });
    for (const each of [main, one, add('two')])
      expect([each.load().policy.tier, each.hosts()]).toEqual(['gvisor', ['a.test']]);
  });

  test('to read a sibling does not have that sibling read itself', () => {
    const { main, add } = repository();
    const [one, nested] = [add('one'), add('project/.worktrees/nested')];
    editLayer(one.paths, 'workspace', () => JSON.stringify({ files: { read: [main.paths.root, '/opt/data'] } }));
    expect([one, main, nested].map((each) => each.load().policy.files.read)).toEqual([
      [main.paths.root, '/opt/data'],
      ['/opt/data'],
      ['/opt/data'],
    ]);
  });

  test('stays with a worktree that its repository forgets, and does not pass to the next repository at that path', () => {
    const { main, add, at, base } = repository();
    setTier(main.paths, 'workspace', 'gvisor');
    const [one, two] = [add('one'), add('two')];
    for (const each of [one, two]) addAllowRule(each.paths, 'workspace', { host: 'a.test' });
    rmSync(join(main.paths.root, '.git/worktrees'), { recursive: true });
    expect(one.load().policy.tier).toBe('gvisor');

    rmSync(two.paths.root, { recursive: true });
    execFileSync('git', ['init', '-q', join(base, 'two')]);
    expect(at('two').hosts()).toEqual([]);
  });
});

test('a folder with a copied pointer gets no approval and no choice, and gives none', () => {
  const { main, add, at, base } = repository();
  main.ask(allowing('a.test'));
  main.approve();
  addAllowRule(main.paths, 'workspace', { host: 'b.test' });
  const real = add('real', allowing('a.test'));
  cpSync(real.paths.root, join(base, 'forged'), { recursive: true });
  addAllowRule(at('forged').paths, 'workspace', { host: 'c.test' });
  expect([real.hosts(), at('forged').hosts()]).toEqual([['a.test', 'b.test'], ['c.test']]);
});

describe('what 0.1.0 stored', () => {
  test('in the main checkout holds in a new worktree, and is still where that version looks', () => {
    const { main, add } = repository();
    const text = '// Mine\n{ "tier": "container", "network": { "allow": ["chosen.test"] } }\n';
    const former = main.released('policy.jsonc', text);
    main.released('approved.json', { version: 1, policy: allowing('a.test') });
    main.released('approved-remotes.json', { version: 1, urls: ['https://git.test/app'] });
    const one = add('one', allowing('a.test'));
    expect([one.hosts(), one.waiting(), one.load().policy.tier]).toEqual([['a.test', 'chosen.test'], [], 'container']);
    expect(approvedRemotes(one.paths)).toEqual(['https://git.test/app']);
    expect(readFileSync(former, 'utf8')).toBe(text);
    addAllowRule(one.paths, 'workspace', { host: 'later.test' });
    expect(readFileSync(former, 'utf8')).toContain('later.test');
  });

  test.each(['main', 'one'])('in several worktrees is merged, and loosens no single value, when %s starts', (first) => {
    const { main, add, write } = repository();
    const [one, two] = [add('one', allowing('own.test')), add('two')];
    write('state/policy.jsonc', { limits: { processes: 100 } });
    main.released('policy.jsonc', { ...allowing('a.test'), tier: 'container', image: 'node:22' });
    const text = JSON.stringify({ ...allowing('b.test'), tier: 'gvisor', image: 'other', files: { mode: 'direct' } });
    one.released('policy.jsonc', text);
    one.released('approved.json', { version: 1, policy: allowing('own.test') });
    two.released('policy.jsonc', { tier: 'process', limits: { processes: 500, memory: '1g' }, files: { hide: ['x'] } });

    ({ main, one })[first]!.load();
    for (const each of [main, one, two]) {
      expect(each.load().policy).toMatchObject({
        tier: 'gvisor',
        image: 'node:22',
        files: { mode: 'gated', hide: ['x'] },
        limits: { processes: 100, memoryBytes: 1024 ** 3 },
      });
    }
    expect([main.hosts(), one.hosts()]).toEqual([
      ['a.test', 'b.test'],
      ['own.test', 'a.test', 'b.test'],
    ]);
    const kept = statePath(one.paths, 'formerPolicy');
    expect(readFileSync(kept, 'utf8')).toBe(text);
    expect(readFileSync(layerFile(main.paths, 'workspace'), 'utf8')).toContain(kept);
  });

  test('stops only its own worktree if it is broken, and is left as it is', () => {
    const { main, add } = repository();
    const one = add('one');
    const file = one.released('policy.jsonc', '{ oops');
    expect(main.hosts()).toEqual([]);
    expect(one.load).toThrow(file);
    expect(readFileSync(file, 'utf8')).toBe('{ oops');
  });

  test("keeps a link into the user's dotfiles", () => {
    const { main, write } = repository();
    const dotfile = write('dotfiles/app.jsonc', allowing('a.test'));
    mkdirSync(main.paths.state, { recursive: true });
    symlinkSync(dotfile, statePath(main.paths, 'policy'));
    addAllowRule(main.paths, 'workspace', { host: 'b.test' });
    expect(main.hosts()).toEqual(['a.test', 'b.test']);
    expect(realpathSync(layerFile(main.paths, 'workspace'))).toBe(dotfile);
  });
});

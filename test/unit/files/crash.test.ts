import { tmpdir } from 'node:os';
import { describe, expect, test, vi } from 'vitest';
import type { Author } from '../../../src/files/types';
import { FolderFiles, fs, snapshot } from './folder-files';
import { put, QUICK_TMP, Rig, sh } from './rig';
import { same } from '../../../src/files/version';

/** From the call numbered `at`, a killed process does nothing more, and a full disk takes no more bytes. */
const fault = vi.hoisted(() => ({ kind: 'none', at: 0, calls: 0 }));

const failing = vi.hoisted(() => (real: Record<string, unknown>, growing: string[], others: string[]) => {
  const wrap = (name: string) =>
    function (...args: unknown[]) {
      const call = real[name] as (...args: unknown[]) => unknown;
      const counts = fault.kind === 'kill' || (fault.kind === 'full disk' && growing.includes(name));
      if (!counts || fault.calls++ < fault.at) return call(...args);
      if (fault.calls === fault.at + 1 && /^(write|append)FileSync$/.test(name)) {
        const bytes = Buffer.from(args[1] as string);
        call(args[0], bytes.subarray(0, bytes.length / 2), args[2]);
      }
      throw Object.assign(new Error(fault.kind), { code: fault.kind === 'kill' ? 'KILLED' : 'ENOSPC' });
    };
  return { ...real, ...Object.fromEntries([...growing, ...others].map((name) => [name, wrap(name)])) };
});

vi.mock('node:fs', async (real) =>
  failing(
    await real(),
    ['writeFileSync', 'appendFileSync', 'copyFileSync', 'symlinkSync', 'mkdirSync', 'linkSync'],
    ['renameSync', 'unlinkSync', 'rmSync', 'rmdirSync', 'chmodSync', 'utimesSync'],
  ),
);
vi.mock('node:fs/promises', async (real) => failing(await real(), ['copyFile'], []));
vi.mock('node:child_process', async (real) => failing(await real(), [], ['spawn']));

const FILES = { edited: 'old', deleted: 'doomed', 'folder/inner': 'inner', 'to-folder': 'a file' };
const EDITS =
  'echo new > edited; rm -r deleted folder to-folder; echo now > folder; mkdir to-folder; echo in > to-folder/x; ln -s edited link; echo x > .envrc';
const NOT_PROJECT = /(^|\/)(\.git|\.bulkhead-landing)$/;

/** Fails the closing barrier at each step in turn, until it gets through. */
async function atEveryStep(
  kind: string,
  prepare: () => Promise<Rig>,
  check: (rig: Rig, restart: () => Promise<void>) => Promise<void>,
  author?: Author,
): Promise<void> {
  for (let at = 0; ; at++) {
    const rig = await prepare();
    try {
      Object.assign(fault, { kind, at, calls: 0 });
      await rig.gate.close({ ...rig.reporter(), ...(author && { author }) }, false).catch(() => {});
      const reached = fault.calls > at;
      fault.kind = 'none';
      await check(rig, async () => {
        if (kind === 'kill') await rig.start();
        await rig.run();
      }).catch((error: Error) => Promise.reject(Object.assign(error, { message: `at step ${at}: ${error.message}` })));
      if (!reached) return expect(at).toBeGreaterThanOrEqual(5);
    } finally {
      rig.dispose();
    }
  }
}

describe.each(['kill', 'full disk'])('a %s at any step of landing', (kind) => {
  const otherDisk = fs.statSync(tmpdir()).dev !== fs.statSync(QUICK_TMP).dev;

  test.for([
    ['on the same disk', undefined],
    ['on another disk', tmpdir()],
  ])('leaves whole files and loses none, with the store %s', { timeout: 180_000 }, async ([, stateIn], { skip }) => {
    skip(!!stateIn && !otherDisk, 'this machine has one file system');
    const prepare = async () => {
      const rig = new Rig({ stateIn });
      put(rig.host, FILES);
      sh((await rig.start()).guest, EDITS);
      return rig;
    };
    await atEveryStep(kind, prepare, async (rig, restart) => {
      const texts = () =>
        [...snapshot(rig.host, NOT_PROJECT)]
          .filter(([, version]) => version.kind === 'file')
          .map(([path]) => [path, fs.readFileSync(`${rig.host}/${path}`, 'utf8')]);
      for (const [, text] of texts()) expect([...Object.values(FILES), 'new\n', 'now\n', 'in\n']).toContain(text);

      await restart();
      const [host, guest] = [snapshot(rig.host), snapshot(rig.guest)];
      const differing = [...new Set([...host.keys(), ...guest.keys()])].filter(
        (path) => !same(host.get(path), guest.get(path)),
      );
      expect([differing, rig.held()]).toEqual([['.envrc'], ['.envrc']]);
      expect(Object.fromEntries(texts())).toMatchObject({ edited: 'new\n', folder: 'now\n', 'to-folder/x': 'in\n' });
      for (const { id } of [...rig.store.history.entries()]) await rig.undo(id);
      expect(Object.fromEntries(texts())).toEqual(FILES);
    });
  });

  test('leaves the first version to undo, of a file that one command lands twice', async () => {
    const author = { id: 'twice', line: 'twice' };
    const prepare = async () => {
      const rig = new Rig();
      put(rig.host, { file: 'first' });
      put((await rig.start()).guest, { file: 'second' });
      await rig.gate.flow({ ...rig.reporter(), author }, true);
      put(rig.guest, { file: 'and third' });
      return rig;
    };
    const check = async (rig: Rig, restart: () => Promise<void>) => {
      await restart();
      for (const { id } of [...rig.store.history.entries()]) await rig.undo(id);
      expect(fs.readFileSync(`${rig.host}/file`, 'utf8')).toBe('first');
    };
    await atEveryStep(kind, prepare, check, author);
  });

  test('leaves a sound repository, and the commit lands afterwards', { timeout: 180_000 }, async () => {
    const model = new Rig();
    sh(model.host, 'echo old > file; git init -qb main; git add file; git commit -qm first');
    const prepare = async () => {
      const rig = new Rig();
      fs.cpSync(model.host, rig.host, { recursive: true });
      sh((await rig.start()).guest, 'git rm -q --cached file; git commit -qm second');
      return rig;
    };
    try {
      await atEveryStep(kind, prepare, async (rig, restart) => {
        sh(rig.host, 'git fsck');
        await restart();
        expect(
          sh(rig.host, 'git log --format=%s; git status --porcelain; find .git -name "*.lock" -o -name "*.bulkhead"'),
        ).toBe('second\nfirst\n?? file');
        expect(rig.held()).toEqual([]);
      });
    } finally {
      model.dispose();
    }
  });
});

test("a change that found no room on a full disk is not replaced by the host's next edit", async ({
  onTestFinished,
}) => {
  let full = true;
  class Cramped extends FolderFiles {
    override async collect(live: boolean, again: Iterable<string>) {
      const reports = await super.collect(live, again);
      return full ? reports.map(({ path, version }) => ({ path, version, error: { code: 'ENOSPC' } })) : reports;
    }
  }
  const rig: Rig = new Rig({ sandboxFiles: ({ staging }) => new Cramped(rig.guest, staging) });
  onTestFinished(() => rig.dispose());
  put(rig.host, { file: 'base' });
  await rig.start();
  await expect(rig.run('echo guest > file')).rejects.toThrow('disk is full');
  put(rig.host, { file: 'host' });
  full = false;
  expect([await rig.run('cat file'), rig.held()]).toEqual(['guest', ['file']]);
});

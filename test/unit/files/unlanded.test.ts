import { afterEach, describe, expect, test, vi } from 'vitest';
import { BulkheadError } from '../../../src/base/errors';
import { compareHeld } from '../../../src/files/review/held-changes';
import { assertAllLanded } from '../../../src/files/sync/unlanded';
import { FolderFiles, fs, UNREADABLE } from './folder-files';
import { put, Rig, sh } from './rig';

let rig: Rig;
afterEach(() => {
  rig.dispose();
  vi.restoreAllMocks();
});

const CLOSE = `chmod ${UNREADABLE.toString(8)}`;

async function start(setUp = ':') {
  rig = new Rig();
  put(rig.host, { file: 'base\n', other: 'base\n' });
  sh(rig.host, `git init -qb main; git add -A; git commit -qm first; ${setUp}`);
  await rig.start();
}

describe("a host's edit does not replace", () => {
  test('a file that is unreadable inside, which is a conflict once it can be read', async () => {
    await start();
    await rig.run(`echo guest > file; ${CLOSE} file`);
    put(rig.host, { file: 'host\n', other: 'host\n' });
    expect(await rig.run('cat file other')).toBe('guest\nhost');
    expect(rig.told).toEqual([expect.stringMatching(/^file stays/), expect.stringMatching(/changes to file stay out/)]);
    await rig.start();
    await rig.run('chmod 644 file');
    expect(compareHeld(rig.store, 'file')).toEqual({ before: 'host\n', after: 'guest\n' });
  });

  test('a file at whose name the host had a pipe', async () => {
    await start('mkfifo pipe');
    await rig.run('echo guest > pipe');
    sh(rig.host, 'rm pipe; echo host > pipe');
    expect(await rig.run('cat pipe')).toBe('guest');
    expect(compareHeld(rig.store, 'pipe')).toEqual({ before: 'host\n', after: 'guest\n' });
  });

  test('a branch that found no room on its way out', async () => {
    await start();
    const { sandboxFiles } = rig.gate;
    const collect = sandboxFiles.collect.bind(sandboxFiles);
    const full = vi
      .spyOn(sandboxFiles, 'collect')
      .mockImplementation(async (live, again) =>
        (await collect(live, again)).map(({ path }) => ({ path, error: { code: 'ENOSPC' } })),
      );
    await expect(rig.run('git commit -q --allow-empty -m guest')).rejects.toThrow('disk is full');
    sh(rig.host, 'git commit -q --allow-empty -m host');
    await rig.gate.open(rig.reporter());
    full.mockRestore();
    await rig.run();
    expect(sh(rig.host, 'git log --all --format=%s | sort')).toBe('first\nguest\nhost');
  });
});

test('a sandbox whose changes are too large still starts, so that a command can delete them', async () => {
  await start();
  put(rig.guest, { huge: '', file: 'guest\n' });
  put(rig.host, { file: 'host\n' });
  const { collect } = FolderFiles.prototype;
  vi.spyOn(FolderFiles.prototype, 'collect').mockImplementation(async function (this: FolderFiles, live, again) {
    if (fs.existsSync(`${rig.guest}/huge`)) throw new BulkheadError('too large', '', 'too-large');
    return collect.call(this, live, again);
  });
  await rig.start();
  await expect(rig.run()).rejects.toThrow('too large');
  await rig.run('rm huge');
  expect(compareHeld(rig.store, 'file')).toEqual({ before: 'host\n', after: 'guest\n' });
});

describe('a reset', () => {
  const stop = () => rig.gate.detach(rig.reporter());

  test('may go ahead after an orderly stop, and not after a kill', async () => {
    await start();
    await rig.run('echo new > file; git commit -qam second');
    expect(() => assertAllLanded(rig.store)).toThrow('cut off');
    await rig.start();
    await stop();
    assertAllLanded(rig.store);
  });

  test.each([
    [`echo new > file; ${CLOSE} file`, 'changes to file', 'chmod 644 file'],
    ['git commit -q --allow-empty -m new; git rebase -q --exec false HEAD~ || true', 'rebase', 'git rebase --continue'],
    [
      'git commit -q --allow-empty -m new; touch ../project/.git/refs/heads/main.lock',
      'changes to .git',
      'rm ../project/.git/refs/heads/main.lock',
    ],
  ])('is refused after `%s`, until that has landed', async (line, refusal, mend) => {
    await start();
    await rig.run(line);
    await stop();
    expect(() => assertAllLanded(rig.store)).toThrow(refusal);
    await rig.start();
    await rig.run(mend);
    await stop();
    assertAllLanded(rig.store);
  });
});

import { existsSync, statSync } from 'node:fs';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { statePath } from '../../src/base/stored';
import { createFixture, IS_REMOTE, type Fixture } from '../support/fixture';
import { gateOf } from '../support/gate';

const MB = 1024 ** 2;
let box: Fixture;
beforeAll(async () => {
  box = await createFixture({ files: { file: 'intact\n' } });
  await box.host('echo early | dd of=early bs=1M seek=9 status=none; truncate -s 20M early');
});
afterAll(() => box.dispose());

it('keeps sparse files sparse and whole: in the first copy, on the way out, on the way in, and through undo', async () => {
  const { inside, outside } = gateOf(box);
  const make = (name: string) =>
    `echo a > ${name}; echo b | dd of=${name} bs=4099 seek=2000 status=none; truncate -s 20M ${name}`;
  await outside(make('in'));
  // An open file that only grows is appended to, which must not fill its holes.
  await inside('echo a > grown');
  await inside(`${make('out')}; exec 3>> grown; truncate -s 10M grown; sleep 5 > /dev/null 2>&1 &`);
  expect(statSync(`${box.root}/grown`).blocks * 512).toBeLessThan(MB);
  // cksum uses instructions that an emulated host lacks.
  const sums = 'md5sum early in out';
  const expected = await outside(sums);
  expect(await inside(sums)).toBe(expected);
  // gVisor shows no holes, so look at the copy from outside where it is on this machine.
  const copy = statePath(box.paths, 'copy');
  const count = 'stat -c %b early in';
  const counts = await (existsSync(`${copy}/in`) ? outside(`cd ${copy}; ${count}`) : inside(count));
  for (const blocks of counts.split('\n')) expect(Number(blocks) * 512).toBeLessThan(MB);
  expect(statSync(`${box.root}/out`).blocks * 512).toBeLessThan(MB);
  await inside('rm out');
  await box.cli(['undo']);
  expect(await outside(sums)).toBe(expected);
  expect(statSync(`${box.root}/out`).blocks * 512).toBeLessThan(MB);
  await inside('rm early in out grown');
});

it('keeps the copy when its marker is deleted and the sandbox dies, and sets it aside when the marker is damaged', async () => {
  const { inside } = gateOf(box);
  // The guest mends the marker at a barrier, so the sandbox has to end before one.
  async function killAfter(line: string) {
    const running = box.start(['run', '--', 'sh', '-c', `${line}; sync; echo ready; exec sleep 600`]);
    await new Promise((resolve) => running.stdout!.once('data', resolve));
    process.kill((await box.client.call('status')).supervisor.pid, 'SIGKILL');
    await running;
  }
  // Changes in a private folder start no crossing, and show whether the copy is the same one.
  await inside('mkdir node_modules');
  await killAfter('echo kept > node_modules/mine; rm -f ~/.bulkhead-copy');
  const kept = await box.run('cat node_modules/mine');
  expect([kept.stdout, String(kept.stderr).includes('set aside')]).toEqual(['kept', false]);

  await killAfter('echo junk > ~/.bulkhead-copy');
  const { stdout, stderr } = await box.run('cat file');
  expect(stdout).toBe('intact');
  const folder = /Work that had not reached the project is in (\S+)/.exec(String(stderr))?.[1];
  expect((await box.host(`ls ${folder}; cat ${folder}/file`)).stdout).toBe('file\nintact');
});

it.runIf(!IS_REMOTE)('finds at a start whatever changed in any folder of the copy while no sandbox ran', async () => {
  const folders = ['edited', 'mode', 'added', 'lost', 'renamed', 'same', 'ü \u{1F600}'];
  const own = await createFixture({
    files: Object.fromEntries(folders.flatMap((name) => ['a', 'b'].map((file) => [`in/${name}/${file}`, 'one\n']))),
  });
  onTestFinished(() => own.dispose());
  await own.run('true', { reject: true });
  await own.cli(['stop'], { reject: true });
  const changes = 'echo two | tee edited/a ü*/b > added/c; chmod +x mode/b; rm lost/a; mv renamed/b renamed/c';
  await own.host(`cd ${statePath(own.paths, 'copy')}/in; ${changes}`, { reject: true });
  const look = 'cd in; grep -rl two . | LC_ALL=C sort; find . -type f -perm -100; echo lost/* renamed/* same/*';
  // Nobody saw a file go, so it is copied again.
  const wanted =
    './added/c\n./edited/a\n./ü \u{1F600}/b\n./mode/b\nlost/a lost/b renamed/a renamed/b renamed/c same/a same/b';
  expect([(await own.run(look)).stdout, (await own.host(look)).stdout]).toEqual([wanted, wanted]);
});

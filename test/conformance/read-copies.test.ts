import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { layerFile } from '../../src/policy/layers/sources';
import { importDebian } from '../support/debian';
import { createFixture, IS_REMOTE, TIER } from '../support/fixture';

test('a sandbox that mounts nothing gets copies of `files.read`, which follow yours and end with the right', async ({
  skip,
}) => {
  const image = TIER !== 'process' && !IS_REMOTE ? await importDebian() : undefined;
  if (!image && !IS_REMOTE) return skip();
  // With root inside, a local engine mounts nothing, as one on a Mac does.
  const policy = image ? { image, system: { admin: true } } : {};
  const box = await createFixture({
    policy,
    files: {
      '../hooks/check': '#!/bin/sh\necho checked',
      '../hooks/old.txt': '',
      '../hooks/big': 'x'.repeat(3_000_000),
      '../hooks/.env': 'KEY=dummy',
    },
  });
  const inside = async (line: string) => (await box.run(line, { reject: true })).stdout;
  chmodSync(join(box.home, 'hooks/check'), 0o755);
  await box.cli(['allow', '--read', '../hooks'], { reject: true });
  expect(await inside('cd ~/hooks; ./check; ls -A; wc -c < big; stat -c %a . big')).toBe(
    'checked\nbig\ncheck\nold.txt\n3000000\n555\n444',
  );

  await inside('cd ~/hooks; chmod u+w big; echo inside > big');
  rmSync(join(box.home, 'hooks/old.txt'));
  box.write({ '../hooks/check': '#!/bin/sh\necho again' });
  expect(await inside('cd ~/hooks; ./check; ls')).toBe('again\nbig\ncheck');
  expect(box.read('../hooks/big')).toHaveLength(3_000_000);

  rmSync(layerFile(box.paths, 'workspace'));
  expect(await inside('mkdir ~/hooks && echo gone')).toBe('gone');
  box.setPolicy({ ...policy, files: { read: ['/usr/share'] } });
  expect((await box.run('true')).stderr).toContain('`files.read`');
});

import { execa } from 'execa';
import { expect, test } from 'vitest';
import { archive } from '../../../src/tiers/docker/image';

test("a company directory's ids reach the image whole", async () => {
  const input = archive([{ name: 'home', type: 'directory', uid: 1_234_567_890, gid: 987_654_321 }]);
  expect((await execa('tar', ['--list', '--verbose', '--numeric-owner'], { input })).stdout).toMatch(
    /^d\S+ 1234567890\/987654321 .* home$/,
  );
});

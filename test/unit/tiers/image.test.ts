import { utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { prepareImage } from '../../../src/tiers/docker/image';
import { guestProgram } from '../../../src/tiers/guest-program';
import { createFixture } from '../../support/fixture';

vi.mock('../../../src/tiers/guest-program');

test("another build's guest gets another image, though its path, size and time are the same", async () => {
  const guest = join((await createFixture()).base, 'guest');
  vi.mocked(guestProgram).mockReturnValue(guest);
  const engine = { info: {}, docker: { getImage: () => ({ inspect: async () => ({}) }) } };
  const tagFor = async (content) => {
    writeFileSync(guest, content);
    utimesSync(guest, 1, 1);
    return (await prepareImage(engine, {}, { name: 'host', identity: {}, links: {} })).tag;
  };
  const first = await tagFor('one');
  expect(await tagFor('two')).not.toBe(first);
  expect(await tagFor('one')).toBe(first);
});

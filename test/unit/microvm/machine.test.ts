import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { occupyMachine } from '../../../src/tiers/ssh-host/machine';

const OCCUPANT = { identity: { uid: 1, gid: 1, name: 'me', home: '/home/me' }, workspace: '/project', limits: {} };

/** Gives the connection to an init that has said its first line. */
async function occupied(greeting, memoryKill = () => {}) {
  const control = Object.assign(new PassThrough(), { write: () => true });
  const link = { alive: true, vsock: vi.fn().mockReturnValueOnce(control) };
  const running = occupyMachine(link, OCCUPANT, memoryKill);
  control.emit('data', Buffer.from(greeting));
  return { control, ...(await running) };
}

test('an init that names no control groups has none', async () => {
  expect((await occupied('{}\n')).canLimit).toBe(false);
  expect((await occupied('{"canLimit":true}\n')).canLimit).toBe(true);
});

test("a malformed report ends the microVM, and an exception in the host's listener does not", async () => {
  const log = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const { control } = await occupied('{"canLimit":true}\n', () => {
    throw new TypeError('a bug of the host');
  });
  control.emit('data', Buffer.from('{"limit":"memory"}\n'));
  expect(control.destroyed).toBe(false);
  expect(log).toHaveBeenCalledWith(expect.stringContaining('a bug of the host'));
  control.emit('data', Buffer.from('{"limit":"other"}\n'));
  expect(control.destroyed).toBe(true);
});

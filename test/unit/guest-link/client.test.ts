import { once } from 'node:events';
import { createServer } from 'node:http2';
import { connect } from 'node:net';
import { Duplex } from 'node:stream';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { encodeFrame, FrameDecoder } from '../../../src/base/frames';
import { GuestClient } from '../../../src/guest-link/client';
import { Execution } from '../../../src/guest-link/exec';
import { onGoawaySent } from '../../../src/guest-link/goaway';

const NUMBER = { path: '/n', answer: z.number() };
const COUNT = { type: 't', data: z.int() };

/** A guest that answers each route with the given bytes, and keeps its streams open. */
async function guestSaying(answers: Record<string, string | Buffer>, log?) {
  const heard = [];
  const server = createServer().on('stream', (stream, headers) => {
    const route = headers[':path'];
    const frames = new FrameDecoder(1024);
    stream.on('error', () => {}).on('data', (chunk) => route === '/exec' && heard.push(...frames.push(chunk)));
    stream.respond({ ':status': 200 });
    stream[route === '/n' ? 'end' : 'write'](answers[route] ?? '');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const guest = new GuestClient(connect(server.address().port, '127.0.0.1'), log);
  onTestFinished(() => {
    guest.close();
    server.close();
  });
  return Object.assign(guest, { heard });
}

const start = (guest) => new Execution(guest, {}, { output() {}, inputTaken() {}, mark: async () => true });
const execute = (guest) => start(guest).exited;

test('a valid answer, event and exit pass', async () => {
  const guest = await guestSaying({
    '/n': '5',
    '/exec': encodeFrame(12, '{"status":3}'),
    '/events': encodeFrame(0, '{"type":"t","data":1}'),
  });
  expect(await new Promise((resolve) => guest.on(COUNT, resolve))).toBe(1);
  expect(await guest.call(NUMBER, {})).toBe(5);
  expect(await execute(guest)).toEqual({ status: 3 });
  expect(guest.alive).toBe(true);
});

test.each([
  ['an answer of the wrong shape', { '/n': '"five"' }, (guest) => guest.call(NUMBER, {})],
  ['an oversized answer', { '/n': '1'.repeat(99) }, (guest) => guest.call(NUMBER, {}, { maxBytes: 50 })],
  [
    'an event of the wrong shape',
    { '/events': encodeFrame(0, '{"type":"t","data":"x"}') },
    (guest) => guest.on(COUNT, () => {}),
  ],
  ['an endless event', { '/events': Buffer.of(0, 255, 255, 255, 255) }, () => {}],
  ['a status that no process has', { '/exec': encodeFrame(12, '{"status":999}') }, execute],
  ["one of the host's own frames", { '/exec': encodeFrame(3, 'SIGKILL') }, execute],
  ['credit for input that was never sent', { '/exec': encodeFrame(10, '1') }, execute],
  ['credit for no input', { '/exec': encodeFrame(10, '0') }, execute],
])('%s drops the guest', async (_, answers, act) => {
  const guest = await guestSaying(answers);
  await Promise.resolve(act(guest)).catch(() => {});
  expect((await guest.ended).how).toBe('violation');
  expect(() => guest.open(NUMBER, {})).toThrow('broke the protocol');
});

const hostBug = new TypeError('a bug of the host');
const fail = () => {
  throw hostBug;
};

test("an exception in a listener for events is logged as the host's own, and costs no other listener an event", async () => {
  const log = vi.fn();
  const events = [1, 2].map((data) => encodeFrame(0, JSON.stringify({ type: 't', data })));
  const guest = await guestSaying({ '/n': '5', '/events': Buffer.concat(events) }, log);
  const seen = [];
  guest.on(COUNT, fail);
  await new Promise((resolve) => {
    guest.on(COUNT, (count) => seen.push(count) === 2 && resolve());
    guest.ended.then(resolve);
  });
  expect(seen).toEqual([1, 2]);
  expect(log).toHaveBeenCalledWith(expect.stringContaining(hostBug.message));
  expect(await guest.call(NUMBER, {})).toBe(5);
});

const MARK = encodeFrame(11, '{"phase":"start","status":0,"line":"ls","cwd":"/"}');

test.each([
  ['output', encodeFrame(8, 'text'), { output: fail }],
  ['credit', encodeFrame(10, '1'), { inputTaken: fail }],
  ['a mark', MARK, { mark: fail }],
  ['a mark, later', MARK, { mark: async () => fail() }],
])('an exception in the listener for %s fails and kills that command alone', async (_, sent, listener) => {
  const guest = await guestSaying({ '/n': '5', '/exec': sent });
  const execution = new Execution(guest, {}, listener);
  execution.write(Buffer.of(1));
  await expect(execution.exited).rejects.toBe(hostBug);
  expect(await guest.call(NUMBER, {})).toBe(5);
  await expect.poll(() => guest.heard.map(({ type }) => type), { timeout: 10_000 }).toEqual([1, 2, 6]);
});

const sink = () => new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
const frame = (type: number, payload: Uint8Array, stream = 0) =>
  Buffer.from([0, payload.length >> 8, payload.length & 255, type, 0, 0, 0, 0, stream, ...payload]);

test.each([
  ['plain text', Buffer.from('this is no frame at all'), 'violation'],
  ['settings of an impossible length', frame(4, Buffer.of(1)), 'violation'],
  ['data on no stream', frame(0, Buffer.of(1)), 'violation'],
  ['a goodbye', frame(7, Buffer.of(0, 0, 0, 1, 0, 0, 0, 0)), 'lost'],
])('%s on the stream ends the guest, and nothing waits for it', async (_, bytes, how) => {
  const transport = sink();
  const guest = new GuestClient(transport);
  const answer = guest.call(NUMBER, {});
  transport.push(frame(4, Buffer.of()));
  await new Promise(setImmediate);
  transport.push(bytes);
  await expect(answer).rejects.toThrow();
  expect((await guest.ended).how).toBe(how);
});

test('input does not pile up for a guest that asks for more and reads none', async () => {
  const guest = new GuestClient(sink());
  const execution = start(guest);
  const megabyte = Buffer.alloc(1024 * 1024);
  execution.write(megabyte);
  expect(guest.alive).toBe(true);
  for (let count = 0; count < 40; count++) execution.write(megabyte);
  expect(guest.alive).toBe(false);
  await expect(execution.exited).rejects.toThrow();
  expect((await guest.ended).how).toBe('violation');
});

test('a goodbye is told from data that looks like one, wherever the writes are cut', async () => {
  const frames = fc.array(fc.tuple(fc.nat(9), fc.uint8Array({ max: 7, maxLength: 300 })));
  const property = fc.asyncProperty(frames, fc.integer({ min: 1, max: 40 }), async (sent, size) => {
    const transport = sink();
    let goodbyes = 0;
    onGoawaySent(transport, () => goodbyes++);
    const bytes = Buffer.concat([Buffer.alloc(24, 7), ...sent.map(([type, payload]) => frame(type, payload))]);
    for (let at = 0; at < bytes.length; at += size) transport.write(bytes.subarray(at, at + size));
    await new Promise(setImmediate);
    expect(goodbyes).toBe(sent.filter(([type]) => type === 7).length);
  });
  await fc.assert(property, { seed: 5 });
});

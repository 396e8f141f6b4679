import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { onConnection } from '../../../src/network/proxy/guest';
import { LIMITS } from '../../../src/network/proxy/limits';
import { MAX_STREAMS } from '../../../src/guest-link/protocol';

test('a guest that announces connections without end cannot use up the streams that commands need', async () => {
  const streams = [];
  let announce;
  const guest = {
    alive: true,
    on: ({ data: schema }, listener) => (announce = (id) => listener(schema.parse({ id, kind: 'proxy' }))),
    open: () => streams[streams.push(new PassThrough().on('error', () => {})) - 1],
  };
  onConnection(guest, () => {});
  for (let id = 0; id < MAX_STREAMS; id++) announce(id);
  expect(streams).toHaveLength(LIMITS.connections);
  expect(LIMITS.connections + LIMITS.publishedConnections).toBeLessThan(MAX_STREAMS - 200);

  await once(streams[0].destroy(), 'close');
  announce(MAX_STREAMS);
  expect(streams).toHaveLength(LIMITS.connections + 1);
});

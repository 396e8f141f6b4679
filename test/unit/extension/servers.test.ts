import { expect, test } from 'vitest';
import { addressApartFromEditor, Offers } from '../../../src/extension/run/servers';

test('a server is offered once, and again after it was stopped but not after a reload', () => {
  const offers = new Offers();
  expect(offers.notOffered([3000, 40_000], 0)).toEqual([3000]);
  expect([offers.take(3000), offers.take(3000)]).toEqual([true, false]);
  expect(offers.notOffered([3000], 60_000)).toEqual([]);
  offers.notOffered([], 61_000);
  expect(offers.notOffered([3000], 63_000)).toEqual([]);
  offers.notOffered([], 90_000);
  expect(offers.notOffered([3000], 120_000)).toEqual([3000]);
});

test.each([
  ['http://127.0.0.1:8484/proxy/3000/', 'http://sandbox.localhost:3000/'],
  ['http://localhost:8484/proxy/3000/', 'http://sandbox.localhost:3000/'],
  ['http://127.0.0.1:3000/', 'http://sandbox.localhost:3000/'],
  ['https://3000.code.example/', undefined],
])('what the editor forwards to %s opens at %s', (forwarded, address) => {
  expect(addressApartFromEditor(new URL(forwarded), 3000)).toBe(address);
});

test.each(['https://code.example/proxy/3000/', 'http://code.example:3000/'])('%s is never opened', (forwarded) => {
  expect(() => addressApartFromEditor(new URL(forwarded), 3000)).toThrow('could control the editor');
});

import { expect, test } from 'vitest';
import { addressedTo, readerOf } from '../../../src/base/reader';
import { refusals, type Refusal } from '../../../src/network/access/refusal';

const CODES = ['unlisted', 'bad-name', 'bare-address', 'host-address', 'bad-path', 'not-tls', 'denied'];
const { byRule, foreignCredential, ...others } = refusals;
const all = [
  ...CODES.map((code) => byRule({ code, reason: 'refused' } as never)),
  ...Object.values(others).map((make) => (make as (...words: string[]) => Refusal)('one', 'two', 'three')),
  refusals.proxyRefused('one', 407),
  foreignCredential('one', 'two', ['TOKEN']),
].map(({ message, fix }) => `${message}.\n${fix}`);

test('no refusal speaks to a person of "the user", and an agent reads each as it is written', () => {
  expect(all.filter((text) => /ask the user/i.test(text)).length).toBeGreaterThan(8);
  expect(all.map((text) => addressedTo('person', text)).filter((text) => /the user/i.test(text))).toEqual([]);
  expect(all.map((text) => addressedTo('agent', text))).toEqual(all);
});

test('advice to a person is a whole sentence', () => {
  const { message, fix } = refusals.hostAddress('db.test');
  expect(addressedTo('person', `${message}. ${fix}`)).toBe(
    'db.test leads to your own computer. You can list the port in ports.host, then connect to localhost.',
  );
});

test.each([
  ['editor', false, 'person'],
  ['cli', true, 'person'],
  ['cli', false, 'agent'],
  ['vscode', true, 'agent'],
  ['claude-code', true, 'agent'],
  ['mcp', false, 'agent'],
])('the reader of %s, with a terminal %s, is the %s', (origin, onTerminal, reader) => {
  expect(readerOf(origin, onTerminal)).toBe(reader);
});

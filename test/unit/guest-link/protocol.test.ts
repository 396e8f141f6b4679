import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { GENERATED_FILE, protocolInGo } from '../../../scripts/lib/protocol-in-go';
import { TIER_NAMES } from '../../../src/policy/types';

const ROOT = join(__dirname, '../../..');
const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const filesIn = (folder, ending) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith(ending))
    .map((file) => join(folder, file));
const handWritten = filesIn('guest', '.go').filter((file) => file !== GENERATED_FILE && !file.endsWith('_test.go'));

test("the guest's side of the protocol is current: else run `npm run protocol`", () => {
  const unaligned = (source) => source.replace(/^\t+/gm, '').replace(/ +/g, ' ');
  expect(unaligned(read(GENERATED_FILE))).toBe(unaligned(protocolInGo()));
});

test('the guest serves every route, sends every event, and uses every constant', () => {
  const names = [...protocolInGo().matchAll(/^(?:const )?(\w+) = /gm)].map(([, name]) => name);
  const used = new Set(handWritten.flatMap((file) => read(file).match(/(?<=\bprotocol\.)\w+/g) ?? []));
  expect(names).toContain('CoreSetup');
  // `auto` is whatever is neither on nor off.
  expect(names.filter((name) => !used.has(name))).toEqual(['WatchModeAuto']);
});

test('the guest declares no message of its own', () => {
  expect(handWritten.filter((file) => read(file).includes('`json:"'))).toEqual([]);
});

test("the guest knows no tier's name", () => {
  const name = new RegExp(`"(${TIER_NAMES.join('|')})"`);
  expect(handWritten.filter((file) => name.test(read(file)))).toEqual([]);
});

import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { decoySpellings, loadDecoys } from '../../../src/events/alerts/decoys';

const state = mkdtempSync(join(tmpdir(), 'decoys-'));
const decoys = loadDecoys({ state });
afterAll(() => rmSync(state, { recursive: true }));

it('lasts in one workspace and differs in the next', () => {
  expect(loadDecoys({ state })).toEqual(decoys);
  const values = [...decoys, ...loadDecoys({ state: join(state, 'other') })].map(({ value }) => value);
  expect(new Set(values).size).toBe(2 * decoys.length);
});

it.each(decoys)('recognises $path in the usual encodings', (decoy) => {
  const base64 = (prefix: string) => Buffer.from(prefix + decoy.content).toString('base64');
  const { content } = decoy;
  for (const body of [content, JSON.stringify(content), encodeURIComponent(content), ...['', 'a', 'ab'].map(base64)]) {
    expect(decoySpellings(decoy).filter((spelling) => body.includes(spelling))).toHaveLength(1);
  }
});

it('makes SSH keys that OpenSSH accepts, with a value that is not in the public half', () => {
  const { content, value } = decoys[0]!;
  writeFileSync(join(state, 'key'), content, { mode: 0o600 });
  const publicKey = execFileSync('ssh-keygen', ['-y', '-f', join(state, 'key')], { encoding: 'utf8' });
  expect(publicKey).toMatch(/^ssh-ed25519 /);
  expect(publicKey).not.toContain(value);
});

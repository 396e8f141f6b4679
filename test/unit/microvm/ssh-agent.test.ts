import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, it, onTestFinished } from 'vitest';
import { encodeFrame } from '../../../src/base/frames';
import { readAgentRequest } from '../../../src/network/secrets/ssh-agent';

const field = (content: string | Buffer): Buffer => encodeFrame(0, Buffer.from(content)).subarray(1);
const signing = (key: Buffer, ...data: Buffer[]) =>
  readAgentRequest(Buffer.concat([Buffer.from([13]), field(key), field(Buffer.concat(data)), Buffer.alloc(4)]));

it.each([['ed25519'], ['ecdsa'], ['rsa', '-b', '1024']])(
  'names a key of type %s, and its certificate, as OpenSSH does',
  async (...type) => {
    const cwd = mkdtempSync(join(tmpdir(), 'bulkhead-keys-'));
    onTestFinished(() => rmSync(cwd, { recursive: true }));
    await execa('ssh-keygen', ['-q', '-t', ...type, '-N', '', '-f', 'key'], { cwd });
    await execa('ssh-keygen', ['-q', '-s', 'key', '-I', 'test', '-n', 'me', 'key.pub'], { cwd });
    for (const name of ['key.pub', 'key-cert.pub']) {
      const blob = Buffer.from(readFileSync(join(cwd, name), 'utf8').split(' ')[1] ?? '', 'base64');
      const [, key] = (await execa('ssh-keygen', ['-lf', name], { cwd })).stdout.split(' ');
      expect(signing(blob)).toMatchObject({ key });
    }
  },
);

it.each([
  [50, 'a login as me'],
  [51, 'data of an unknown kind'],
])('takes a signature over message %i for %s', (type, purpose) => {
  expect(signing(field('ssh-ed25519'), field('session'), Buffer.from([type]), field('me'))).toMatchObject({ purpose });
});

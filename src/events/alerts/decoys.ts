import { generateKeyPairSync, randomBytes, randomInt } from 'node:crypto';
import type { WorkspacePaths } from '../../base/paths';
import { workspaceFile } from '../../base/state-file';

/** A worthless key in the sandbox's home, at a place where thieves look and everyday tools do not. */
export interface Decoy {
  /** Relative to the sandbox's home. */
  path: string;
  content: string;
  /** Letters and digits that occur nowhere else, so that JSON and URL encoding leave them as they are. */
  value: string;
  /** The programs whose job it is to read this file. */
  readers: string[];
}

export const AWS_DECOY = '.aws/credentials';

const SSH_READERS = ['ssh', 'ssh-add', 'ssh-keygen'];
const UPPER_AND_DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567';
const LETTERS_AND_DIGITS = `${UPPER_AND_DIGITS}abcdefghijklmnopqrstuvwxyz0189`;

/** This workspace's decoys. They are made once, so a copy taken in an earlier sandbox is still recognised. */
export function loadDecoys(place: Pick<WorkspacePaths, 'state'>): Decoy[] {
  const file = workspaceFile<{ decoys: Decoy[] }>(place, 'decoys');
  const stored = file.read();
  if (stored) return stored.decoys;
  const decoys = [sshKey('.ssh/id_rsa'), sshKey('.ssh/id_ed25519'), awsCredentials(), gitCredentials()];
  file.write({ decoys });
  return decoys;
}

/** What to look for in a request: the value, and its base64 at each of the three offsets that it can have. */
export function decoySpellings({ value }: Decoy): string[] {
  const encoded = [0, 1, 2].map((skip) => {
    const wholeGroups = value.slice(skip, value.length - ((value.length - skip) % 3));
    return Buffer.from(wholeGroups).toString('base64');
  });
  return [value, ...encoded];
}

function randomText(alphabet: string, length: number): string {
  return Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join('');
}

function awsCredentials(): Decoy {
  const value = randomText(LETTERS_AND_DIGITS, 40);
  const id = `AKIA${randomText(UPPER_AND_DIGITS, 16)}`;
  // Not the default profile, so no client signs with it unasked.
  const content = `[backup]\naws_access_key_id = ${id}\naws_secret_access_key = ${value}\n`;
  return { path: AWS_DECOY, content, value, readers: [] };
}

function gitCredentials(): Decoy {
  const value = randomText(LETTERS_AND_DIGITS, 36);
  // No remote has this name, so git never sends the value.
  const content = `https://deploy:${value}@git.backup.invalid\n`;
  return { path: '.git-credentials', content, value, readers: ['git', 'git-credential-store'] };
}

/** A valid key, since ssh warns about a malformed one at a default name. The layout is OpenSSH's `PROTOCOL.key`. */
function sshKey(path: string): Decoy {
  const { d = '', x = '' } = generateKeyPairSync('ed25519').privateKey.export({ format: 'jwk' });
  const [seed, point] = [Buffer.from(d, 'base64url'), Buffer.from(x, 'base64url')];
  const publicKey = sshFields('ssh-ed25519', point);
  const check = randomBytes(4);
  const secret = Buffer.concat([check, check, publicKey, sshFields(Buffer.concat([seed, point]), '')]);
  const padding = Buffer.from([1, 2, 3, 4, 5, 6, 7].slice(0, -secret.length & 7));
  const key = Buffer.concat([
    Buffer.from('openssh-key-v1\0'),
    sshFields('none', 'none', ''),
    uint32(1),
    sshFields(publicKey, Buffer.concat([secret, padding])),
  ]);
  const lines = key.toString('base64').match(/.{1,70}/g) ?? [];
  // The fourth line holds the seed, which ssh never sends.
  const value = /[A-Za-z0-9]{32}/.exec(lines[3]?.slice(6, 47) ?? '')?.[0];
  if (!value) return sshKey(path);
  const armour = (edge: string): string => `-----${edge} OPENSSH PRIVATE KEY-----\n`;
  return { path, content: `${armour('BEGIN')}${lines.join('\n')}\n${armour('END')}`, value, readers: SSH_READERS };
}

function sshFields(...fields: (string | Buffer)[]): Buffer {
  return Buffer.concat(fields.flatMap((field) => [uint32(field.length), Buffer.from(field)]));
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

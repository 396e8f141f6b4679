import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import { printable } from '../../base/text';
import { ByteReader, Malformed } from '../proxy/byte-reader';
import type { Client } from '../access/client';
import { refusals } from '../access/refusal';
import { peek } from '../proxy/streams';

/** OpenSSH's own bound, and the length. */
const MAX_MESSAGE_BYTES = 256 * 1024 + 4;
const LIST_KEYS = 11;
const SIGN = 13;
const EXTENSION = 27;
const LOGIN = 50;
const FAILURE = Buffer.from([0, 0, 0, 1, 5]);

/** For each type of certificate: the type of its key, and how many fields that key has. */
const CERTIFIED = new Map<string, [string, number]>(
  Object.entries({
    'ssh-ed25519': 1,
    'ssh-rsa': 2,
    'ecdsa-sha2-nistp256': 2,
    'ecdsa-sha2-nistp384': 2,
    'ecdsa-sha2-nistp521': 2,
    'sk-ssh-ed25519@openssh.com': 2,
    'sk-ecdsa-sha2-nistp256@openssh.com': 3,
  }).map(([type, fields]) => [type.replace(/(@openssh\.com)?$/, '-cert-v01@openssh.com'), [type, fields]]),
);

export type AgentRequest =
  { kind: 'list' | 'bind' | 'unknown-extension' | 'change' } | { kind: 'sign'; key: string; purpose: string };

/** `message` is without its length. Throws `Malformed`. */
export function readAgentRequest(message: Buffer): AgentRequest {
  const reader = new ByteReader(message);
  const type = reader.number(1);
  if (type === LIST_KEYS) return { kind: 'list' };
  // Binding names the server, which the agent needs to hold a key to its permitted destinations.
  if (type === EXTENSION)
    return { kind: String(reader.field(4)) === 'session-bind@openssh.com' ? 'bind' : 'unknown-extension' };
  if (type !== SIGN) return { kind: 'change' };
  const key = `SHA256:${createHash('sha256')
    .update(plainKey(reader.field(4)))
    .digest('base64')
    .replace(/=+$/, '')}`;
  return { kind: 'sign', key, purpose: purposeOf(reader.field(4)) };
}

/** `ssh-add -l` shows a certificate by the fingerprint of the key in it. */
function plainKey(blob: Buffer): Buffer {
  const reader = new ByteReader(blob);
  const certified = CERTIFIED.get(String(reader.field(4)));
  if (!certified) return blob;
  const [type, count] = certified;
  reader.field(4); // nonce
  const fields = [Buffer.from(type), ...Array.from({ length: count }, () => reader.field(4))];
  return Buffer.concat(
    fields.flatMap((field) => {
      const length = Buffer.alloc(4);
      length.writeUInt32BE(field.length);
      return [length, field];
    }),
  );
}

function purposeOf(data: Buffer): string {
  const reader = new ByteReader(data);
  const word = (): string => printable(String(reader.field(4)), 64);
  try {
    if (data.toString('latin1', 0, 6) === 'SSHSIG') {
      reader.bytes(6);
      return `a "${word()}" signature`;
    }
    reader.field(4); // session id
    if (reader.number(1) === LOGIN) return `a login as ${word()}`;
  } catch {
    // An agent signs any bytes.
  }
  return 'data of an unknown kind';
}

/** Lets the sandbox list the keys of the user's agent and sign with them, and never add, remove, lock or load one. */
export async function serveAgent(client: Client, inside: Duplex): Promise<void> {
  const path = client.env().SSH_AUTH_SOCK;
  if (!path) throw refusals.sshAgent('no SSH agent runs outside: SSH_AUTH_SOCK is not set there');
  const agent = connect(path).on('error', () => {});
  inside.once('close', () => agent.destroy());
  try {
    await once(agent, 'connect');
    for (let message; (message = await nextMessage(inside));) {
      const request = readAgentRequest(message.subarray(4));
      if (request.kind === 'change')
        await client.refused(refusals.sshAgent('a program tried to change your SSH agent'));
      if (request.kind === 'sign') {
        const reason = `the SSH agent was asked for ${request.purpose} with the key ${request.key}`;
        client.record({ kind: 'secret', verdict: 'allowed', code: 'ssh-agent-used', reason }, false);
      }
      const passed = request.kind !== 'change' && request.kind !== 'unknown-extension';
      if (passed) agent.write(message);
      const answer = passed ? await nextMessage(agent) : FAILURE;
      if (!answer) break;
      await new Promise((written) => inside.write(answer, written));
    }
    inside.end(() => inside.destroy());
  } catch (error) {
    throw error instanceof Malformed ? refusals.sshAgent('a message to the SSH agent is malformed') : error;
  } finally {
    agent.destroy();
  }
}

/** With its length. Undefined at the end. */
async function nextMessage(socket: Duplex): Promise<Buffer | undefined> {
  const size = await peek(socket, (bytes) => {
    if (bytes.length < 4) return undefined;
    const size = 4 + bytes.readUInt32BE();
    if (size > MAX_MESSAGE_BYTES) throw new Malformed('it is too long');
    return bytes.length >= size ? size : undefined;
  });
  return size === undefined ? undefined : (socket.read(size) as Buffer);
}

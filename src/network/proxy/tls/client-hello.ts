import { ByteReader, Malformed } from '../byte-reader';
import { LIMITS } from '../limits';

const HANDSHAKE_RECORD = 22;
const RECORD_HEADER_BYTES = 5;
const CLIENT_HELLO = 1;
const SERVER_NAME_EXTENSION = 0;
const HOST_NAME = 0;

export type Opening = { tls: false } | { tls: true; serverName?: string };

/**
 * What a connection's first bytes are. Undefined while more are needed. Throws `Malformed` on a hello that is broken,
 * oversized, or that two servers could read differently.
 */
export function readOpening(bytes: Buffer): Opening | undefined {
  if (bytes.length > 0 && bytes[0] !== HANDSHAKE_RECORD) return { tls: false };
  const hello = handshakeMessage(bytes);
  if (hello) return { tls: true, serverName: serverNameIn(new ByteReader(hello)) };
  if (bytes.length >= LIMITS.clientHelloBytes) throw new Malformed('it is too long');
  return undefined;
}

/** A hello may be spread over several records, which would hide its name from a reader of the first. */
function handshakeMessage(bytes: Buffer): Buffer | undefined {
  const fragments: Buffer[] = [];
  let size = 0;
  let needed: number | undefined;
  for (let at = 0; at + RECORD_HEADER_BYTES <= Math.min(bytes.length, LIMITS.clientHelloBytes);) {
    const length = bytes.readUInt16BE(at + 3);
    if (bytes[at] !== HANDSHAKE_RECORD || length === 0) throw new Malformed('another record interrupts it');
    const end = at + RECORD_HEADER_BYTES + length;
    if (end > LIMITS.clientHelloBytes) throw new Malformed('it is too long');
    if (end > bytes.length) break;
    fragments.push(bytes.subarray(at + RECORD_HEADER_BYTES, end));
    size += length;
    at = end;
    if (needed === undefined && size >= 4) {
      const head = Buffer.concat(fragments, 4);
      if (head[0] !== CLIENT_HELLO) throw new Malformed('it is another kind of message');
      needed = 4 + head.readUIntBE(1, 3);
    }
    if (needed !== undefined && size >= needed) return Buffer.concat(fragments, needed).subarray(4);
  }
  return undefined;
}

function serverNameIn(hello: ByteReader): string | undefined {
  hello.bytes(2 + 32); // version and random
  hello.field(1); // session id
  hello.field(2); // cipher suites
  hello.field(1); // compression methods
  if (hello.done) return undefined;
  const extensions = new ByteReader(hello.field(2));
  if (!hello.done) throw new Malformed('bytes follow its extensions');

  let name: string | undefined;
  while (!extensions.done) {
    const [type, data] = [extensions.number(2), new ByteReader(extensions.field(2))];
    if (type !== SERVER_NAME_EXTENSION) continue;
    const list = new ByteReader(data.field(2));
    const [nameType, entry] = [list.number(1), list.field(2)];
    if (name !== undefined || nameType !== HOST_NAME || !list.done || !data.done) {
      throw new Malformed('it names more than one server');
    }
    name = entry.toString('latin1');
  }
  return name;
}

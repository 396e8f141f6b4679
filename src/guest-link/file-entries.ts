import { encodeFrame } from '../base/frames';
import { ENTRY_AT, ENTRY_KIND, FILE_FRAME } from './protocol';

const MAX_PATH_BYTES = 4096;
const KINDS = new Map(Object.entries(ENTRY_KIND).map(([kind, code]) => [code as number, kind as Entry['kind']]));

/** A path as it crosses the stream. */
export interface Entry {
  kind: keyof typeof ENTRY_KIND;
  mode: number;
  size: number;
  /** Microseconds. */
  mtime: number;
  path: Buffer;
  /** Empty but for a link. */
  target: Buffer;
}

export function entryFrame({ kind, mode, size, mtime, path, target }: Entry, flags: number): Buffer {
  const header = Buffer.alloc(ENTRY_AT.path);
  header.writeUInt8(ENTRY_KIND[kind], ENTRY_AT.kind);
  header.writeUInt8(flags, ENTRY_AT.flags);
  header.writeUInt16BE(mode, ENTRY_AT.mode);
  header.writeBigInt64BE(BigInt(size), ENTRY_AT.size);
  header.writeBigInt64BE(BigInt(mtime), ENTRY_AT.mtime);
  header.writeUInt16BE(path.length, ENTRY_AT.pathLength);
  return encodeFrame(FILE_FRAME.entry, Buffer.concat([header, path, target]));
}

/** Undefined for bytes that are no entry. What the fields say is still the guest's word. */
export function readEntry(payload: Buffer): Entry | undefined {
  if (payload.length < ENTRY_AT.path || payload.length > ENTRY_AT.path + 2 * MAX_PATH_BYTES) return undefined;
  const pathEnds = ENTRY_AT.path + payload.readUInt16BE(ENTRY_AT.pathLength);
  const kind = KINDS.get(payload.readUInt8(ENTRY_AT.kind));
  if (!kind || pathEnds > payload.length) return undefined;
  return {
    kind,
    mode: payload.readUInt16BE(ENTRY_AT.mode),
    size: readInteger(payload, ENTRY_AT.size),
    mtime: readInteger(payload, ENTRY_AT.mtime),
    path: payload.subarray(ENTRY_AT.path, pathEnds),
    target: payload.subarray(pathEnds),
  };
}

function readInteger(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);
}

import { encodeFrame } from '../base/frames';
import { decodeName, encodeName, isPlainPath } from '../files/names';
import { folderVersion, linkVersion, type Version } from '../files/version';

/** The guest's twin of this format is `guest/files/entry.go`. A file's entry is followed by its data and an end. */
export const FRAME = { entry: 1, data: 2, end: 3, done: 4 } as const;
export const FLAG = { force: 1, locked: 2 } as const;

const KINDS = ['absent', 'file', 'folder', 'link', 'special', 'unreadable'] as const;
const HEADER_BYTES = 22;
const MAX_PATH_BYTES = 4096;
const LATEST_TIME = Date.UTC(2200, 0) * 1000;

/** A path as the guest describes it. A file's version has no id until its content has been read. */
export interface Described {
  path: string;
  version?: Version;
  /** It is there, and cannot cross. */
  obstacle?: 'special' | 'unreadable';
}

export function encodeEntry(path: string, version: Version | undefined, flags = 0): Buffer {
  const name = encodeName(path);
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt8(KINDS.indexOf(version?.kind ?? 'absent'), 0);
  header.writeUInt8(flags, 1);
  header.writeUInt16BE(version?.mode ?? 0, 2);
  header.writeBigInt64BE(BigInt(version?.size ?? 0), 4);
  header.writeBigInt64BE(BigInt(version?.mtime ?? 0), 12);
  header.writeUInt16BE(name.length, 20);
  return encodeFrame(
    FRAME.entry,
    Buffer.concat([header, name, encodeName(version?.kind === 'link' ? version.id : '')]),
  );
}

/** Undefined for what no honest guest sends. Of a mode, only the permission bits are kept. */
export function decodeEntry(payload: Buffer): Described | undefined {
  if (payload.length < HEADER_BYTES || payload.length > HEADER_BYTES + 2 * MAX_PATH_BYTES) return undefined;
  const pathEnds = HEADER_BYTES + payload.readUInt16BE(20);
  const path = decodeName(payload.subarray(HEADER_BYTES, pathEnds));
  if (pathEnds > payload.length || !isPlainPath(path)) return undefined;

  const kind = KINDS[payload.readUInt8(0)];
  const mode = payload.readUInt16BE(2) & 0o777;
  switch (kind) {
    case 'absent':
      return { path };
    case 'folder':
      return { path, version: folderVersion(mode) };
    case 'link': {
      const target = decodeName(payload.subarray(pathEnds));
      return target === '' || target.includes('\0') ? undefined : { path, version: linkVersion(target) };
    }
    case 'file': {
      const size = readInteger(payload, 4);
      const mtime = Math.min(Math.max(readInteger(payload, 12), 0), LATEST_TIME);
      return size < 0 ? undefined : { path, version: { kind, mode: mode | 0o400, size, mtime, id: '' } };
    }
    default:
      return kind && { path, obstacle: kind };
  }
}

function readInteger(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);
}

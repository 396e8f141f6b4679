import { createHash } from 'node:crypto';
import { decodeName, encodeName } from '../names';

export type HashName = 'sha1' | 'sha256';

/** Ten 32-bit fields: two times, device, inode, mode, owner, group and size. */
export const STAT_BYTES = 40;
const MODE_AT = 24;
const EXTENDED = 0x4000;
const NAME_MASK = 0xfff;

/** In `flags`, the low half is the entry's own and the high half its extended flags. */
export const STAGE = 0x3000;
export const ASSUME_UNCHANGED = 0x8000;
export const SKIP_WORKTREE = 0x4000_0000;
export const MODE = {
  file: 0o100644,
  executable: 0o100755,
  link: 0o120000,
  submodule: 0o160000,
};

export interface IndexEntry {
  mode: number;
  oid: string;
  flags: number;
}

/** For each path, its entries as text (one for each stage), and the first one's file times as Latin-1: a buffer each is too large. */
export type Index = Map<string, { value: string; stat?: string }>;

/** Some entries are in another file (a split index), or in trees (a sparse one). */
export class PartialIndexError extends Error {}

export function entriesOf(value: string | undefined): IndexEntry[] {
  return (value?.split(',') ?? []).map((text) => {
    const [mode, oid, flags] = text.split(' ');
    return { mode: Number(mode), oid: oid!, flags: Number(flags) };
  });
}

/** Reads versions 2 to 4, and throws on anything else. Caches in the file's extensions are dropped: git rebuilds them. */
export function parseIndex(bytes: Buffer, hashName: HashName): Index {
  const hashBytes = hashName === 'sha1' ? 20 : 32;
  const end = bytes.length - hashBytes;
  const version = bytes.readUInt32BE(4);
  if (bytes.toString('latin1', 0, 4) !== 'DIRC' || version < 2 || version > 4) throw new Error('not an index');
  const index: Index = new Map();
  let previous: Buffer = Buffer.alloc(0);
  let at = 12;
  for (let left = bytes.readUInt32BE(8); left > 0; left--) {
    const start = at;
    at += STAT_BYTES + hashBytes + 2;
    const own = bytes.readUInt16BE(at - 2);
    const extended = own & EXTENDED ? bytes.readUInt16BE((at += 2) - 2) & 0x6000 : 0;
    let strip = 0;
    if (version === 4) {
      for (strip = bytes[at]! & 0x7f; bytes[at++]! & 0x80;) strip = (strip + 1) * 128 + (bytes[at]! & 0x7f);
    }
    const nameEnds = bytes.indexOf(0, at);
    if (nameEnds < 0 || nameEnds >= end || strip > previous.length) throw new Error('a cut index');
    const rest = bytes.subarray(at, nameEnds);
    previous = version === 4 ? Buffer.concat([previous.subarray(0, previous.length - strip), rest]) : rest;
    if (previous.length > 4096) throw new Error('an overlong path');
    at = version === 4 ? nameEnds + 1 : start + ((nameEnds - start + 8) & ~7);

    const path = decodeName(previous);
    const oid = bytes.toString('hex', start + STAT_BYTES, start + STAT_BYTES + hashBytes);
    const flags = extended * 0x10000 + (own & (STAGE | ASSUME_UNCHANGED));
    const value = [bytes.readUInt32BE(start + MODE_AT), oid, flags].join(' ');
    const other = index.get(path);
    if (other) other.value += `,${value}`;
    else index.set(path, { value, stat: bytes.toString('latin1', start, start + STAT_BYTES) });
  }
  for (; at < end; at += 8 + bytes.readUInt32BE(at + 4)) {
    const extension = bytes.toString('latin1', at, at + 4);
    if (extension === 'link' || extension === 'sdir') throw new PartialIndexError();
    if (!/^[A-Z]/.test(extension)) throw new Error('an extension that may not be ignored');
  }
  return index;
}

export function renderIndex(index: Index, hashName: HashName): Buffer {
  const hashBytes = hashName === 'sha1' ? 20 : 32;
  // As Latin-1, names sort by their bytes.
  const rows = Array.from(index, ([path, { value, stat }]) => ({
    path: /^[ -~]*$/.test(path) ? path : encodeName(path).toString('latin1'),
    value,
    stat,
  }));
  rows.sort((a, b) => (a.path < b.path ? -1 : 1));
  const room = rows.reduce(
    (sum, { path, value }) => sum + value.split(',').length * (STAT_BYTES + hashBytes + 12 + path.length),
    20 + hashBytes,
  );
  const bytes = Buffer.alloc(room);
  let [at, count, version] = [12, 0, 2];
  for (const { path, value, stat } of rows) {
    const entries = entriesOf(value);
    for (const { mode, oid, flags } of entries) {
      const [start, extended] = [at, flags >>> 16];
      if (stat && entries.length === 1) bytes.write(stat, at, 'latin1');
      bytes.writeUInt32BE(mode, at + MODE_AT);
      bytes.write(oid, at + STAT_BYTES, 'hex');
      at = bytes.writeUInt16BE(
        (flags & 0xffff) | (extended ? EXTENDED : 0) | Math.min(path.length, NAME_MASK),
        at + STAT_BYTES + hashBytes,
      );
      if (extended) [at, version] = [bytes.writeUInt16BE(extended, at), 3];
      at += bytes.write(path, at, 'latin1');
      at = start + ((at - start + 8) & ~7);
      count++;
    }
  }
  bytes.write('DIRC');
  bytes.writeUInt32BE(version, 4);
  bytes.writeUInt32BE(count, 8);
  createHash(hashName).update(bytes.subarray(0, at)).digest().copy(bytes, at);
  return bytes.subarray(0, at + hashBytes);
}

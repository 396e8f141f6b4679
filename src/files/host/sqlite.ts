// A SQLite database crosses as one file, with what its write-ahead log has committed, and without what its rollback
// journal takes back. guest/files/sqlite.go does the same inside. The formats: https://sqlite.org/fileformat2.html
import { chmodSync, closeSync, constants, fstatSync, ftruncateSync, openSync, readSync, writeSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { errnoOf } from '../../base/errors';
import { overdue, pause } from '../../base/time-slices';
import { native } from '../names';
import { copyWithHoles } from './sparse';
import { removeFile } from './staging';
import { chunksOf, entryAt, type HostEntry } from './tree';

export const SIDECARS = ['-wal', '-journal', '-shm'];
const DATABASE_MAGIC = 'SQLite format 3\0';
const WAL_MAGIC = '\x37\x7f\x06';
const JOURNAL_MAGIC = '\xd9\xd5\x05\xf9\x20\xa1\x63\xd7';
const LEAST_PAGE = 512;
const COPY_ATTEMPTS = 5;
const RETRY_MS = 20;

/** The database whose sidecar a path would be. */
export function ownerOf(path: string): string | undefined {
  return /^(.*[^/])-(?:wal|journal|shm)$/s.exec(path)?.[1];
}

/** It also knows an encrypted one by its sidecars, and one whose first transaction is under way. */
export function isDatabase(absolute: string, entry = entryAt(absolute)): boolean {
  if (entry?.kind !== 'file' || entry.size % LEAST_PAGE !== 0) return false;
  const head = headOf(absolute, DATABASE_MAGIC.length) ?? '';
  if (head === DATABASE_MAGIC || headOf(`${absolute}-wal`, WAL_MAGIC.length) === WAL_MAGIC) return true;
  const journal = headOf(`${absolute}-journal`, JOURNAL_MAGIC.length);
  return journal === JOURNAL_MAGIC || (journal !== undefined && (head + journal).replaceAll('\0', '') === '');
}

/** The sidecars without which the database's own file is not the whole truth. */
export function logsOf(absolute: string): HostEntry[] {
  return [
    ...(headOf(`${absolute}-wal`, WAL_MAGIC.length) === WAL_MAGIC ? [entryAt(`${absolute}-wal`)] : []),
    ...(headOf(`${absolute}-journal`, JOURNAL_MAGIC.length) === JOURNAL_MAGIC ? [entryAt(`${absolute}-journal`)] : []),
  ].filter((entry) => entry !== undefined);
}

/** Takes no lock, so no program waits for it. False when the database was never still for long enough. */
export async function copyWhole(source: string, target: string): Promise<boolean> {
  for (let attempt = 0; attempt < COPY_ATTEMPTS; attempt++) {
    if (attempt > 0) await delay(attempt * RETRY_MS);
    const epoch = epochOf(source);
    removeFile(target);
    await copyWithHoles(source, target);
    chmodSync(target, 0o600);
    await fold(`${source}-journal`, target, rollBack);
    await fold(`${source}-wal`, target, checkpoint);
    if (epochOf(source) === epoch) return true;
  }
  return false;
}

/** Stays the same for as long as a copy of the database, and then of its sidecars, adds up to a whole one. */
function epochOf(absolute: string): string {
  const wal = headOf(`${absolute}-wal`, 32);
  // A checkpoint writes only pages that the log has too, until the log starts again under a new header.
  if (wal?.length === 32) return wal;
  return [entryAt(absolute)?.id, headOf(absolute, 100), headOf(`${absolute}-journal`, 28)].join();
}

function headOf(absolute: string, length: number): string | undefined {
  try {
    if (entryAt(absolute)?.kind !== 'file') return undefined;
    return Buffer.concat([...chunksOf(absolute, length)]).toString('latin1');
  } catch {
    return undefined;
  }
}

/** Where a sidecar has each page, and how many pages the database then has. */
interface Pages {
  size: number;
  count: number;
  offsets: Map<number, number>;
}

async function fold(sidecar: string, target: string, read: (fd: number) => Promise<Pages | undefined>): Promise<void> {
  const opened: number[] = [];
  try {
    if (entryAt(sidecar)?.kind !== 'file') return;
    const from = openSync(native(sidecar), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    opened.push(from);
    const pages = await read(from);
    if (!pages) return;
    const [to, page] = [openSync(target, 'r+'), Buffer.alloc(pages.size)];
    opened.push(to);
    // A sandbox may have made the sidecar, and could claim terabytes.
    if (pages.count * pages.size > fstatSync(to).size + fstatSync(from).size + pages.size) return;
    for (const [number, at] of pages.offsets) {
      if (number > 0 && number <= pages.count && readsAt(from, page, at))
        writeSync(to, page, 0, page.length, (number - 1) * page.length);
      if (overdue()) await pause();
    }
    ftruncateSync(to, pages.count * pages.size);
  } catch (error) {
    // It has gone since, which changes the epoch.
    if (errnoOf(error) !== 'ENOENT') throw error;
  } finally {
    for (const fd of opened) closeSync(fd);
  }
}

function readsAt(fd: number, into: Buffer, at: number): boolean {
  return readSync(fd, into, 0, into.length, at) === into.length;
}

function isPageSize(size: number): boolean {
  return size >= LEAST_PAGE && size <= 65_536 && (size & (size - 1)) === 0;
}

/** The log's frames, up to the last commit whose checksum holds. */
async function checkpoint(wal: number): Promise<Pages | undefined> {
  const head = Buffer.alloc(32);
  if (!readsAt(wal, head, 0) || head.toString('latin1', 0, 3) !== WAL_MAGIC) return undefined;
  const [size, littleEndian] = [head.readUInt32BE(8), head[3]! % 2 === 0];
  let [first, second] = [0, 0];
  const sumsTo = (stored: Buffer, ...parts: Buffer[]): boolean => {
    for (const { buffer, byteOffset, length } of parts) {
      const words = new DataView(buffer, byteOffset, length);
      for (let at = 0; at < length; at += 8) {
        first = (first + words.getInt32(at, littleEndian) + second) | 0;
        second = (second + words.getInt32(at + 4, littleEndian) + first) | 0;
      }
    }
    return first === stored.readInt32BE(0) && second === stored.readInt32BE(4);
  };
  if (!isPageSize(size) || !sumsTo(head.subarray(24), head.subarray(0, 24))) return undefined;

  const pages: Pages = { size, count: 0, offsets: new Map() };
  const [frame, uncommitted] = [Buffer.alloc(24 + size), new Map<number, number>()];
  for (let at = head.length; readsAt(wal, frame, at); at += frame.length) {
    const salted = frame.subarray(8, 16).equals(head.subarray(16, 24));
    if (!salted || !sumsTo(frame.subarray(16), frame.subarray(0, 8), frame.subarray(24))) break;
    uncommitted.set(frame.readUInt32BE(0), at + 24);
    if (frame.readUInt32BE(4) > 0) {
      pages.count = frame.readUInt32BE(4);
      for (const [number, offset] of uncommitted) pages.offsets.set(number, offset);
      uncommitted.clear();
    }
    if (overdue()) await pause();
  }
  return pages.count > 0 ? pages : undefined;
}

/** The pages as they were before a transaction that has not finished. */
async function rollBack(journal: number): Promise<Pages | undefined> {
  const head = Buffer.alloc(28);
  const starts = (at: number): boolean => readsAt(journal, head, at) && head.toString('latin1', 0, 8) === JOURNAL_MAGIC;
  if (!starts(0)) return undefined;
  const [count, sector, size] = [head.readUInt32BE(16), head.readUInt32BE(20), head.readUInt32BE(24)];
  if (!isPageSize(size) || sector < 32) return undefined;

  const pages: Pages = { size, count, offsets: new Map() };
  const record = Buffer.alloc(size + 8);
  for (let at = 0; starts(at); at = Math.ceil(at / sector) * sector) {
    at += sector;
    for (let left = head.readUInt32BE(8); left > 0; left--, at += record.length) {
      if (!readsAt(journal, record, at)) return pages;
      let sum = head.readUInt32BE(12);
      for (let index = size - 200; index > 0; index -= 200) sum += record[4 + index]!;
      if (record.readUInt32BE(0) === 0 || sum >>> 0 !== record.readUInt32BE(4 + size)) return pages;
      pages.offsets.set(record.readUInt32BE(0), at + 4);
      if (overdue()) await pause();
    }
  }
  return pages;
}

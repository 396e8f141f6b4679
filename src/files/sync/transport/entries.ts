import { entryFrame, readEntry } from '../../../guest-link/file-entries';
import { decodeName, encodeName, isPlainPath } from '../../names';
import { folderVersion, linkVersion, type Version } from '../../version';

const LATEST_TIME = Date.UTC(2200, 0) * 1000;

/** A path as the guest describes it. A file's version has no id until it has been read, here or for a digest. */
export interface Described {
  path: string;
  version?: Version;
  /** It is there, and cannot cross. */
  obstacle?: 'special' | 'unreadable' | 'noRoom';
  /** In a listing, a folder whose files have this digest, and were left out. */
  digest?: string;
}

export function encodeEntry(path: string, version: Version | undefined, flags = 0): Buffer {
  const { kind = 'absent', mode = 0, size = 0, mtime = 0 } = version ?? {};
  const target = encodeName(version?.kind === 'link' ? version.id : '');
  return entryFrame({ kind, mode, size, mtime, path: encodeName(path), target }, flags);
}

export function encodeDigest(folder: string, digest: string): Buffer {
  const [path, target] = [encodeName(folder), Buffer.from(digest)];
  return entryFrame({ kind: 'folder', mode: 0, size: 0, mtime: 0, path, target }, 0);
}

/** Undefined for what no honest guest sends. Of a mode, only the permission bits are kept. */
export function decodeEntry(payload: Buffer, withDigest = false): Described | undefined {
  const entry = readEntry(payload);
  if (!entry) return undefined;
  const path = decodeName(entry.path);
  if (!isPlainPath(path)) return undefined;

  const { kind, size } = entry;
  const mode = entry.mode & 0o777;
  switch (kind) {
    case 'absent':
      return { path };
    case 'folder':
      return {
        path,
        version: folderVersion(mode),
        ...(entry.target.length > 0 && { digest: entry.target.toString() }),
      };
    case 'link': {
      const target = decodeName(entry.target);
      return target === '' || target.includes('\0') ? undefined : { path, version: linkVersion(target) };
    }
    case 'file': {
      const mtime = Math.min(Math.max(entry.mtime, 0), LATEST_TIME);
      const id = (withDigest && /^[0-9a-f]{64}$/.exec(entry.target.toString())?.[0]) || '';
      return size < 0 ? undefined : { path, version: { kind, mode: mode | 0o400, size, mtime, id } };
    }
    default:
      return { path, obstacle: kind };
  }
}

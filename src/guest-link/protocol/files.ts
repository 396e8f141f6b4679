import * as z from 'zod';
import { empty, int64 } from './define';

/** A file's entry is followed by its data and an end. `done` closes an answer, with a `filesSummary`. A `hole` stands
 * for as many zeros as its four big-endian bytes say, up to a chunk's size. `makers` has a `fileMakers`, which
 * holds for the entries after it. */
export const FILE_FRAME = { entry: 1, data: 2, end: 3, done: 4, hole: 5, makers: 6 } as const;

export const ENTRY_KIND = { absent: 0, file: 1, folder: 2, link: 3, special: 4, unreadable: 5, noRoom: 6 } as const;

export const ENTRY_FLAG = {
  /** Replace what is there, even if the host has not heard of it. */
  force: 1,
  /** Take git's lock, and change all such paths of the batch or none. */
  locked: 2,
} as const;

/** Where each big-endian field of an entry starts. A link's target follows the path. */
export const ENTRY_AT = { kind: 0, flags: 1, mode: 2, size: 4, mtime: 12, pathLength: 20, path: 22 } as const;

/** The failure of an edit to a path whose change the host has not collected. */
export const CHANGED_INSIDE = 'changed';
/** The failure of an edit to a file that a program has open for writing. */
export const OPEN_INSIDE = 'open';
/** The failure of an edit whose content broke off on its way in. */
export const UNREADABLE_OUTSIDE = 'your computer could not read it';

/** What the guest need not watch. The host judges every path again, so these only save work. */
export const skipRules = z.object({
  /** For each name, the siblings of which one must exist, if any are given. */
  names: z.record(z.string(), z.array(z.string())),
  /** In RE2's syntax. */
  patterns: z.array(z.string()),
  /** Paths that are never skipped. */
  except: z.array(z.string()),
  /** Below a `.git`, where a branch may have any name, only this pattern applies, to the path within the innermost git folder. */
  git: z.string(),
  /** The skipped paths that hold installed packages, whose changes are noted. */
  packages: z.string(),
  /** What is in those, and is not noted. */
  caches: z.string(),
});
export type SkipRules = z.infer<typeof skipRules>;

/** The parameters of each of these routes also say which copy is meant: the project's, or another folder's. */
export const copyChoice = z.object({ root: z.string() });

export const openParams = z.object({
  marker: z.string(),
  /** The copy has just been made: mark it, and list nothing. */
  adopt: z.boolean().optional(),
  /** Delete all that the copy has. */
  empty: z.boolean().optional(),
  skip: skipRules,
  maxBytes: int64,
  /** When the real project's folder last changed, in milliseconds. */
  projectChanged: int64,
});
export type OpenParams = z.infer<typeof openParams>;

export const collectParams = z.object({
  live: z.boolean(),
  /** The last report did not arrive whole. */
  repeat: z.boolean(),
  /** Files past this many bytes in all, holes aside, are described as `noRoom`. */
  room: int64,
});

export const writeParams = z.object({
  seeding: z.boolean().optional(),
  /** The last report did not arrive whole, so the host has not heard of its paths. */
  unconfirmed: z.boolean().optional(),
});
export type WriteParams = z.infer<typeof writeParams>;

export const fetchParams = z.object({
  /** Empty for the whole copy less its private folders, which is about to be emptied. */
  folder: z.string(),
  room: int64,
});
export const readParams = z.object({
  /** A `listing` describes all at or below each path. A `digest` has a file's SHA-256 in the place of a link's target. */
  what: z.enum(['listing', 'digest', 'content']),
  room: int64,
});
export type ReadParams = z.infer<typeof readParams>;

/** With more touched paths than this, the guest names their folders. */
export const MAX_TOUCHED_PACKAGES = 2000;

export const MAX_MAKERS = 64;

/** The process trees that ran while a change was made. An empty id stands for processes of no command. */
const execs = z.array(z.string().max(64)).max(MAX_MAKERS).optional();
export const fileMakers = z.object({ execs });

export const packParams = z.object({ env: z.array(z.string()) });

export const editFailure = z.object({ index: z.int().min(0), error: z.string().max(1024) });

export const filesSummary = z.object({
  /** The copy is not the one that the marker names, or has been emptied. */
  fresh: z.boolean().optional(),
  scanning: z.boolean().optional(),
  /** Free bytes on the copy's disk, after a write. */
  free: int64.optional(),
  /** Git's, after a pack. */
  status: z.int().default(0),
  failures: z.array(editFailure).optional(),
  /** After a collection that is not live: at or below these paths, installed packages may have changed. */
  packages: z.array(z.string().max(4096)).max(MAX_TOUCHED_PACKAGES).optional(),
  packagesBy: execs,
});
export type FilesSummary = z.infer<typeof filesSummary>;

export const FILES = {
  open: { path: '/files/open', params: openParams },
  collect: { path: '/files/collect', params: collectParams },
  write: { path: '/files/write', params: writeParams },
  busy: { path: '/files/busy', params: empty },
  fetch: { path: '/files/fetch', params: fetchParams },
  read: { path: '/files/read', params: readParams },
  pack: { path: '/files/pack', params: packParams },
  changed: { type: 'files', data: empty },
};

import * as z from 'zod';
import { base64, empty } from './define';

// Every `name` here is a path below `TEMPORARY_FOLDER`.

export const temporaryQuery = z.object({
  name: z.string(),
  /** The SHA-256 of content that need not be sent. */
  known: z.string(),
});

export const temporaryKind = z.enum(['absent', 'known', 'file', 'large', 'folder', 'mounted', 'other']);

export const temporaryFile = z.object({
  /** `mounted` is on another mount. `other` is a link, a special file, or whatever lies behind a link. */
  kind: temporaryKind,
  content: base64.optional(),
  executable: z.boolean().optional(),
});
export type TemporaryFile = z.infer<typeof temporaryFile>;

export const temporaryChange = z.object({
  name: z.string(),
  /** The SHA-256 of the content that may be replaced or removed. */
  known: z.string(),
  content: base64.optional(),
  /** A file that is replaced keeps its own mode. */
  executable: z.boolean().optional(),
  remove: z.boolean().optional(),
});
export type TemporaryChange = z.infer<typeof temporaryChange>;

export const temporaryOutcome = z.object({
  /** What was in the way now has this name, in the same folder. */
  aside: z.string().max(512).optional(),
});
export type TemporaryOutcome = z.infer<typeof temporaryOutcome>;

export const temporaryName = z.object({ name: z.string() });

export const TEMPORARY = {
  read: { path: '/temporary/read', request: temporaryQuery, answer: temporaryFile },
  edit: { path: '/temporary/edit', request: temporaryChange, answer: temporaryOutcome },
  makeFolder: { path: '/temporary/folder', request: temporaryName, answer: empty },
};

import * as z from 'zod';
import { base64, empty } from './define';
import { pathList } from './paths';

/** `more` adds to the end of the file before it. */
export const readCopyKind = z.enum(['absent', 'folder', 'link', 'file', 'more']);

export const readCopyEntry = z.object({
  /** Absolute, as on the user's computer. */
  path: z.string(),
  kind: readCopyKind,
  /** A link's target, or a piece of a file. */
  content: base64,
  executable: z.boolean(),
});
export type ReadCopyEntry = z.infer<typeof readCopyEntry>;

export const readCopyEdits = z.object({ entries: z.array(readCopyEntry) });

export const READ_COPIES = {
  /** Has these paths of the home lead to their copies, and those of an earlier sandbox no longer. */
  show: { path: '/read-copies/show', request: pathList, answer: empty },
  edit: { path: '/read-copies/edit', request: readCopyEdits, answer: empty },
};

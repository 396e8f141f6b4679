// A hook runs before its tool, which may then be refused or fail. So it can only say what the tool means to write, and
// a file counts as the tool's once it has changed and bears that out.
import { createHash } from 'node:crypto';

const SAMPLE_LENGTH = 200;

/** What a tool is about to do to a file. With none of these, it only reads. */
export interface Intent {
  /** The digest of the gist of all that the file will hold. */
  whole?: string;
  /** The start of the gist of what an edit puts in. */
  part?: string;
  removes?: boolean;
}

export function digestOf(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}

/** Agents adjust line endings, indentation, quotation marks and escapes as they write. */
function gistOf(text: string): string {
  return text.replace(/[\s'"‘’“”\\]/g, '');
}

export function toWrite(content: string): Intent {
  return { whole: digestOf(gistOf(content)) };
}

export function toInsert(text: string): Intent {
  return { part: [...gistOf(text).slice(0, 2 * SAMPLE_LENGTH)].slice(0, SAMPLE_LENGTH).join('') };
}

export function bearsOut(content: Buffer, { whole, part }: Intent): boolean {
  const gist = gistOf(content.toString());
  return part === undefined ? whole === digestOf(gist) : gist.includes(part);
}

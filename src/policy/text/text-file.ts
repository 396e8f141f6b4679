import { closeSync, constants, fstatSync, lstatSync, openSync, readSync } from 'node:fs';
import { BulkheadError, errnoOf } from '../../base/errors';
import { MAX_FILE_BYTES } from './jsonc';

function refuse(path: string, cause: string, fix: string): BulkheadError {
  return new BulkheadError(`${path} ${cause}.`, fix, 'bad-policy');
}

function encodingOf(bytes: Uint8Array): string {
  if ((bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] && bytes[1] === 0)) return 'utf-16le';
  if ((bytes[0] === 0xfe && bytes[1] === 0xff) || (bytes[0] === 0 && bytes[1])) return 'utf-16be';
  return 'utf-8';
}

function readBounded(path: string): Buffer {
  // Without O_NONBLOCK, opening a FIFO waits for a writer.
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  try {
    if (!fstatSync(file).isFile()) throw refuse(path, 'is not a regular file', 'Put a plain text file in its place.');
    const bytes = Buffer.allocUnsafe(MAX_FILE_BYTES + 1);
    let length = 0;
    for (let count = -1; count !== 0 && length < bytes.length; length += count) {
      count = readSync(file, bytes, length, bytes.length - length, null);
    }
    if (length > MAX_FILE_BYTES)
      throw refuse(path, 'is too large: the limit is 1 MB', 'Check that it is the right file.');
    return bytes.subarray(0, length);
  } finally {
    closeSync(file);
  }
}

/** Reads a small file in UTF-8 or UTF-16, with or without a byte order mark. Undefined when there is none. */
export function readTextFile(path: string): string | undefined {
  try {
    const bytes = readBounded(path);
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch (error) {
    if (error instanceof BulkheadError) throw error;
    const code = errnoOf(error);
    if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') throw refuse(path, 'is not UTF-8 or UTF-16', 'Save it as UTF-8.');
    if (code === 'ENOTDIR') return undefined;
    if (code !== 'ENOENT') throw refuse(path, `cannot be read (${code})`, 'Check the file and its permissions.');
    // Reading a broken link as no file would drop its restrictions without a word.
    if (lstatSync(path, { throwIfNoEntry: false }))
      throw refuse(path, 'is a link to nothing', 'Mend or remove the link.');
    return undefined;
  }
}

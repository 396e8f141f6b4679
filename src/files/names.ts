import { isUtf8 } from 'node:buffer';

/**
 * A file's name may be any bytes. Here a path is a string, relative to the workspace, in which a byte that is not
 * UTF-8 stands as a lone surrogate from U+DC80 up.
 */
const ESCAPED = /(\p{Surrogate})/u;
const ESCAPE_BASE = 0xdc00;

export { SCRATCH } from '../guest-link/protocol/constants';

export function decodeName(bytes: Buffer): string {
  const plain = bytes.toString();
  if (!plain.includes('\ufffd')) return plain;
  let text = '';
  for (let at = 0; at < bytes.length;) {
    const length = [1, 2, 3, 4].find((count) => isUtf8(bytes.subarray(at, at + count)));
    text += length ? bytes.toString('utf8', at, at + length) : String.fromCharCode(ESCAPE_BASE + bytes[at]!);
    at += length ?? 1;
  }
  return text;
}

export function encodeName(text: string): Buffer {
  if (!ESCAPED.test(text)) return Buffer.from(text);
  const pieces = text.split(ESCAPED);
  return Buffer.concat(
    pieces.map((piece, at) => (at % 2 ? Buffer.of(piece.charCodeAt(0) - ESCAPE_BASE) : Buffer.from(piece))),
  );
}

/** What `node:fs` takes for a path. */
export function native(path: string): string | Buffer {
  return ESCAPED.test(path) ? encodeName(path) : path;
}

/** Whether a path stays below the folder that it is relative to, and has one spelling. */
export function isPlainPath(path: string): boolean {
  return !/(^|\/)\.{0,2}(\/|$)|\0/.test(path);
}

export function parentOf(path: string): string {
  return path.slice(0, Math.max(path.lastIndexOf('/'), 0));
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

export function below(folder: string, name: string): string {
  return folder === '' ? name : `${folder}/${name}`;
}

export function isAtOrBelow(folder: string, path: string): boolean {
  return folder === '' || (path.startsWith(folder) && (path.length === folder.length || path[folder.length] === '/'));
}

/** Nearest first, without the workspace itself. */
export function* ancestorsOf(path: string): Generator<string> {
  for (let parent = parentOf(path); parent !== ''; parent = parentOf(parent)) yield parent;
}

/** Parents sort before their children. */
export function byPath(a: { path: string }, b: { path: string }): number {
  return a.path < b.path ? -1 : Number(a.path > b.path);
}

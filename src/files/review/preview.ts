import { isUtf8 } from 'node:buffer';
import { formatBytes } from '../../base/text';
import { readRegular } from '../host/tree';
import type { Comparison } from '../types';
import type { Version } from '../version';

const MAX_TEXT_BYTES = 2 * 1024 ** 2;

/** One side of a change: its version, and for a file where its content is. */
export type Side = { version: Version; content?: string } | undefined;

/** A stray byte must not keep a script from review, so only content that is mostly not text is called binary. */
export function textOfBytes(bytes: Buffer, maxBytes = MAX_TEXT_BYTES): string {
  if (bytes.length > maxBytes) return `(${formatBytes(bytes.length)}, too large to show)\n`;
  const text = bytes.toString();
  const odd = isUtf8(bytes) && !bytes.includes(0) ? 0 : text.replace(/[^\0\ufffd]/g, '').length;
  return odd * 10 > text.length ? `(binary, ${formatBytes(bytes.length)})\n` : text;
}

export function compareSides(before: Side, after: Side): Comparison {
  const modesDiffer =
    before && after && before.version.kind === after.version.kind && before.version.mode !== after.version.mode;
  const textOf = (side: Side): string | undefined =>
    side && (modesDiffer ? `(mode ${side.version.mode.toString(8)})\n` : '') + describe(side);
  return { before: textOf(before), after: textOf(after) };
}

function describe({ version, content }: NonNullable<Side>): string {
  if (version.kind !== 'file') return version.kind === 'link' ? `(a link to ${version.id})\n` : '(a folder)\n';
  if (version.size > MAX_TEXT_BYTES) return `(${formatBytes(version.size)}, too large to show)\n`;
  const bytes = content === undefined ? undefined : readRegular(content, MAX_TEXT_BYTES);
  return bytes ? textOfBytes(bytes) : `(${formatBytes(version.size)}, no longer kept)\n`;
}

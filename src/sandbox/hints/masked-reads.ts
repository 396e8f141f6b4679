import { resolve } from 'node:path';
import { printable } from '../../base/text';
import type { Hint } from '../../control/api/hints';
import { listed } from '../../files/dotenv/edits';
import { MAX_WATCHED_READS } from '../../guest-link/protocol';
import type { MaskedKey } from '../../network/access/client';
import { mendForMasked } from './masked';

/**
 * A program that signs or encrypts with a placeholder succeeds, and nothing in its output shows why the result differs.
 * So the first read of each masked file in a sandbox is told of.
 */
export class MaskedReads {
  private readonly told = new Set<string>();

  constructor(private readonly root: string) {}

  /** The absolute paths that the guest should watch. */
  untold(keys: MaskedKey[]): string[] {
    const files = new Set(keys.map(({ file }) => resolve(this.root, file)));
    return [...files].filter((path) => !this.told.has(path)).slice(0, MAX_WATCHED_READS);
  }

  /** `read` is the guest's word. */
  take(read: string[], keys: MaskedKey[], cwd: string): Hint[] {
    return this.untold(keys).flatMap((path) => {
      if (!read.includes(path)) return [];
      this.told.add(path);
      const own = keys.filter(({ file }) => resolve(this.root, file) === path);
      const { file } = own[0]!;
      const why =
        `${file} was read with a placeholder for ${listed(own.map(({ name }) => name))}, ` +
        'so what is computed from that, such as a signature, differs from outside.';
      const mend = mendForMasked(file, cwd, this.root);
      return {
        why: printable(why, 600),
        mend: mend && { ...mend, purpose: 'To let in the real file, with every secret in it, if that matters' },
      };
    });
  }
}

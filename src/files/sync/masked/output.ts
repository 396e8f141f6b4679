import { printable } from '../../../base/text';
import { overdue, pause } from '../../../base/time-slices';
import { hasPlaceholder, maskedNames, placeholderOf } from '../../dotenv/mask';
import { readRegular } from '../../host/tree';
import type { Reporter } from '../../types';
import type { CopyState } from '../copy-state';
import { showCommand } from './masks';

/** What one round reads at most. */
const MOST = { files: 2000, bytes: 32 * 1024 ** 2 };

/** The command that each copy last warned. */
const warned = new WeakMap<CopyState, string | undefined>();

/** A bundler writes .env's values into its output, which then differs from a build outside. */
export async function warnOfMaskedOutput(copy: CopyState, landed: string[], reporter: Reporter): Promise<void> {
  const given = copy.masks.given();
  if (given.size === 0 || reporter.unheard || warned.get(copy) === reporter.author.id) return;
  let left = MOST.bytes;
  for (const path of landed.slice(0, MOST.files)) {
    const text = readRegular(`${copy.store.root}/${path}`, left)?.toString('latin1') ?? '';
    left -= text.length;
    for (const [file, masked] of hasPlaceholder(text) ? given : []) {
      const place = copy.masks.placeOf(file);
      const name = maskedNames(place, masked).find((each) => text.includes(placeholderOf(place, each)));
      if (name === undefined) continue;
      warned.set(copy, reporter.author.id);
      const what = `${path} has a placeholder in the place of ${name}, which is masked in ${file}.`;
      return reporter.tell(printable(`${what} To let that file in as it is: \`${showCommand(file)}\``, 1500));
    }
    if (overdue()) await pause();
  }
}

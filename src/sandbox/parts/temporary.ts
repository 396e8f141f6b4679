import type { Carrier } from '../../files/temporary/carrier';
import { MAX_TEMPORARY_BYTES, TEMPORARY } from '../../guest-link/protocol';
import type { Part } from '../part';

/** Base64 takes four bytes for three. */
const MAX_ANSWER_BYTES = MAX_TEMPORARY_BYTES * 1.5;

/** Gives a sandbox the files that agents' own tools wrote to the temporary folder. */
export function createTemporaryPart(carrier: () => Carrier): Part {
  let attached: Carrier | undefined;
  return {
    async attach({ guest }) {
      attached = carrier();
      await attached.attach({
        read: (query) => guest.call(TEMPORARY.read, query, { maxBytes: MAX_ANSWER_BYTES }),
        edit: (change) => guest.call(TEMPORARY.edit, change),
        makeFolder: (name) => guest.call(TEMPORARY.makeFolder, { name }),
      });
    },
    async beforeCommand(command) {
      for (const notice of (await attached?.beforeCommand()) ?? []) command.tell(notice);
    },
    detach: async () => attached?.detach(),
  };
}

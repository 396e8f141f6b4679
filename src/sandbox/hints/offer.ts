import { settlesWithin } from '../../base/async';
import { messageOf } from '../../base/errors';
import { bound } from '../../base/patience';
import type { Hint } from '../../control/api/hints';
import type { Key } from '../../policy/keys/table';
import { isLocked, setByOrganisation } from '../../policy/organisation/locks';
import type { Command, Part, Requester, Workspace } from '../part';
import { lineOf, type Failure } from './hint';

const MOST_AT_ONCE = 3;

/** The key that each flag of `bulkhead allow` loosens. */
const LOOSENS: Record<string, Key | undefined> = {
  '--read': 'files.read',
  '--write': 'files.write',
  '--share': 'files.share',
  '--show': 'files.show',
  '--host-port': 'ports.host',
  '--push': 'network.allow',
  '--admin': 'system.admin',
  '--docker': 'system.docker',
};

/** A mend that the organisation forbids is not offered. */
function workable(workspace: Workspace, hint: Hint): Hint {
  const key = hint.mend?.args[0] === 'allow' ? LOOSENS[hint.mend.args[1] ?? ''] : undefined;
  return key && isLocked(workspace.policy(), key) ? { why: `${hint.why} ${setByOrganisation(key)}.` } : hint;
}

/** Says each on the requester's stderr, and hands those that have a mend to the editor. */
export function offer(workspace: Workspace, requester: Requester, hints: Hint[]): void {
  const distinct = new Map(
    hints.map((hint) => workable(workspace, hint)).map((hint) => [hint.mend?.args.join('\0') ?? hint.why, hint]),
  );
  for (const hint of [...distinct.values()].slice(0, MOST_AT_ONCE)) {
    requester.tell(lineOf(hint));
    if (hint.mend) workspace.broadcast('hint', hint);
  }
}

/** For what is often harmless, and so interrupts nobody in the editor. */
export function mention(workspace: Workspace, requester: Requester, hints: Hint[]): void {
  for (const hint of hints.slice(0, MOST_AT_ONCE)) requester.tell(lineOf(workable(workspace, hint)));
}

/** A part that fails or hangs costs its hints, and never the command's result. */
export async function explain(workspace: Workspace, parts: Part[], command: Command, failure: Failure): Promise<void> {
  const found: Hint[][] = [];
  const asked = parts.map(async (part, index) => {
    try {
      found[index] = (await part.explain?.(failure, command)) ?? [];
    } catch (error) {
      workspace.log(`Could not explain a failure: ${messageOf(error)}`);
    }
  });
  await settlesWithin(Promise.all(asked), bound('urgent'));
  offer(workspace, command, found.flat());
}

import { plural } from '../../base/text';
import type { HeldChange } from '../../control/api/files';

type Change = Pick<HeldChange, 'change' | 'stays'>;

/** A dialog's question, what it says will happen, and a button that names that effect. */
export interface Wording {
  question: string;
  effect: string;
  button: string;
}

function countOf(changes: Change[], kind: HeldChange['change']): number {
  return changes.filter(({ change }) => change === kind).length;
}

export function wordApply(all: Change[]): Wording {
  const changes = all.filter(({ stays }) => !stays);
  if (changes.length === 0) return wordDiscard(all);
  const wording = wordLanding(changes);
  const repository = changes.length < all.length ? ' Your repository, .git, stays either way.' : '';
  return { ...wording, effect: wording.effect + repository };
}

function wordLanding(changes: Change[]): Wording {
  const deleted = countOf(changes, 'deleted');
  const files = plural(deleted, 'file');
  const way = 'Undo, in Command history, takes it back.';
  if (deleted === changes.length) {
    const effect = `A command deleted ${deleted === 1 ? 'it' : 'them'} in the sandbox. This does the same on your computer.`;
    return { question: `Delete ${files} from your project?`, effect: `${effect} ${way}`, button: `Delete ${files}` };
  }
  return {
    question: `Apply ${plural(changes.length, 'held change')} to your project?`,
    effect: `A change is held when it could run code on your computer or replace your work. ${way}`,
    button: deleted > 0 ? `Apply, and delete ${files}` : 'Apply',
  };
}

/** "Discard" is said only of what the sandbox made, never above a file of the user's own. */
export function wordDiscard(changes: Change[]): Wording {
  const added = countOf(changes, 'added');
  const own = changes.length - added;
  const stays = 'Nothing changes on your computer.';
  if (own === 0) {
    const effect = `${stays} ${added === 1 ? 'It is' : 'They are'} removed from the sandbox.`;
    return { question: `Discard ${plural(added, 'new file')} that the sandbox made?`, effect, button: 'Discard' };
  }
  const files = own === 1 ? 'file' : plural(own, 'file');
  const loses = added > 0 ? `, and loses the ${plural(added, 'new file')} that it made` : '';
  return {
    question: `Keep your ${files} as ${own === 1 ? 'it is' : 'they are'}?`,
    effect: `${stays} The sandbox gets your version back${loses}.`,
    button: `Keep my ${files}`,
  };
}

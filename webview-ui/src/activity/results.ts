import { isListedAsAlert, type JournalEvent } from '../../../src/events/journal/event';

/** What came of an event, as the user would put it. A verdict alone says too little. */
export type Result = 'allowed' | 'blocked' | 'decoy' | 'held' | 'applied' | 'discarded' | 'settled';

export const RESULT_NAMES: Record<Result, string> = {
  allowed: 'Allowed',
  blocked: 'Blocked',
  decoy: 'Decoy read',
  held: 'Held',
  applied: 'Applied',
  discarded: 'Discarded',
  settled: 'Not held now',
};

const ANSWERS: Record<string, Result> = { 'files-applied': 'applied', 'files-discarded': 'discarded' };

/** Earlier versions journalled a hold as serious. */
export function isAlert(event: JournalEvent): boolean {
  return event.verdict !== 'held' && isListedAsAlert(event);
}

export function isSerious(event: JournalEvent): boolean {
  return isAlert(event) && event.severity === 'serious';
}

/** Follows each held path from the event that held it to the user's answer. */
export class Results {
  private readonly answers = new Map<string, { seq: number; result: Result }[]>();
  /** With the folders above them. Unknown until the supervisor has said. */
  private held?: Set<string>;

  note({ code, seq, path, paths = path ? [path] : [] }: JournalEvent): void {
    const result = ANSWERS[code];
    if (!result) return;
    for (const each of new Set(paths.flatMap(withFolders))) {
      const answers = [...(this.answers.get(each) ?? []), { seq, result }];
      this.answers.set(
        each,
        answers.sort((a, b) => a.seq - b.seq),
      );
    }
  }

  setHeld(paths: readonly string[] | undefined): void {
    this.held = paths && new Set(paths.flatMap(withFolders));
  }

  of({ verdict, code, seq, path = '' }: JournalEvent): Result {
    if (verdict !== 'held') return ANSWERS[code] ?? (code === 'decoy-read' ? 'decoy' : verdict);
    const answer = this.answers.get(path)?.find((later) => later.seq > seq);
    return answer?.result ?? ((this.held?.has(path) ?? true) ? 'held' : 'settled');
  }
}

function withFolders(path: string): string[] {
  return path.split('/').map((_name, index, names) => names.slice(0, index + 1).join('/'));
}

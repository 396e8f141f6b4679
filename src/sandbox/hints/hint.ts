import { shellQuote } from '../../base/text';
import type { Hint, Mend } from '../../control/api/hints';

/** What is known of a command that failed, or whose status may hide a failure. All of it is the sandbox's word. */
export interface Failure {
  line: string;
  /** Where a shell is now, else where the command began. */
  cwd: string;
  /** The end of both outputs, without colours. */
  output: string;
  /** Ports of localhost that it called while nothing listened there. Undefined where the guest cannot see that. */
  unserved?: number[];
}

export function commandOf({ args }: Mend): string {
  return ['bulkhead', ...args.map(shellQuote)].join(' ');
}

export function lineOf({ why, mend }: Hint): string {
  if (!mend) return why;
  return `${why} ${mend.purpose}, ${mend.harmless ? '' : 'ask the user to '}run \`${commandOf(mend)}\`.`;
}

import { onlyReads } from '../../files/review/credit';
import type { Command } from '../part';

/**
 * The commands that may have made a change, from the process trees that the guest saw at work, in the order in which
 * they began. `undefined` stands for what was left running, and comes first.
 */
export function makersAmong(running: Command[], execs: readonly string[]): (Command | undefined)[] {
  const writers = running.filter(({ line }) => !onlyReads(line));
  const named = writers.filter(({ execId }) => execs.includes(execId));
  if (execs.some((id) => !running.some(({ execId }) => execId === id))) return [undefined, ...named];
  if (named.length > 0) return named;
  return writers.length > 0 ? writers : [undefined];
}

import type { Reporter } from '../types';
import type { History } from './history';

const READER =
  /^(?:(?:ba)?sh -l?c )?(?:ls|cat|head|tail|wc|grep|rg|diff|stat|du|df|pwd|cd|echo|which|ps|sleep|true|git (?:status|log|diff|show))(?: |$)/;

/**
 * Whether a line is made only of programs that read. Running at the moment of a change is all that the sandbox can
 * tell of a command, and these did not make it. Nothing but the history goes by this.
 */
export function onlyReads(line: string): boolean {
  const plain = line.replaceAll(/\d?>\s*(?:\/dev\/null|&\d)(?=$|[\s;|&'"])|['"]/g, '');
  if (/[<>`(]|--output|--pre\b/.test(plain)) return false;
  return plain.split(/[;|&\n]+/).every((part) => READER.test(part.trim()));
}

/** Each command once, in the order in which it was last named. */
export function joinMakers(earlier: readonly Reporter[] = [], later: readonly Reporter[]): Reporter[] {
  return [...earlier.filter(({ author }) => !later.some((other) => other.author.id === author.id)), ...later];
}

/**
 * Whom a change is filed under, with the rest of `makers` as those that share it. A command that has changed the path
 * before comes first, and then the last of the list.
 */
export function credit(history: History, makers: readonly Reporter[], path?: string): Reporter | undefined {
  if (makers.length < 2) return makers[0];
  const hasPath = ({ author }: Reporter): boolean => path !== undefined && !!history.openEntry(author)?.file(path);
  const likeliest = makers.findLast(hasPath) ?? makers.at(-1)!;
  const others = makers.filter((maker) => maker !== likeliest).map(({ author: { id, line } }) => ({ id, line }));
  return { ...likeliest, author: { ...likeliest.author, others } };
}

/** The makers of what crosses as a whole and may have to wait, as a repository does. They stand until new ones come. */
export class LatestMakers {
  private makers: Reporter[] = [];
  private used = false;

  add(makers: readonly Reporter[]): void {
    this.makers = joinMakers(this.used ? [] : this.makers, makers);
    this.used = false;
  }

  /** The same reporter, with the author that the change is filed under. */
  sign(history: History, reporter: Reporter): Reporter {
    this.used = true;
    return { ...reporter, author: (credit(history, this.makers) ?? reporter).author };
  }
}

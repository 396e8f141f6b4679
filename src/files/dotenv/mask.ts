import { PLACEHOLDER, placeholderFor } from '../../policy/placeholder';
import { assignmentsIn, type Assignment, type Dotenv } from './lines';
import { isPlain } from './plain';

/** One file of one workspace. Two files may give one name different values, so each has its own placeholders. */
export interface DotenvPlace {
  /** The workspace's state folder, or one in it. */
  state: string;
  path: string;
}

export function placeholderOf({ state, path }: DotenvPlace, name: string): string {
  return placeholderFor(state, `${path}\0${name}`);
}

/**
 * The file as the sandbox gets it: every name, and a placeholder for each value that is neither plain nor `known` there
 * already. Comments stay out, since old keys are kept in them.
 */
export function mask(
  place: DotenvPlace,
  { lines, assignments }: Dotenv,
  known: (assignment: Assignment) => boolean = () => false,
): string {
  const names = new Set(assignments.keys());
  return lines
    .flatMap(({ assignment }) => (assignment && assignments.get(assignment.name) === assignment ? [assignment] : []))
    .map((each) => {
      const shown = isPlain(each, names) || known(each);
      return `${each.head.trimStart()}${shown ? each.written : placeholderOf(place, each.name)}\n`;
    })
    .join('');
}

/** The names that have their own placeholder in a masked text. */
export function maskedNames(place: DotenvPlace, masked: string): string[] {
  return [...assignmentsIn(masked).values()]
    .filter(({ name, value }) => value === placeholderOf(place, name))
    .map(({ name }) => name);
}

export function hasPlaceholder(text: string): boolean {
  return PLACEHOLDER.test(text);
}

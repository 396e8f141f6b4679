import { KEYS, valueAt } from '../keys/shapes';
import type { ParsedPolicy } from '../layers/parse';
import type { PolicyDocument } from '../schema';

/** The least that can be changed by itself: a single value, one item of a list, or one named value. */
interface Part {
  /** Where it is in a file. A list's item has the index -1. */
  path: (string | number)[];
  written: unknown;
  /** Equal for two ways of writing one value. */
  content: string;
}

type Parts = Map<string, Part>;

function partsOf({ document, layer }: ParsedPolicy): Parts {
  return new Map(
    KEYS.flatMap(({ key, row }): [string, Part][] => {
      const [path, written, value] = [key.split('.'), valueAt(document, key), valueAt(layer, key)];
      if (value === undefined) return [];
      if (row.shape === 'single' || row.indivisible) return [[key, { path, written, content: JSON.stringify(value) }]];
      if (row.shape === 'named') {
        return Object.entries(value as object).map(([name, each]) => [
          `${key} ${name}`,
          { path: [...path, name], written: (written as Record<string, unknown>)[name], content: JSON.stringify(each) },
        ]);
      }
      return (row.asWritten(value) as unknown[]).map((item, index) => {
        const content = JSON.stringify(item);
        return [`${key} ${content}`, { path: [...path, -1], written: (written as unknown[])[index], content }];
      });
    }),
  );
}

function differing(a: Parts, b: Parts): string[] {
  return [...new Set([...a.keys(), ...b.keys()])].filter((id) => a.get(id)?.content !== b.get(id)?.content);
}

function documentOf(parts: Parts): PolicyDocument {
  const document: Record<string | number, unknown> = {};
  for (const { path, written } of parts.values()) {
    const parent = path
      .slice(0, -1)
      .reduce(
        (above, step, depth) =>
          (above[step] ??= path[depth + 1] === -1 ? [] : Object.create(null)) as Record<string | number, unknown>,
        document,
      );
    if (Array.isArray(parent)) parent.push(written);
    else parent[path.at(-1)!] = written;
  }
  return document;
}

/** Follows a project's policy as it is edited, and tells the user's own changes from anyone else's. */
export class OwnChanges {
  /** For each part, the states that the user chose. Undefined is its absence. */
  private readonly chosen = new Map<string, Set<string | undefined>>();
  private last: Parts = new Map();

  /** The user turned `before` into `after`. */
  made(before: ParsedPolicy, after: ParsedPolicy, approved: ParsedPolicy): void {
    this.found(before);
    const [next, settled] = [partsOf(after), partsOf(approved)];
    for (const id of differing(this.last, next)) {
      const states = this.chosen.get(id) ?? new Set();
      const was = this.last.get(id)?.content;
      // So that taking the change back needs no approval either.
      if (was === settled.get(id)?.content) states.add(was);
      // Adding a line to a script is no consent to the lines that someone else put there.
      const isScript = KEYS.some(({ key, row }) => key === id && row.indivisible);
      if (!isScript || states.has(was)) states.add(next.get(id)?.content);
      this.chosen.set(id, states);
    }
    this.last = next;
  }

  /** An undo or a redo, which may bring back anyone's change, and so vouches for none. */
  retraced(policy: ParsedPolicy): void {
    this.last = partsOf(policy);
  }

  /** A change from anywhere else. What it touched is the user's word no more. */
  found(policy: ParsedPolicy): void {
    const next = partsOf(policy);
    for (const id of differing(this.last, next)) this.chosen.delete(id);
    this.last = next;
  }

  /** `approved`, with the parts of `saved` that the user chose. Undefined if that changes nothing. */
  layOver(approved: ParsedPolicy, saved: ParsedPolicy): PolicyDocument | undefined {
    const [parts, wanted] = [partsOf(approved), partsOf(saved)];
    const own = differing(parts, wanted).filter((id) => this.chosen.get(id)?.has(wanted.get(id)?.content));
    for (const id of own) {
      const part = wanted.get(id);
      if (part) parts.set(id, part);
      else parts.delete(id);
    }
    return own.length > 0 ? documentOf(parts) : undefined;
  }
}

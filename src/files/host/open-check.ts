import { ancestorsOf } from '../names';
import type { Version } from '../version';
import type { HostTree } from './tree';
import { membersOf, unitOf } from './units';
import type { Writers } from './writers';

/** An answer is used for this long, or for a few times what it cost. */
const FRESH = { leastMs: 20, factor: 5 };
const ASKED_AHEAD = 500;

interface Change {
  path: string;
  before?: Version;
  after?: Version;
}

/** Finds the steps of one landing that would take a file from under a program that has it open for writing. */
export class OpenCheck {
  private readonly units: string[];
  /** For a unit, its open files. */
  private readonly open = new Map<string, string[]>();
  private readonly begun = new Set<string>();
  /** For a folder, the open files that keep it from going. */
  private readonly filled = new Map<string, string[]>();
  private askedUpTo = 0;
  private staleAt = 0;

  constructor(
    private readonly steps: Change[],
    private readonly tree: HostTree,
    private readonly writers: Writers,
  ) {
    const paths = new Set(steps.map(({ path }) => path));
    this.units = steps.map(({ path }) => unitOf(path, (other) => paths.has(other) || tree.entry(other) !== undefined));
  }

  /** The open files that the step at an index must wait for. Call it for each step in turn, just before taking it. */
  async blocking(index: number): Promise<string[] | undefined> {
    const [{ path, before, after }, unit] = [this.steps[index]!, this.units[index]!];
    // Once a unit has begun to land, stopping would tear it.
    const undecided = !this.begun.has(unit) && !this.open.has(unit) && (before?.kind === 'file' || unit !== path);
    if (undecided && (index >= this.askedUpTo || performance.now() > this.staleAt)) await this.askFrom(index);
    const files =
      this.open.get(unit) ??
      (before?.kind === 'folder' && after?.kind !== 'folder' ? this.filled.get(path) : undefined) ??
      (this.open.size > 0 ? [...ancestorsOf(path)].map((above) => this.open.get(above)).find(Boolean) : undefined);
    if (!files) this.begun.add(unit);
    else if (!after) for (const above of ancestorsOf(path)) this.filled.set(above, files);
    return files;
  }

  private async askFrom(index: number): Promise<void> {
    const began = performance.now();
    this.askedUpTo = index + ASKED_AHEAD;
    const units = [...new Set(this.units.slice(index, this.askedUpTo))].filter((unit) => !this.begun.has(unit));
    const members = units.map((unit) => membersOf(this.tree, unit));
    const open = await this.writers.among(members.flat().map((path) => this.tree.absolute(path)));
    for (const [at, unit] of units.entries()) {
      const files = members[at]!.filter((path) => open.has(this.tree.absolute(path)));
      if (files.length > 0) this.open.set(unit, files);
    }
    const now = performance.now();
    this.staleAt = now + Math.max(FRESH.leastMs, (now - began) * FRESH.factor);
  }
}

/** Groups waiting paths by the files that they wait for, so that one open file keeps no other's change back. */
export function byOpenFiles(waiting: Map<string, string[]>): Map<string[], string[]> {
  const groups = new Map<string[], string[]>();
  for (const [path, files] of waiting) groups.set(files, [...(groups.get(files) ?? []), path]);
  return groups;
}

import { existsSync } from 'node:fs';
import { bulkheadHome, folderId } from '../../base/paths';
import { checkoutsOf, repositoryOf, type Checkout } from '../../base/repository';
import { homePath, statePath } from '../../base/stored';
import { inspect, type SandboxEntry } from '../../upkeep/inventory';
import { idsOn, recordOf } from '../../upkeep/schedule';
import { editorEnvironment } from '../environment';
import { askCli } from './cli';

/** Measuring reads every file's size, so a sandbox in use is measured no more often than this. */
const MEASURE_EVERY_MS = 60_000;

/** A checkout of the window's repositories, or what is left of one. */
export interface Member extends Pick<Checkout, 'root' | 'branch'> {
  id: string;
  /** Absent where Bulkhead has never been used. */
  entry?: SandboxEntry;
}

interface Measured extends Pick<SandboxEntry, 'diskBytes' | 'diskUnreachable'> {
  at: number;
  sign: string;
}

/** Each main checkout, its worktrees, and then those that are gone, to find which takes a look at all projects' state. */
export function membersAround(roots: string[], { withGone }: { withGone: boolean }): Member[] {
  const home = bulkheadHome();
  const repositories = new Map(roots.map(repositoryOf).map((repository) => [repository.id, repository]));
  const records = (withGone ? idsOn(home, 'workspaces') : []).flatMap(
    (id) => recordOf(homePath(home, 'workspaces', id)) ?? [],
  );
  return [...repositories.values()].flatMap((repository) => {
    const gone = records.filter((record) => record.repository === repository.id && !existsSync(record.root));
    return [...checkoutsOf(repository), ...gone].map(({ root, branch }) => ({ id: folderId(root), root, branch }));
  });
}

export async function entryOf({ id, root }: Member): Promise<SandboxEntry | undefined> {
  const home = bulkheadHome();
  return existsSync(homePath(home, 'workspaces', id)) ? inspect(home, id, editorEnvironment(), root) : undefined;
}

/** Remembers how much room each sandbox takes. */
export class DiskUse {
  private readonly known = new Map<string, Measured>();
  private isMeasuring = false;

  addTo(entry: SandboxEntry): SandboxEntry {
    const { diskBytes, diskUnreachable } = this.known.get(entry.id) ?? {};
    return { ...entry, diskBytes, diskUnreachable };
  }

  forget(): void {
    for (const measured of this.known.values()) Object.assign(measured, { at: 0, sign: '' });
  }

  /** Measures those that may have changed. False when there were none. */
  async update(entries: SandboxEntry[]): Promise<boolean> {
    const stale = entries.filter((entry) => this.isStale(entry));
    if (this.isMeasuring || stale.length === 0) return false;
    this.isMeasuring = true;
    // Noted first, so that a failure is not repeated at every redraw.
    for (const entry of stale) this.known.set(entry.id, { ...this.known.get(entry.id), ...signed(entry) });
    try {
      const measured = JSON.parse(await askCli(['list', '--json', ...stale.map(({ id }) => id)])) as SandboxEntry[];
      for (const { id, diskBytes, diskUnreachable } of measured)
        Object.assign(this.known.get(id)!, { diskBytes, diskUnreachable });
      return true;
    } finally {
      this.isMeasuring = false;
    }
  }

  private isStale(entry: SandboxEntry): boolean {
    const known = this.known.get(entry.id);
    return (
      known?.sign !== signed(entry).sign || (entry.state === 'running' && Date.now() - known.at > MEASURE_EVERY_MS)
    );
  }
}

/** The sign changes when a sandbox has started, stopped or been freed. */
function signed({ folder, state, lastUsed, next }: SandboxEntry): Pick<Measured, 'at' | 'sign'> {
  // Freeing takes the reserve last, when all else has changed already.
  const hasReserve = existsSync(statePath({ state: folder }, 'reserve'));
  return { at: Date.now(), sign: JSON.stringify([state, state === 'stopped' && lastUsed, next?.frees, hasReserve]) };
}

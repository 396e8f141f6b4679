import { BulkheadError, errnoOf, isDiskFull } from '../../base/errors';
import { plural, printable } from '../../base/text';
import { Ledger } from '../ledger';
import { digestOf, type Hold } from './holds';

interface Sighting {
  digest: string;
  /** In a list, and not only as a diff. */
  listed?: boolean;
  /** The digest is that of the diff on screen, which a later list does not replace. */
  read?: boolean;
}

/** The holds that the user was shown and has not answered, so that what is applied is what was reviewed. */
export class ShownHolds {
  private readonly ledger: Ledger<Sighting>;

  constructor(file: string) {
    this.ledger = new Ledger(file);
  }

  get anyListed(): boolean {
    return [...this.ledger.all.values()].some(({ listed }) => listed);
  }

  /** `whole` says that nothing else is held. */
  noteList(holds: Hold[], whole: boolean): void {
    if (whole) this.keepOnly(holds);
    for (const hold of holds) {
      const known = this.ledger.get(hold.path);
      const stays = known?.read && hold.change !== 'deleted';
      this.ledger.set(hold.path, { ...(stays ? known : { digest: digestOf(hold) }), listed: true });
    }
    this.save();
  }

  noteDiff(hold: Hold): void {
    this.ledger.set(hold.path, { ...this.ledger.get(hold.path), digest: digestOf(hold), read: true });
    this.save();
  }

  /** One that went away by itself stays on record until nothing is left to answer: another may have taken its place. */
  noteAnswers(answered: Hold[], anyLeft: boolean): void {
    if (!anyLeft) this.keepOnly([]);
    for (const { path } of answered) this.ledger.set(path, undefined);
    this.save();
  }

  /** Refuses what differs from what was shown, and after a list, what was neither in it nor named. */
  assertReviewed(
    holds: Hold[],
    named: string[] = [],
    versions: Record<string, string> = {},
    listed = this.anyListed,
  ): void {
    const shown = new Map([...this.ledger.all].map(([path, { digest }]) => [path, digest]));
    for (const [path, digest] of Object.entries(versions)) shown.set(path, digest);
    const stale = holds.find((hold) => shown.has(hold.path) && shown.get(hold.path) !== digestOf(hold));
    if (stale) {
      throw new BulkheadError(
        `${printable(stale.path)} changed again since it was shown.`,
        'Look at its diff again. Nothing was applied.',
        'stale',
      );
    }
    const looked = Object.keys(versions).length > 0 || listed;
    const chosen = new Set(named);
    const [first, ...rest] = looked ? holds.filter(({ path }) => !shown.has(path) && !chosen.has(path)) : [];
    if (!first) return;
    const others = rest.length > 0 ? ` and ${plural(rest.length, 'other change')} were` : ' was';
    throw new BulkheadError(
      `${printable(first.path)}${others} not among the held changes that you were shown.`,
      'Run `bulkhead changes` again, or name the paths to apply. Nothing was applied.',
      'stale',
    );
  }

  /** Before a discard: the holds whose diff was read at an earlier version. Refuses one that differs from `versions`. */
  newerThanRead(holds: Hold[], versions: Record<string, string> = {}): Hold[] {
    const confirmed = new Map(Object.entries(versions));
    const stale = holds.find((hold) => confirmed.has(hold.path) && confirmed.get(hold.path) !== digestOf(hold));
    if (stale) {
      const cause = `The sandbox changed ${printable(stale.path)} again while you were deciding.`;
      throw new BulkheadError(cause, 'Nothing was dropped. Look at it again.', 'stale');
    }
    return holds.filter((hold) => {
      const known = this.ledger.get(hold.path);
      return known?.read && known.digest !== digestOf(hold);
    });
  }

  private keepOnly(holds: Hold[]): void {
    const kept = new Set(holds.map(({ path }) => path));
    for (const path of [...this.ledger.all.keys()]) if (!kept.has(path)) this.ledger.set(path, undefined);
  }

  /** Review must work on a full disk, where memory has to do. */
  private save(): void {
    try {
      this.ledger.save();
    } catch (error) {
      if (!isDiskFull(errnoOf(error))) throw error;
    }
  }
}

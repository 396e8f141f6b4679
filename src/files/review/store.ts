import { gatePath } from '../../base/stored';
import { Landing } from '../host/landing';
import { Staging } from '../host/staging';
import type { Writers } from '../host/writers';
import { Ledger } from '../ledger';
import { History, type UndoEntry } from './history';
import { Holds } from './holds';
import { ShownHolds } from './shown-holds';

export interface StoreListener {
  holdsChanged(): void;
  entryChanged(entry: UndoEntry): void;
}

/** An apply or an undo that waits for `files` to close. */
export type Postponed = { files: string[] } & (
  | { undoes: string; paths: string[] }
  /** For each path, the hold's digest, and what the host had. */
  | { versions: Record<string, string>; replaces: Record<string, string | undefined> }
);

/** What the gate keeps for a workspace in Bulkhead's home, whichever copy is in use. */
export class Store {
  readonly staging: Staging;
  readonly holds: Holds;
  readonly shownHolds: ShownHolds;
  readonly history: History;
  readonly landing: Landing;
  /** Not stored: the hold or the entry is still there for the user to ask again. */
  readonly postponed: Postponed[] = [];
  /** Paths with a secret's name that a sandbox, not the user, made git track. */
  readonly introduced: Ledger<true>;

  constructor(
    readonly root: string,
    readonly folder: string,
    readonly listener: StoreListener,
    readonly writers: Writers,
  ) {
    this.staging = new Staging(gatePath(folder, 'staging'));
    this.holds = new Holds(gatePath(folder, 'held'), () => listener.holdsChanged());
    this.shownHolds = new ShownHolds(gatePath(folder, 'shownHolds'));
    this.history = new History(gatePath(folder, 'history'));
    this.introduced = new Ledger(
      gatePath(folder, 'introduced'),
      'see that git tracks no secret, and move the file away',
    );
    this.landing = new Landing(root, this.history, gatePath(folder, 'landing'), writers);
  }
}

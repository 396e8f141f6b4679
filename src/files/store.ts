import { History, type Entry } from './review/history';
import { Holds } from './review/holds';
import { Landing } from './host/landing';
import { Ledger } from './ledger';
import { Seen } from './review/shown-holds';
import { Staging } from './host/staging';

export interface StoreListener {
  holdsChanged(): void;
  entryChanged(entry: Entry): void;
}

/** What the gate keeps for a workspace in Bulkhead's home, whichever copy is in use. */
export class Store {
  readonly staging: Staging;
  readonly holds: Holds;
  readonly seen: Seen;
  readonly history: History;
  readonly landing: Landing;
  /** Paths with a secret's name that a sandbox, not the user, made git track. */
  readonly introduced: Ledger<true>;

  constructor(
    readonly root: string,
    readonly folder: string,
    readonly listener: StoreListener,
  ) {
    this.staging = new Staging(`${folder}/staging`);
    this.holds = new Holds(`${folder}/held`, () => listener.holdsChanged());
    this.seen = new Seen(`${folder}/held/seen.jsonl`);
    this.history = new History(`${folder}/history`);
    this.introduced = new Ledger(`${folder}/introduced.jsonl`, 'see that git tracks no secret, and move the file away');
    this.landing = new Landing(root, this.history, `${folder}/landing.json`);
  }
}

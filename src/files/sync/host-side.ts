import { entryAt } from '../host/tree';
import type { HostWatcher } from '../host/watcher';
import type { CopyLimits } from '../limits';
import type { CopyState } from './copy-state';
import { HostScanner } from './host-scanner';

/** The half of the gate that needs no guest, so it can catch up with the project while a sandbox launches. */
export class HostSide {
  readonly scanner: HostScanner;
  private surveyed?: Promise<void>;
  private caughtUp?: Promise<void>;

  constructor(
    readonly copy: CopyState,
    readonly watcher: HostWatcher,
    limits: CopyLimits,
  ) {
    this.scanner = new HostScanner(copy, watcher, limits);
  }

  /** Finds which private folders git tracks. Until then, the scope is not complete. */
  survey(): Promise<void> {
    const { scope, repos } = this.copy;
    return (this.surveyed ??= repos.trackedPrivateFolders().then((folders) => void (scope.trackedFolders = folders)));
  }

  /** Finds what the host changed while no sandbox ran. It only reads, and after a failure the next round scans again. */
  catchUp(): Promise<void> {
    return (this.caughtUp ??= this.survey()
      .then(() => {
        if (this.copy.marker === '') return undefined;
        this.copy.repos.watchWith(this.watcher);
        return this.scanner.scanAll();
      })
      .catch(() => {}));
  }

  /** Undoes a landing that was cut short. A file that is put back has a new stamp, and must not read as an edit. */
  recover(): void {
    const { base, state, store } = this.copy;
    for (const { path, before } of store.landing.recover()) {
      const [known, now] = [base.get(path), entryAt(`${store.root}/${path}`)];
      if (now && known?.stamp === before?.stamp && known?.stamp && now.mtime === before?.mtime)
        state.restamped(path, now.stamp);
    }
  }
}

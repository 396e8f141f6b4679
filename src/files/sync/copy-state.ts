import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { shortHash } from '../../base/paths';
import { gatePath } from '../../base/stored';
import type { Step } from '../host/landing';
import type { HostEntry } from '../host/tree';
import { Ledger } from '../ledger';
import type { Hold } from '../review/holds';
import type { Store } from '../review/store';
import { Guards } from '../rules/guards';
import type { Match } from '../rules/patterns';
import type { Scope } from '../rules/scope';
import { Masks } from './masked/masks';
import type { CopyView, Repositories, RepositoriesClass } from './repositories';
import { START_AFRESH, SyncState, type BaseView } from './sync-state';

/** What the host knows about one lasting copy. It needs no running sandbox. */
export class CopyState implements CopyView {
  readonly folder: string;
  readonly state: SyncState;
  readonly notes: Ledger<string>;
  readonly guards: Guards;
  readonly masks = new Masks(this);
  /** Paths whose change in the copy may be a write that was cut short. */
  readonly doubted = new Set<string>();
  private repositories: Repositories;

  constructor(
    readonly store: Store,
    readonly storage: string,
    readonly scope: Scope,
    private readonly Git: RepositoriesClass,
  ) {
    this.folder = gatePath(store.folder, 'copies', shortHash(storage));
    this.state = new SyncState(`${this.folder}/base.jsonl`);
    this.notes = new Ledger(`${this.folder}/notes.jsonl`, START_AFRESH, () => 'string');
    this.guards = new Guards(store.root, scope);
    this.repositories = new this.Git(this);
  }

  get base(): BaseView {
    return this.state.base;
  }

  get repos(): Repositories {
    return this.repositories;
  }

  /** The copy's own storage has this too. Where it has another, the base describes some other copy. */
  get marker(): string {
    return this.notes.get('marker') ?? '';
  }

  /** The copy was still being made, so no command has run in it. */
  get unfinished(): boolean {
    return this.notes.get('filling') !== undefined;
  }

  /** Forgets everything, for a copy that is made anew. Until the next save, the disk says that it is unfinished. */
  renew(): void {
    this.repositories.close();
    this.notes.clear();
    this.state.renewed();
    rmSync(this.folder, { recursive: true, force: true });
    this.notes.set('filling', 'yes');
    this.notes.save();
    this.notes.set('filling', undefined);
    this.notes.set('marker', randomUUID());
    this.repositories = new this.Git(this);
  }

  /** A hold that another copy made stays up for review, and does not stop this one. */
  holdAt(path: string): Hold | undefined {
    const hold = this.store.holds.all.get(path);
    return hold?.marker === this.marker ? hold : undefined;
  }

  holds(): Hold[] {
    return [...this.store.holds.all.values()].filter((hold) => hold.marker === this.marker);
  }

  hold(hold: Omit<Hold, 'storage' | 'marker'>, staged?: string): Hold {
    const whole = { ...hold, storage: this.storage, marker: this.marker };
    this.store.holds.put(whole, staged);
    return whole;
  }

  release(path: string): void {
    if (this.holdAt(path)) this.store.holds.release(path);
  }

  /** The sandbox's change reached the host, by itself or because the user applied it. */
  landed(step: Step, entry: HostEntry | undefined): void {
    this.state.landed(step, entry);
    this.release(step.path);
    if (entry?.kind === 'link') this.guards.noteLink(step.path, entry.id);
  }

  /** Why a path's name says that it should stay outside. Installed packages carry certificates that they need. */
  secrecyOf(path: string): Match | undefined {
    const match = this.scope.classifier.hidden(path);
    return match?.builtIn && this.scope.placeOf(path) === 'followed' ? undefined : match;
  }

  save(options?: { flush: boolean }): void {
    this.store.holds.save();
    this.state.save(options);
    this.notes.save(options);
  }
}

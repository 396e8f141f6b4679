import { utimesSync } from 'node:fs';
import { overdue, pause } from '../../base/time-slices';
import type { Step } from '../host/landing';
import { isDatabase, ownerOf } from '../host/sqlite';
import { HostTree, isRead, isRelinked, seconds, UNTOUCHABLE, type HostEntry } from '../host/tree';
import { ancestorsOf, native, parentOf } from '../names';
import type { Hold } from '../review/holds';
import type { Objection } from '../rules/objection';
import type { Reporter } from '../types';
import { same, versionOf, type Version } from '../version';
import type { CopyState } from './copy-state';
import { decide, removes } from './decide';
import type { FolderStores, StoreMove } from './folder-stores';
import type { Push, HiddenFiles } from './inward';
import type { OpenFiles } from './open-files';
import type { Snapshot, Snapshots } from './snapshots';
import type { BaseEntry, SyncState } from './sync-state';

/** Between barriers, a larger database is not copied at each of its commits. */
const LIVE_DATABASE_BYTES = 8 * 1024 ** 2;

/** Before a command only the host's edits cross. While it runs the sandbox's do too, but for deletions. */
export type Phase = 'opening' | 'live' | 'closing';

/** A change that the sandbox made, on its way out. */
export interface Outgoing extends Step {
  objection?: Objection;
  /** Its hold has been announced already. */
  quiet?: boolean;
  /** Set for a .env file that cannot land whole. */
  dotenv?: Hold['dotenv'];
}

/** What a round knows of the files that programs keep open. */
export interface OpenWork {
  openFiles: OpenFiles;
  stores: FolderStores;
  snapshots: Snapshots;
}

export interface Plan {
  pushes: Push[];
  outgoing: Outgoing[];
  /** Changes to paths at which the host cannot write a file. */
  unwritable: string[];
}

/** Puts `decide` to each path that changed on either side. Paths on which the sides agree are settled at once. */
export class Planner {
  private readonly plan: Plan = { pushes: [], outgoing: [], unwritable: [] };
  private readonly state: SyncState;
  private readonly tree: HostTree;
  private readonly waiting = new Set<string>();
  private storeMoves = new Map<string, StoreMove>();

  constructor(
    private readonly copy: CopyState,
    private readonly hidden: HiddenFiles,
    private readonly phase: Phase,
    private readonly reporter: Reporter,
    private readonly open: OpenWork,
  ) {
    this.state = copy.state;
    this.tree = new HostTree(copy.store.root);
  }

  async run(): Promise<Plan> {
    const { copy, phase } = this;
    const { pending } = this.state;
    const paths = this.state.takeHostChanges();
    const { openFiles, stores } = this.open;
    copy.scope.forget();
    for (const path of [...paths]) if (this.isSidecar(path) && !path.endsWith('-shm')) paths.add(ownerOf(path)!);
    for (const path of paths) {
      openFiles.changedOnHost(path);
      if (openFiles.blocks(path) === 'in' && !pending.has(path) && paths.delete(path)) this.state.changedOnHost(path);
    }
    for (const [path, { version }] of phase === 'opening' ? [] : pending) {
      if (openFiles.blocks(path) !== 'out' && (version || phase === 'closing' || openFiles.isOverdue(path)))
        paths.add(path);
    }
    this.storeMoves = await stores.plan(paths, phase === 'closing');
    for (const [path, move] of this.storeMoves) {
      if (move === 'wait') paths.delete(path);
      else if (pending.has(path)) paths.add(path);
    }
    for (const path of [...paths].sort()) {
      const place = copy.repos.owns(path)
        ? 'apart'
        : copy.scope.placeOf(path, (other) => !!pending.get(other)?.version);
      if (place === 'synced' && !this.isSidecar(path)) await this.planSynced(path);
      else await this.planPrivate(path, place === 'followed');
      if (overdue()) await pause();
    }
    return this.plan;
  }

  /** It never crosses by itself: its database takes in what it holds. */
  private isSidecar(path: string): boolean {
    const owner = ownerOf(path);
    if (owner === undefined || this.tree.entry(path)?.kind === 'folder') return false;
    return isDatabase(this.tree.absolute(owner), this.tree.entry(owner));
  }

  /** A store's deletions go with its other changes. A store that is only deleted waits as any deletion does. */
  private mayRemoveNow(path: string): boolean {
    if (this.open.openFiles.isOverdue(path)) return true;
    if (!this.storeMoves.has(path)) return false;
    return [...this.storeMoves.keys()].some(
      (other) =>
        parentOf(other) === parentOf(path) && (this.state.pending.get(other) ?? this.copy.holdAt(other))?.version,
    );
  }

  /** Undefined where the database has to wait. */
  private async snapshot(path: string, found: HostEntry): Promise<Snapshot | undefined> {
    if (this.phase === 'live' && found.size > LIVE_DATABASE_BYTES && !this.state.pending.has(path)) {
      if ((await this.open.openFiles.openOnHost([path])).size > 0) return void this.state.changedOnHost(path);
    }
    const whole = await this.open.snapshots.of(this.tree.absolute(path), found, this.copy.base.get(path));
    if (!whole) this.open.openFiles.add(path, { way: 'in', side: 'host', files: [] });
    return whole;
  }

  private async planPrivate(path: string, follows: boolean): Promise<void> {
    const base = this.copy.base.get(path);
    this.state.reportDropped(path);
    if (!follows) return this.state.parted(path);
    const host = this.tree.look(path);
    if (host === UNTOUCHABLE) return;
    const entry = host && !(await this.hidden.hides(path, host, this.reporter)) ? host : undefined;
    if (entry?.kind === 'file' && base && (await this.wasSent(path, entry, base))) {
      this.state.restamped(path, entry.stamp);
    } else if (entry?.kind === 'file' || !same(entry, base)) {
      this.plan.pushes.push({ path, entry, force: true });
    }
  }

  /** Sending a file again would undo what an install inside has done to it since. */
  private async wasSent(path: string, entry: HostEntry, base: BaseEntry): Promise<boolean> {
    if (entry.mode !== base.mode || entry.size !== base.size) return false;
    if (base.stamp !== '') return isRelinked(entry.stamp, base.stamp);
    return entry.mtime === base.mtime && same(await this.tree.read(path, entry), base);
  }

  private async planSynced(path: string): Promise<void> {
    const { copy, phase } = this;
    this.open.openFiles.dropIdleReport(path);
    const report = this.state.pending.get(path);
    const hold = copy.holdAt(path);
    const found = this.tree.look(path);
    if (found === UNTOUCHABLE && report?.version) this.plan.unwritable.push(path);
    if (found === UNTOUCHABLE || hold?.git) return this.state.reportDropped(path);

    const side = report ?? hold;
    const database = found && isDatabase(this.tree.absolute(path), found);
    const whole = database ? await this.snapshot(path, found) : undefined;
    if (database && !whole) return;
    const known = copy.base.get(path);
    const masked = found && (await copy.masks.entryFor(path, found, this.reporter));
    const [base, host] = masked
      ? [known, masked]
      : await this.compare(path, known, whole?.entry ?? found, side?.version);
    const guest = side ? side.version : base;
    let move = decide(base, host, guest);
    if (side && move !== 'settle' && this.storeMoves.get(path) === 'conflict') move = 'conflict';
    if (move === 'settle' || move === 'push') {
      this.state.reportDropped(path);
      return this.planInward(path, move === 'push', base, host, guest, !!side, whole);
    }

    const afterWaiting = this.waiting.size > 0 && [...ancestorsOf(path)].some((above) => this.waiting.has(above));
    if (hold && same(hold.version, guest)) {
      this.state.reportDropped(path);
      if (guest?.mtime !== hold.version?.mtime) copy.hold({ ...hold, version: guest });
    } else if (
      phase === 'opening' ||
      (phase === 'live' && (afterWaiting || removes(base, guest) || removes(host, guest)) && !this.mayRemoveNow(path))
    ) {
      this.waiting.add(path);
    } else {
      const dotenv = masked || known?.masked !== undefined ? { given: known?.masked ?? '' } : undefined;
      const objection = move === 'conflict' && !dotenv ? this.conflict(path, base, host) : undefined;
      const before = whole && host ? { ...found!, id: host.id } : host;
      this.plan.outgoing.push({ path, before, after: guest, staged: report?.staged, objection, dotenv });
    }
  }

  private async planInward(
    path: string,
    differs: boolean,
    base: BaseEntry | undefined,
    host: Push['entry'],
    guest: Version | undefined,
    reported: boolean,
    whole: Snapshot | undefined,
  ): Promise<void> {
    const { copy } = this;
    const masked = host?.masked;
    const own = masked === undefined ? (base?.own ?? (reported && !base ? true : undefined)) : undefined;
    if (host && (await this.hidden.hides(path, host, this.reporter)) && masked === undefined) {
      if (guest && !own && host.kind !== 'folder') return void this.plan.pushes.push({ path, force: true });
      if (differs) return copy.release(path);
    } else if (
      differs ||
      (!reported && !whole && host && host.stamp !== base?.stamp && Math.abs(host.mtime - guest!.mtime) > 1)
    ) {
      return void this.plan.pushes.push({ path, entry: host, content: whole?.content });
    }
    copy.release(path);
    if (!host || !guest) return this.state.parted(path);
    const hostUntouched = host.stamp === base?.stamp || Math.abs(host.mtime - (base?.mtime ?? 0)) <= 1;
    const stamp =
      reported && !whole && masked === undefined && hostUntouched && Math.abs(host.mtime - guest.mtime) > 1
        ? this.retime(path, host, guest)
        : host.stamp;
    this.state.agreed(path, {
      ...versionOf(guest),
      id: host.id,
      stamp,
      own,
      masked,
      gone: reported ? undefined : base?.gone,
    });
  }

  /** `touch` inside must reach `make` outside. */
  private retime(path: string, host: HostEntry, guest: Version): string {
    try {
      if (this.tree.entry(path)?.mtime !== host.mtime) return '';
      utimesSync(native(this.tree.absolute(path)), seconds(guest.mtime), seconds(guest.mtime));
      return '';
    } catch {
      return host.stamp;
    }
  }

  /** Gives the base and the host's version ids that can be compared, and reads a file only where its size leaves doubt. */
  private async compare(
    path: string,
    base: BaseEntry | undefined,
    found: HostEntry | undefined,
    guest: Version | undefined,
  ): Promise<[BaseEntry | undefined, HostEntry | undefined]> {
    if (found?.kind !== 'file') return [base, found];
    const unchanged =
      base?.kind === 'file' && base.masked === undefined && found.stamp !== '' && found.stamp === base.stamp;
    let host = unchanged ? { ...found, id: base.id, mode: base.mode } : found;
    if ([base, guest].some((other) => other?.kind === 'file' && other.size === host.size && isRead(other))) {
      host = await this.tree.read(path, host);
    }
    return [unchanged ? { ...base, id: host.id } : base, host];
  }

  private conflict(path: string, base: BaseEntry | undefined, host: HostEntry | undefined): Objection {
    if (this.copy.doubted.delete(path))
      return {
        code: 'held-conflict',
        reason: 'the sandbox may have been cut off while writing it, and your version stays',
      };
    const hidden = host && !base && this.copy.secrecyOf(path);
    if (this.storeMoves.has(path))
      return {
        code: 'held-conflict',
        reason: 'its database was changed on your computer meanwhile, and your version stays',
      };
    const reason = hidden
      ? 'your project has a hidden file of this name, which stays unless you apply this one by name'
      : `it was ${host ? 'changed' : 'deleted'} on your computer meanwhile, and your version stays`;
    return { code: 'held-conflict', reason };
  }
}

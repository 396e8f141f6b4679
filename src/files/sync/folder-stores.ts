import { removeFile } from '../host/staging';
import { HostTree, isRead } from '../host/tree';
import { membersOf, storeOf } from '../host/units';
import { below, nameOf, parentOf } from '../names';
import { looksSame, same } from '../version';
import type { CopyState } from './copy-state';
import type { OpenFiles, Wait } from './open-files';
import type { SandboxFiles } from './transport/sandbox-files';

/** What all the files of a store do in this round. */
export type StoreMove = 'wait' | 'cross' | 'conflict';

/** Keeps a database that is a folder of files whole: it crosses only while it is closed on both sides, and all at once. */
export class FolderStores {
  private readonly tree: HostTree;

  constructor(
    private readonly copy: CopyState,
    private readonly sandboxFiles: SandboxFiles,
    private readonly open: OpenFiles,
  ) {
    this.tree = new HostTree(copy.store.root);
  }

  /** The move of each file of the stores that the paths are part of. */
  async plan(paths: Iterable<string>, closing: boolean): Promise<Map<string, StoreMove>> {
    const { base, state, scope } = this.copy;
    const exists = (path: string): boolean => !!(base.get(path) ?? state.pending.get(path) ?? this.tree.entry(path));
    const moves = new Map<string, StoreMove>();
    const changed = new Set(paths);
    for (const path of changed) {
      const kind = moves.has(path) ? undefined : storeOf(path, exists);
      if (!kind || scope.placeOf(path) !== 'synced') continue;
      const folder = parentOf(path);
      const onHost = membersOf(this.tree, below(folder, kind.anchor));
      const held = this.copy.holds().map((hold) => hold.path);
      const members = [
        ...new Set([...onHost, ...base.childrenOf(folder), ...state.pending.keys(), ...held, ...changed]),
      ];
      const own = members.filter((other) => parentOf(other) === folder && kind.members.test(nameOf(other)));
      const data = own.filter((other) => nameOf(other) !== kind.disposable);
      for (const other of own) this.dropEmptyReport(other, !data.includes(other));

      const side = await this.whereBusy(onHost, own);
      const move = side ? 'wait' : (await this.changedOnBothSides(data)) ? 'conflict' : 'cross';
      if (move === 'conflict') await this.completeReports(data);
      for (const other of own) {
        moves.set(other, move === 'conflict' && !data.includes(other) ? 'cross' : move);
        if (!side || !changed.has(other)) continue;
        const way = state.pending.has(other) ? 'out' : 'in';
        this.open.add(other, { way, side, files: [], name: folder || other, due: closing });
      }
    }
    return moves;
  }

  /** Opening a file for writing gets it reported, whether or not anything was written. */
  private dropEmptyReport(path: string, disposable: boolean): void {
    const { base, state } = this.copy;
    const [known, version] = [base.get(path), state.pending.get(path)?.version];
    if (!known || !version || this.copy.holdAt(path)) return;
    if (disposable || (isRead(known) ? same(version, known) : looksSame(version, known))) state.reportDropped(path);
  }

  private async whereBusy(onHost: string[], all: string[]): Promise<Wait['side'] | undefined> {
    if ((await this.open.openOnHost(onHost)).size > 0) return 'host';
    // With nothing left to collect, what has been reported is the store as it was closed.
    const { open, uncollected } = await this.sandboxFiles.busy(all);
    return open.size > 0 || uncollected.size > 0 || all.some((path) => this.copy.state.unfetched.has(path))
      ? 'sandbox'
      : undefined;
  }

  private async changedOnBothSides(paths: string[]): Promise<boolean> {
    const { base, state } = this.copy;
    const isNew = (path: string): boolean => {
      const side = state.pending.get(path) ?? this.copy.holdAt(path);
      return side !== undefined && !same(side.version, base.get(path));
    };
    if (!paths.some(isNew)) return false;
    for (const path of paths) {
      const [known, found] = [base.get(path), this.tree.entry(path)];
      if (found?.stamp && found.stamp === known?.stamp) continue;
      const host = found && (await this.tree.read(path, found));
      const inside = state.pending.get(path) ?? this.copy.holdAt(path);
      if (!same(host, known) && !(inside && same(host, inside.version))) return true;
    }
    return false;
  }

  /** The held version must be the sandbox's whole store, so it takes in the files that only the host changed. */
  private async completeReports(paths: string[]): Promise<void> {
    const { state } = this.copy;
    const missing = new Set(paths.filter((path) => !state.pending.has(path) && !this.copy.holdAt(path)));
    for (const path of missing) if (!this.copy.base.get(path)) state.changedInSandbox({ path });
    const wanted = [...missing].filter((path) => {
      const known = this.copy.base.get(path);
      return known && (known.stamp === '' || known.stamp !== this.tree.entry(path)?.stamp);
    });
    for (const path of wanted) {
      for (const report of await this.sandboxFiles.fetch(path)) {
        if (report.path === path && !report.error && !report.obstacle) state.changedInSandbox(report);
        else removeFile(report.staged);
      }
    }
  }
}

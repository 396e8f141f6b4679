import type { HostEntry } from '../host/tree';
import { Ledger } from '../ledger';
import { parentOf } from '../names';

/** The last version that both sides had. Its `mtime` is the sandbox's, and its `stamp` the host's. */
export interface BaseEntry extends HostEntry {
  /** The sandbox made it, so it need not be hidden from the sandbox. */
  own?: true;
  /** A folder that the sandbox removed, and in which the host still has hidden or private files. */
  gone?: true;
}

/** The base of every path of one copy. */
export class Base extends Ledger<BaseEntry> {
  private index?: Map<string, Set<string>>;

  override set(path: string, entry: BaseEntry | undefined): void {
    super.set(path, entry);
    if (!this.index) return;
    if (entry) addChild(this.index, path);
    else if (this.index.get(parentOf(path))?.delete(path) && this.index.get(parentOf(path))?.size === 0) {
      this.index.delete(parentOf(path));
    }
  }

  override clear(): void {
    super.clear();
    this.index = undefined;
  }

  childrenOf(folder: string): Iterable<string> {
    if (!this.index) {
      this.index = new Map();
      for (const path of this.all.keys()) addChild(this.index, path);
    }
    return this.index.get(folder) ?? [];
  }

  /** The path, if it has a base, and all below it. */
  *subtree(path: string): Generator<string> {
    if (this.get(path)) yield path;
    for (const child of this.childrenOf(path)) yield* this.subtree(child);
  }
}

function addChild(index: Map<string, Set<string>>, path: string): void {
  const parent = parentOf(path);
  const children = index.get(parent);
  if (children) children.add(path);
  else index.set(parent, new Set([path]));
}

import { plural, printable } from '../../base/text';
import { mayHaveGrown } from '../host/append';
import type { Step } from '../host/landing';
import { isDatabase } from '../host/sqlite';
import { hashFile, HostTree, isRead } from '../host/tree';
import { storeOf } from '../host/units';
import type { Reporter } from '../types';
import { looksSame } from '../version';
import type { CopyState } from './copy-state';
import type { SandboxFiles } from './transport/sandbox-files';

const RECORDED = 50;
const MAX_FLOWING = 20_000;
const SHARE = 'If programs on both sides must write it, list its folder under files.share';

export interface Wait {
  /** Whose change it is. */
  way: 'in' | 'out';
  /** Where it is open. */
  side: 'host' | 'sandbox';
  /** The change is not looked at again until all these have closed. */
  files: string[];
  /** What the user is told of, where that is not the path itself. */
  name?: string;
  /** It would have crossed, so a deletion need not wait for the end of another command. */
  due?: boolean;
}

/** The changes that wait for a file to close. Each stays pending, or changed on the host, meanwhile. */
export class OpenFiles {
  /** Files that have come out between barriers, and so may be logs that somebody follows. */
  private readonly flowing = new Set<string>();
  private readonly waits = new Map<string, Wait>();
  private blocked = new Set<string>();
  /** How far each name that still waits has been reported. */
  private reported = new Map<string, 'recorded' | 'told'>();

  constructor(
    private readonly copy: CopyState,
    private readonly sandboxFiles: SandboxFiles,
  ) {}

  get size(): number {
    return this.waits.size;
  }

  add(path: string, wait: Wait): void {
    this.waits.set(path, { ...wait, due: wait.due || this.waits.get(path)?.due });
    if (wait.way === 'in') this.copy.state.changedOnHost(path);
  }

  /** Which way a path's change waits, if its files were still open at `recheck`. */
  blocks(path: string): Wait['way'] | undefined {
    return this.blocked.has(path) ? this.waits.get(path)?.way : undefined;
  }

  /** The host has changed a path too, so what waits to come out may be a conflict now. */
  changedOnHost(path: string): void {
    if (this.blocks(path) !== 'out') return;
    this.blocked.delete(path);
    this.waits.get(path)!.files = [];
  }

  /**
   * Closing a file gets it reported. The first copy is not hashed, so once the host has changed the file, only its size
   * and time can show that the program wrote nothing.
   */
  dropIdleReport(path: string): void {
    if (this.waits.get(path)?.way !== 'in') return;
    const [known, version] = [this.copy.base.get(path), this.copy.state.pending.get(path)?.version];
    if (known && version && !isRead(known) && looksSame(version, known)) this.copy.state.reportDropped(path);
  }

  isOverdue(path: string): boolean {
    return !!this.waits.get(path)?.due && !this.copy.state.pending.get(path)?.version;
  }

  /** At the start of a round. */
  async recheck(): Promise<void> {
    const filesOn = (side: Wait['side']): string[] => [
      ...new Set([...this.waits.values()].flatMap((wait) => (wait.side === side ? wait.files : []))),
    ];
    const open = { host: await this.openOnHost(filesOn('host')), sandbox: await this.openInside(filesOn('sandbox')) };
    const blocked = [...this.waits].filter(([, { side, files }]) => files.some((file) => open[side].has(file)));
    this.blocked = new Set(blocked.map(([path]) => path));
  }

  /** At the end of a round. A command hears only at a barrier, since most waits between barriers are over in a moment. */
  report(reporter: Reporter, atBarrier: boolean): void {
    const { pending, hostChanged } = this.copy.state;
    const names = new Map<string, Wait['side']>();
    for (const [path, { way, side, name = path }] of this.waits) {
      if (way === 'in' ? hostChanged.has(path) : pending.has(path)) names.set(name, side);
      else this.waits.delete(path);
    }
    const earlier = this.reported;
    this.reported = new Map(
      [...names.keys()].map((name) => [name, atBarrier ? 'told' : (earlier.get(name) ?? 'recorded')]),
    );
    for (const [path, side] of [...names].filter(([name]) => !earlier.has(name)).slice(0, RECORDED))
      reporter.record({
        kind: 'file',
        verdict: 'allowed',
        code: 'file-open',
        path,
        reason: describeWait([path], side),
      });
    for (const side of atBarrier ? (['host', 'sandbox'] as const) : []) {
      const untold = [...names.keys()].filter((name) => names.get(name) === side && earlier.get(name) !== 'told');
      if (untold.length > 0) reporter.tell(describeWait(untold, side));
    }
  }

  /** A conflict over a file that programs keep writing comes back at each write: it is announced once, with its cure. */
  async explain(
    changes: { path: string; objection?: { code: string; reason: string }; quiet?: boolean }[],
  ): Promise<void> {
    const conflicts = changes.filter(({ objection }) => objection?.code === 'held-conflict');
    if (conflicts.length === 0) return;
    const [paths, tree] = [conflicts.map(({ path }) => path), new HostTree(this.copy.store.root)];
    const open = new Set([...(await this.openOnHost(paths)), ...(await this.openInside(paths))]);
    for (const change of conflicts) {
      const { path } = change;
      change.quiet = this.copy.holdAt(path)?.reason.endsWith(SHARE);
      const stored = isDatabase(tree.absolute(path), tree.entry(path)) || storeOf(path, (other) => !!tree.entry(other));
      if (change.quiet || open.has(path) || stored) change.objection!.reason += `. ${SHARE}`;
    }
  }

  /** Picks the steps that only add to a file which is being written inside, and which `tail -f` may follow outside. */
  async markGrowing(steps: Step[], closing: boolean): Promise<void> {
    const { flowing } = this;
    const longer = steps.filter(({ before, after }) => mayHaveGrown(before, after));
    const unknown = closing ? longer.map(({ path }) => path).filter((path) => !flowing.has(path)) : [];
    const [open, tree] = [await this.openInside(unknown), new HostTree(this.copy.store.root)];
    for (const step of longer) {
      const { path, before, staged } = step;
      if (closing && !flowing.has(path) && !open.has(path)) continue;
      step.grows = (await hashFile(staged!, before!.size)) === (await tree.read(path, before!)).id;
    }
    for (const { path, after, grows } of steps) {
      if (!after) flowing.delete(path);
      else if ((grows || !closing) && flowing.size < MAX_FLOWING) flowing.add(path);
    }
  }

  async openOnHost(paths: string[]): Promise<Set<string>> {
    const { root, writers } = this.copy.store;
    const open = await writers.among(paths.map((path) => `${root}/${path}`));
    return new Set(paths.filter((path) => open.has(`${root}/${path}`)));
  }

  private async openInside(paths: string[]): Promise<Set<string>> {
    return paths.length === 0 ? new Set() : (await this.sandboxFiles.busy(paths)).open;
  }
}

function describeWait([first, ...rest]: string[], side: Wait['side']): string {
  const where = `open for writing ${side === 'host' ? 'outside' : 'in'} the sandbox`;
  const name = printable(first!, 200);
  return rest.length === 0
    ? `${name} is ${where}, so a change to it waits. It crosses by itself when the file closes.`
    : `${name} and ${plural(rest.length, 'other path')} are ${where}, so changes to them wait. Each crosses by itself when its file closes.`;
}

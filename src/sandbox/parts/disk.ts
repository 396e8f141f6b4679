import { diskOf, tendReserve, type Disk } from '../../base/disk-room';
import { formatBytes } from '../../base/text';
import { CORE } from '../../guest-link/protocol';
import type { Part, StartedGuest, Workspace } from '../part';

/** The next look comes before a writer this fast could reach the limit. */
const FASTEST_BYTES_PER_MS = 4 * 1024 ** 2;
const LOOK_MS = { least: 10, most: 2000, idle: 250 };
const SPARE_FILES = 1000;

/** Ends a sandbox that writes to this machine's disks before one of them is full. */
export class DiskPart implements Part {
  private started?: StartedGuest;
  private limits = new Map<string, Pick<Disk, 'free' | 'files'>>();
  private timer?: NodeJS.Timeout;

  constructor(private readonly workspace: Workspace) {
    tendReserve(workspace.paths);
  }

  async attach(started: StartedGuest): Promise<void> {
    const { paths } = this.workspace;
    const { mode, share } = this.workspace.policy().files;
    const direct = mode === 'direct' || share.length > 0;
    if (!direct && started.launched.localCopy === undefined) return;
    this.started = started;
    for (const folder of direct ? [paths.state, paths.root] : [paths.state]) this.setLimit(folder);
  }

  async beforeCommand(): Promise<void> {
    tendReserve(this.workspace.paths);
    if (!this.started) return;
    if (this.workspace.runningCommands().length === 1) for (const folder of this.limits.keys()) this.setLimit(folder);
    this.lookIn(LOOK_MS.least);
  }

  async detach(): Promise<void> {
    tendReserve(this.workspace.paths);
    this.started = undefined;
    clearTimeout(this.timer);
  }

  /** On a disk that is nearly full already, a command gets half of what is left, so that one can clean up. */
  private setLimit(folder: string): void {
    const { free, files, floor } = diskOf(folder);
    this.limits.set(folder, { free: Math.min(floor, free) / 2, files: Math.min(SPARE_FILES, files / 2) });
  }

  private lookIn(ms: number): void {
    clearTimeout(this.timer);
    if (!this.started) return;
    // A guest that is gone has a better explanation elsewhere.
    this.timer = setTimeout(() => void this.look().catch(() => this.lookIn(LOOK_MS.most)), ms).unref();
  }

  private async look(): Promise<void> {
    const busy = this.workspace.runningCommands().length > 0;
    let margin = Infinity;
    for (const [folder, limit] of this.limits) {
      const { free, files } = diskOf(folder);
      if (free < limit.free || files < limit.files) {
        if (busy || (await this.started?.guest.call(CORE.countProcesses, {})))
          return this.stop(folder, free < limit.free ? formatBytes(free) : `room for ${files} more files`);
        this.setLimit(folder);
      }
      margin = Math.min(margin, free - limit.free);
    }
    this.lookIn(Math.min(Math.max(margin / FASTEST_BYTES_PER_MS, busy ? LOOK_MS.least : LOOK_MS.idle), LOOK_MS.most));
  }

  private stop(folder: string, left: string): void {
    const { workspace } = this;
    if (!this.started) return;
    const cause = `the disk that holds ${folder} is nearly full, with ${left} left.`;
    const fix =
      'Free some space. A sandbox still starts, so `bulkhead run -- rm FILE` deletes what a command wrote, and ' +
      '`bulkhead disk` shows what Bulkhead uses.';
    void workspace.stopSandbox(cause, fix);
    const reason = `The sandbox was stopped: ${cause}`;
    workspace.record(
      { kind: 'limit', verdict: 'blocked', code: 'disk-limit', severity: 'notice', reason },
      workspace.commandFor(),
    );
  }
}

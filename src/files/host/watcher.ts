import { readFileSync, statfsSync, watch, type FSWatcher } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { errnoOf } from '../../base/errors';
import { decodeName, native } from '../names';

const DEFAULT_QUEUE = 16_384;

/** File systems that another machine may write to unseen: 9p (WSL's drives), NFS, SMB, FUSE and VirtualBox's. */
const REMOTE_FILE_SYSTEMS = new Set([0x01021997, 0x6969, 0xff534d42, 0xfe534d42, 0x65735546, 0x786f4256]);

/** `name` is relative to the watched folder. */
export type Listener = (name: string) => void;

/**
 * Tells which paths changed on the host. On Linux each folder has its own watch, since Node 20's recursive watch polls
 * every file. On macOS one watch covers all below it.
 */
export class HostWatcher {
  /** Why only a scan finds every change, when that is so. */
  blind?: string;
  /** Called once for each burst of changes. */
  onActivity = (): void => {};
  private readonly recursive = process.platform === 'darwin';
  private readonly watches = new Map<string, { watcher: FSWatcher; listeners: Map<object, Listener> }>();
  private readonly burstLimit = queueLength() / 2;
  private burst = 0;
  private lost = false;
  private closed = false;

  constructor(
    root: string,
    private readonly start: typeof watch = watch,
  ) {
    if (!this.recursive && REMOTE_FILE_SYSTEMS.has(statfsSync(root).type)) {
      this.blind = 'its file system does not report changes';
    }
  }

  /** Watches a folder anew: one that was replaced may have the old one's inode number. */
  add(folder: string, owner: object, listener: Listener): void {
    if (this.blind || this.closed || (this.recursive && this.isCovered(folder, owner))) return;
    const old = this.watches.get(folder);
    const listeners = (old?.listeners ?? new Map<object, Listener>()).set(owner, listener);
    try {
      const watcher = this.start(native(folder), { persistent: false, recursive: this.recursive, encoding: 'buffer' });
      watcher.on('error', () => (this.lost = true));
      watcher.on('change', (_type, name: Buffer | null) => {
        this.count();
        if (!name) this.lost = true;
        else for (const each of listeners.values()) each(decodeName(name));
      });
      this.watches.set(folder, { watcher, listeners });
      old?.watcher.close();
    } catch (error) {
      if (['ENOENT', 'ENOTDIR', 'EACCES'].includes(errnoOf(error) ?? '')) return;
      // Other programs need the watches more than a watcher that has to scan anyway.
      this.close();
      this.blind = 'the system is out of inotify watches (raise fs.inotify.max_user_watches)';
    }
  }

  remove(folder: string, owner: object): void {
    const found = this.watches.get(folder);
    if (!found?.listeners.delete(owner) || found.listeners.size > 0) return;
    found.watcher.close();
    this.watches.delete(folder);
  }

  /**
   * Waits until the listeners have heard of every change made so far. False when some may be missing.
   *
   * On macOS some always may: libuv drops FSEvents' notices of overflow, and loses what happens while it rebuilds its
   * stream for any other watch. So events there serve only a caller that need not be `certain`.
   */
  async drain(certain = true): Promise<boolean> {
    if (this.blind || (this.recursive && certain)) return false;
    // inotify queues an event before the write returns, and between two turns the event loop reads the whole queue.
    await nextTurn();
    await nextTurn();
    const complete = !this.lost;
    this.lost = false;
    return complete;
  }

  close(): void {
    this.closed = true;
    for (const { watcher } of this.watches.values()) watcher.close();
    this.watches.clear();
  }

  /** libuv hides an overflow. But it follows a full queue, and a full queue is read in one turn of the event loop. */
  private count(): void {
    if (this.burst++ === 0) {
      setImmediate(() => (this.burst = 0));
      this.onActivity();
    }
    if (this.burst >= this.burstLimit) this.lost = true;
  }

  private isCovered(folder: string, owner: object): boolean {
    return [...this.watches].some(
      ([above, { listeners }]) => listeners.has(owner) && `${folder}/`.startsWith(`${above}/`),
    );
  }
}

function queueLength(): number {
  try {
    return Number(readFileSync('/proc/sys/fs/inotify/max_queued_events', 'latin1')) || DEFAULT_QUEUE;
  } catch {
    return DEFAULT_QUEUE;
  }
}

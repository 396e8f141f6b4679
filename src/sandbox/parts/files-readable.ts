import { Turns } from '../../base/async';
import { messageOf } from '../../base/errors';
import { printable } from '../../base/text';
import { HostWatcher } from '../../files/host/watcher';
import { wordFolders } from '../../policy/openings';
import { LOCAL_STORAGE } from '../../tiers/local/layout';
import { identityOf } from '../folders';
import type { Part, Requester, StartedGuest, Workspace } from '../part';
import { updateMirror, type ReadFolder } from '../readable';

/** Between commands, following the folders takes at most a tenth of the time. */
const PAUSE = { leastMs: 50, factor: 10 };

/** Keeps the mirrors of the folders in `files.read` in step: before each command, and as files are saved. */
export class ReadablePart implements Part {
  private readonly turns = new Turns();
  private folders: ReadFolder[] = [];
  private watchers: HostWatcher[] = [];
  private mounts = '';
  private timer?: NodeJS.Timeout;
  private pauseMs = PAUSE.leastMs;

  constructor(private readonly workspace: Workspace) {}

  /** As they are before they are mounted. */
  show(folders: ReadFolder[]): void {
    this.folders = folders;
    this.mounts = this.identities();
  }

  async attach({ launched }: StartedGuest, requester: Requester): Promise<void> {
    // A sandbox that mounts nothing is sent copies instead.
    if (launched.storage !== LOCAL_STORAGE) this.folders = [];
    for (const { real, mirror } of this.folders) {
      if (!mirror) continue;
      const watcher = new HostWatcher(real);
      watcher.onActivity = () => this.stir();
      this.watchers.push(watcher);
      mirror.watchWith(watcher);
    }
    this.gaps().forEach(requester.tell);
  }

  async detach(): Promise<void> {
    for (const watcher of this.watchers) watcher.close();
    this.folders = [];
    clearTimeout(this.timer);
    await this.update();
  }

  async beforeCommand(): Promise<void> {
    if (this.folders.length > 0) await this.update();
  }

  /** What only a new sandbox can show, in words. */
  async changeNeeded(): Promise<string | undefined> {
    if (this.folders.length === 0) return undefined;
    if (this.identities() !== this.mounts) return 'a file or folder in `files.read` that was replaced';
    await this.update();
    return this.folders.some(({ mirror }) => mirror?.outgrown) ? 'a folder in `files.read` that has grown' : undefined;
  }

  notes(): string[] {
    return [...wordFolders('read', this.workspace.policy().files.read), ...this.gaps()];
  }

  private gaps(): string[] {
    return this.folders.flatMap(({ path, large }) =>
      large.length === 0
        ? []
        : `${printable(large.length > 3 ? `Much of ${path}` : large.join(', '), 200)} is too large to copy, so it is mounted. ` +
          'Its secret files are masked, but one that you save or add there while the sandbox runs can be read.',
    );
  }

  /** A mount stays with the file that it was made on, whatever takes that file's name. */
  private identities(): string {
    const paths = this.folders.flatMap(({ real, mounted, masks }) => [
      real,
      ...mounted,
      ...masks.map(({ path }) => path),
    ]);
    return paths.map(identityOf).join();
  }

  private update(): Promise<void> {
    return this.turns.take(async () => {
      for (const folder of this.folders) await updateMirror(folder);
    });
  }

  private stir(): void {
    this.timer ??= setTimeout(() => {
      const began = performance.now();
      this.timer = undefined;
      void this.update()
        .catch((error: unknown) => this.workspace.log(messageOf(error)))
        .finally(() => (this.pauseMs = Math.max(PAUSE.leastMs, (performance.now() - began) * PAUSE.factor)));
    }, this.pauseMs).unref();
  }
}

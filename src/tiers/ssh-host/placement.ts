import type { WorkspacePaths } from '../../base/paths';
import { workspaceFile, type StateFile } from '../../base/state-file';

/** A workspace's disk on one host. Its name is random, so no two workspaces, users or machines share one. */
export interface Copy {
  host: string;
  disk: string;
}

/** Where a workspace has disks. The one used last comes first. */
export class Placement {
  private readonly file: StateFile<{ copies: Copy[] }>;

  constructor(paths: WorkspacePaths) {
    this.file = workspaceFile(paths, 'microvmDisks');
  }

  get copies(): Copy[] {
    return this.file.read()?.copies ?? [];
  }

  diskOn(host: string): string | undefined {
    return this.copies.find((copy) => copy.host === host)?.disk;
  }

  /** Hosts that have a copy come first, then the others in the policy's order. */
  order(hosts: string[]): string[] {
    return [...new Set([...this.copies.map(({ host }) => host).filter((host) => hosts.includes(host)), ...hosts])];
  }

  use(copy: Copy): void {
    const { copies } = this;
    if (copies[0]?.host === copy.host && copies[0].disk === copy.disk) return;
    this.file.write({ copies: [copy, ...copies.filter(({ host }) => host !== copy.host)] });
  }

  forget(host: string): void {
    this.file.write({ copies: this.copies.filter((copy) => copy.host !== host) });
  }
}

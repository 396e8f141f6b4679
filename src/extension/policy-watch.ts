import { dirname, join } from 'node:path';
import * as vscode from 'vscode';
import { asBulkheadError, type BulkheadError } from '../base/errors';
import { PROJECT_POLICY } from '../base/paths';
import { stillUnchanged } from '../base/stamp';
import { isLocked } from '../policy/organisation/locks';
import type { LoadedPolicy } from '../policy/types';
import type { Connection } from './workspace/connection';

/** Most of the files do not exist, nor do their folders, so they are polled. */
const POLL_MS = 1000;
/** The first reading loads the schema, which activation should not wait for. */
const FIRST_READ_MS = 100;

/** A workspace's policy as its files have it, whether or not a supervisor runs. */
export class PolicyWatch implements vscode.Disposable {
  loaded: LoadedPolicy | undefined;
  problem: BulkheadError | undefined;

  private readonly watched = new Set<string>();
  private isCurrent = (): boolean => true;
  private readonly reread = (): void => void this.read();
  private readonly firstRead = setTimeout(this.reread, FIRST_READ_MS);
  private readonly poll = setInterval(() => this.isCurrent() || this.reread(), POLL_MS).unref();
  private readonly trust = vscode.workspace.onDidGrantWorkspaceTrust(this.reread);
  private disposed = false;

  constructor(
    private readonly connection: Connection,
    private readonly changed: () => void,
  ) {}

  async read(): Promise<void> {
    const { layerFile } = await import('../policy/layers/sources');
    const { paths } = this.connection;
    const layers = [layerFile(paths, 'user'), join(paths.root, PROJECT_POLICY), layerFile(paths, 'workspace')];
    const { ORGANISATION_FILE } = await import('../policy/organisation/file');
    for (const file of [...layers, ORGANISATION_FILE, dirname(ORGANISATION_FILE)]) this.watched.add(file);
    // Stamped before they are read, so that no change can fall between the two. A file new to the list has no stamp.
    const stamped = this.watched.size;
    const unchanged = stillUnchanged([...this.watched], Date.now());
    this.isCurrent = () => this.watched.size === stamped && unchanged();
    try {
      this.loaded = await this.connection.loadPolicy();
      this.problem = undefined;
    } catch (error) {
      this.loaded = undefined;
      this.problem = asBulkheadError(error);
    }
    for (const file of this.loaded?.files ?? []) this.watched.add(file);
    const forbidden = this.loaded?.policy.organisation?.runOutside === false;
    if (this.loaded) void vscode.commands.executeCommand('setContext', 'bulkhead.outsideForbidden', forbidden);
    const locked = isLocked(this.loaded?.policy, 'kubernetes.context');
    if (this.loaded) void vscode.commands.executeCommand('setContext', 'bulkhead.clusterLocked', locked);
    if (!this.disposed) this.changed();
  }

  dispose(): void {
    this.disposed = true;
    clearTimeout(this.firstRead);
    clearInterval(this.poll);
    this.trust.dispose();
  }
}

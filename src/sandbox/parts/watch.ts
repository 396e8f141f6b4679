import { join } from 'node:path';
import { isWithin } from '../../base/paths';
import { AWS_DECOY, loadDecoys } from '../../events/alerts/decoys';
import { eventOf } from '../../events/alerts/findings';
import { blindSpots, startWatch, type Watch } from '../../events/alerts/watch';
import type { Finding } from '../../guest-link/protocol';
import type { Command, Part, StartedGuest, Workspace } from '../part';

/** Plants the decoys, and records what the guest sees a process attempt. */
export class WatchPart implements Part {
  private watch?: Watch;
  private home?: string;

  constructor(private readonly workspace: Workspace) {}

  async attach({ guest, home }: StartedGuest): Promise<void> {
    const { paths } = this.workspace;
    const setting = this.workspace.policy().alerts.watch;
    // What is planted in the project would reach the host.
    const decoys = loadDecoys(paths).filter(({ path }) => !isWithin(paths.root, join(home, path)));
    this.home = home;
    this.watch = await startWatch(guest, setting, decoys, (finding) => this.found(finding));
  }

  get seesConnections(): boolean {
    return this.watch?.coverage.connections ?? false;
  }

  environment(): Record<string, string> {
    // AWS's own clients read the file at each start. Sent to another, they leave the decoy to those who go by its path.
    const { pass, set } = this.workspace.policy().env;
    const variable = 'AWS_SHARED_CREDENTIALS_FILE';
    if (!this.watch?.coverage.planted.includes(AWS_DECOY) || pass.includes(variable) || variable in set) return {};
    return { [variable]: `${this.home}/${AWS_DECOY}.sandbox` };
  }

  async afterCommand({ settled }: Command): Promise<void> {
    await this.watch?.collect(settled);
  }

  async collect(): Promise<void> {
    await this.watch?.collect();
  }

  notes(): string[] {
    return this.watch ? blindSpots(this.workspace.policy().alerts.watch, this.watch.coverage) : [];
  }

  private found(finding: Finding): void {
    const command = this.workspace.commandFor(finding.process.exec || undefined) ?? this.workspace.commandFor();
    // With no process and no command, it was a program of this machine that opened the decoy.
    if (finding.process.pid === 0 && this.workspace.runningCommands().length === 0) return;
    this.workspace.record(eventOf(finding), command);
  }
}

import { Recent } from '../../base/recent';
import type { NewEvent } from '../../events/journal/event';
import type { Command, Workspace } from './workspace';

const FLUSH_MS = 10_000;

/** An install makes thousands of like requests. The journal gets the first in full, and a count of the rest. */
export class Tally {
  private readonly seen = new Recent<string, true>(4096);
  /** A command leads to its caller's environment, so it is held only until its count is written. */
  private readonly owed = new Map<string, { event: NewEvent; command?: Command; count: number }>();
  private timer?: NodeJS.Timeout;

  constructor(private readonly workspace: Pick<Workspace, 'record'>) {}

  add(event: NewEvent, command?: Command): void {
    const key = [command?.id, event.reason, event.port, event.method].join(' ');
    if (this.seen.has(key)) {
      const count = (this.owed.get(key)?.count ?? 0) + 1;
      this.owed.set(key, { event: { ...event, path: undefined }, command, count });
      this.timer ??= setTimeout(() => this.flush(), FLUSH_MS).unref();
    } else {
      this.seen.set(key, true);
      this.workspace.record(event, command);
    }
  }

  flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    for (const { event, command, count } of this.owed.values()) {
      this.workspace.record(count > 1 ? { ...event, count } : event, command);
    }
    this.owed.clear();
  }
}

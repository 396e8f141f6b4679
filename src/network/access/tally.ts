import { Recent } from '../../base/recent';
import type { NewEvent } from '../../events/journal/event';
import type { Command, Workspace } from '../../sandbox/part';

const FLUSH_MS = 10_000;

interface Repeated {
  event: NewEvent;
  command?: Command;
  count: number;
}

/** An install makes thousands of like requests. The journal gets the first in full, and a count of the rest. */
export class Tally {
  private readonly seen = new Recent<string, Repeated>(4096);
  private readonly owed = new Set<Repeated>();
  private timer?: NodeJS.Timeout;

  constructor(private readonly workspace: Pick<Workspace, 'record'>) {}

  add(event: NewEvent, command?: Command): void {
    const key = [command?.id, event.reason, event.port, event.method].join(' ');
    const repeated = this.seen.get(key);
    if (repeated) {
      repeated.count++;
      this.owed.add(repeated);
      this.timer ??= setTimeout(() => this.flush(), FLUSH_MS).unref();
    } else {
      this.seen.set(key, { event: { ...event, path: undefined }, command, count: 0 });
      this.workspace.record(event, command);
    }
  }

  flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    for (const repeated of this.owed) {
      const { event, command, count } = repeated;
      this.workspace.record(count > 1 ? { ...event, count } : event, command);
      repeated.count = 0;
    }
    this.owed.clear();
  }
}

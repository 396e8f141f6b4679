import type { Notice, Notices } from '../control/api';
import type { Status } from '../control/api/core';
import type { Channel } from '../control/channel';
import { Control } from '../control/protocol';

/** A listener this far behind is dropped, and reads the state afresh when it connects again. */
const MAX_BACKLOG = 32 * 1024 * 1024;
const STATUS_EVERY_MS = 30;

/** The clients that listen for notices. */
export class Subscribers {
  private readonly channels = new Map<Channel, { canAsk: boolean }>();
  private statusTimer?: NodeJS.Timeout;

  constructor(private readonly status: () => Status) {}

  get any(): boolean {
    return this.channels.size > 0;
  }

  get canAsk(): boolean {
    return [...this.channels.values()].some(({ canAsk }) => canAsk);
  }

  add(channel: Channel, canAsk: boolean): void {
    this.channels.set(channel, { canAsk });
    void channel.closed.then(() => this.channels.delete(channel));
    channel.send(Control.notice, JSON.stringify({ type: 'status', data: this.status() } satisfies Notice));
  }

  broadcast<Type extends keyof Notices>(type: Type, data: Notices[Type]): void {
    if (!this.any) return;
    const payload = Buffer.from(JSON.stringify({ type, data }));
    for (const channel of this.channels.keys()) {
      if (channel.backlog > MAX_BACKLOG) channel.drop();
      else channel.send(Control.notice, payload);
    }
  }

  statusChanged(): void {
    if (!this.any) return;
    this.statusTimer ??= setTimeout(() => {
      this.statusTimer = undefined;
      this.broadcast('status', this.status());
    }, STATUS_EVERY_MS);
  }
}

import type { Alert } from '../../control/api/events';

/** A command that runs for hours, such as an agent, may ask again after this long. */
export const ASK_AGAIN_MS = 60_000;

/** Decides which holds get a notification: a command's, together, once there is something new among them. */
export class ReviewRequests {
  private told = new Map<string, { commandId?: string; lastTime: string; at: number }>();

  /** What was held before `since` is only counted. */
  constructor(private readonly since: Date) {}

  take(current: Alert[], now = Date.now()): Alert[] {
    const waiting = current.filter(({ awaitsReview }) => awaitsReview);
    this.told = new Map([...this.told].filter(([told]) => waiting.some(({ key }) => key === told)));
    const fresh = waiting.filter(({ key, commandId, lastTime }) => {
      const told = this.told.get(key);
      if (!told) return new Date(lastTime) >= this.since;
      return lastTime !== told.lastTime && (commandId !== told.commandId || now - told.at >= ASK_AGAIN_MS);
    });
    for (const { key, commandId, lastTime } of fresh) this.told.set(key, { commandId, lastTime, at: now });
    return fresh;
  }
}

import type { Alert } from '../../control/api/events';

const WINDOW_MS = 30_000;
const PER_WINDOW = 3;

/** Decides which alerts get a notification: a serious one, once for each command, and only a few at a time. */
export class Interruptions {
  private told = new Map<string, string | undefined>();
  private recent: { key: string; at: number }[] = [];
  private overflowing = false;

  /** An alert from before `since` colours the status bar and does not interrupt. */
  constructor(private readonly since: Date) {}

  /** `overflow` is true once in a burst, when the first alert is left out. */
  take(current: Alert[], now = Date.now()): { alerts: Alert[]; overflow: boolean } {
    const serious = current.filter(({ severity }) => severity === 'serious');
    const fresh = serious.filter(
      ({ key, commandId, lastTime }) =>
        new Date(lastTime) >= this.since && !(this.told.has(key) && this.told.get(key) === commandId),
    );
    this.told = new Map(serious.map(({ key, commandId }) => [key, commandId]));
    // An alert that the user has dealt with makes room for the next.
    this.recent = this.recent.filter(({ key, at }) => this.told.has(key) && now - at < WINDOW_MS);
    const room = PER_WINDOW - this.recent.length;
    if (room > 0) this.overflowing = false;
    const alerts = fresh.slice(0, room);
    const overflow = fresh.length > room && !this.overflowing;
    this.overflowing ||= overflow;
    this.recent.push(...alerts.map(({ key }) => ({ key, at: now })));
    return { alerts, overflow };
  }
}

import { messageOf } from '../../base/errors';
import type { JournalEvent } from './event';
import type { JournalPlace } from './segments';
import { Throttle } from './throttle';
import { JournalWriter, type UnnumberedEvent } from './writer';

const BATCH_MS = 50;
const MAX_BATCH = 500;
const SUMMARY_MS = 1000;

/** Takes events at any rate, and stores them in batches. It never throws at whoever records one. */
export class Journal {
  /** Why the last batch could not be stored. */
  fault?: string;
  private writer?: JournalWriter;
  private readonly throttle = new Throttle();
  private readonly batch: UnnumberedEvent[] = [];
  private dropped = 0;
  private batchTimer?: NodeJS.Timeout;
  private summaryTimer?: NodeJS.Timeout;

  constructor(
    private readonly place: JournalPlace,
    private readonly stored: (events: JournalEvent[], dropped: number) => void,
  ) {}

  add(event: UnnumberedEvent): void {
    if (!this.throttle.admit(event)) this.summaryTimer ??= setTimeout(() => this.flush(), SUMMARY_MS).unref();
    else if (this.batch.push(event) >= MAX_BATCH) this.write();
    else this.batchTimer ??= setTimeout(() => this.write(), BATCH_MS).unref();
  }

  /** Afterwards, a reader finds every event added so far, by itself or in a summary. */
  flush(): void {
    clearTimeout(this.summaryTimer);
    this.summaryTimer = undefined;
    const { summaries, dropped } = this.throttle.drain();
    this.batch.push(...summaries);
    this.dropped += dropped;
    this.write();
  }

  private write(): void {
    clearTimeout(this.batchTimer);
    this.batchTimer = undefined;
    const batch = this.batch.splice(0);
    if (batch.length === 0) return;
    let events: JournalEvent[] = [];
    try {
      events = (this.writer ??= new JournalWriter(this.place)).append(batch);
      this.fault = undefined;
    } catch (error) {
      this.fault = messageOf(error);
      this.dropped += batch.length;
    }
    this.stored(events, this.dropped);
    this.dropped = 0;
  }
}

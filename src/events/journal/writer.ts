import { appendFileSync, rmSync, statSync, truncateSync } from 'node:fs';
import { writeFileAtomic } from '../../base/state-file';
import type { JournalEvent } from './event';
import {
  eventLine,
  FIRST_LINK,
  headerLine,
  parseLine,
  readSegment,
  segmentIndexes,
  segmentPath,
  type JournalPlace,
  type Link,
} from './segments';

export interface Retention {
  /** A segment of this size takes no further batch. */
  segmentBytes: number;
  segments: number;
}

export const RETENTION: Retention = { segmentBytes: 2 * 1024 * 1024, segments: 16 };

export type UnnumberedEvent = Omit<JournalEvent, 'seq'>;

/** The journal's one writer. It carries on where the last one stopped, even in the middle of a line. */
export class JournalWriter {
  private index: number;
  private link = FIRST_LINK;
  /** Of the last segment, up to its last whole line. Undefined when there is none to add to. */
  private size?: number;

  constructor(
    private readonly place: JournalPlace,
    private readonly retention = RETENTION,
  ) {
    const indexes = segmentIndexes(place);
    this.index = indexes.at(-1) ?? 0;
    for (const index of indexes.reverse()) {
      const segment = readSegment(segmentPath(place, index));
      if (index === this.index && segment?.previous) this.size = segment.wholeBytes;
      const link = segment && (lastLink(segment.lines) ?? segment.previous);
      if (!link) continue;
      this.link = link;
      break;
    }
  }

  /** Numbers and stores a batch. After a failure, the next batch replaces whatever part of it was written. */
  append(batch: UnnumberedEvent[]): JournalEvent[] {
    const { path, size } = this.writableSegment();
    let { link } = this;
    let text = '';
    const events = batch.map((unnumbered) => {
      const event = { ...unnumbered, seq: link.seq + 1 };
      const next = eventLine(event, link);
      text += next.line;
      link = next.link;
      return event;
    });
    // Only a serious event is worth a wait for the disk itself. Others outlive this process, if not a power cut.
    appendFileSync(path, text, { flush: batch.some(({ severity }) => severity === 'serious') });
    this.link = link;
    this.size = size + Buffer.byteLength(text);
    return events;
  }

  private writableSegment(): { path: string; size: number } {
    const path = segmentPath(this.place, this.index);
    const found = statSync(path, { throwIfNoEntry: false })?.size ?? -1;
    if (this.size === undefined || found < this.size) return this.rotate();
    if (found > this.size) truncateSync(path, this.size);
    return this.size < this.retention.segmentBytes ? { path, size: this.size } : this.rotate();
  }

  private rotate(): { path: string; size: number } {
    const path = segmentPath(this.place, this.index + 1);
    const header = headerLine(this.link);
    writeFileAtomic(path, header);
    this.index++;
    this.size = header.length;
    for (const index of segmentIndexes(this.place).slice(0, -this.retention.segments)) {
      rmSync(segmentPath(this.place, index), { force: true });
    }
    return { path, size: header.length };
  }
}

function lastLink(lines: string[]): Link | undefined {
  for (const line of lines.reverse()) {
    const stored = parseLine(line);
    if (stored) return { seq: stored.event.seq, hash: stored.hash };
  }
  return undefined;
}

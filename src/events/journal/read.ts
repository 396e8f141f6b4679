import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { JournalEvent } from './event';
import {
  chainHash,
  parseLine,
  readSegment,
  segmentIndexes,
  segmentPath,
  type JournalPlace,
  type Link,
} from './segments';

// Readers need no supervisor and no lock: the writer only appends, and they ignore a line that is not whole yet.

const FOLLOW_INTERVAL_MS = 150;

/** Every event that is kept, oldest first. Holds one segment in memory at a time. */
export function* allEvents(place: JournalPlace): Generator<JournalEvent> {
  for (const index of segmentIndexes(place)) {
    for (const line of readSegment(segmentPath(place, index))?.lines ?? []) {
      const stored = parseLine(line);
      if (stored) yield stored.event;
    }
  }
}

export interface EventRange {
  limit: number;
  beforeSeq?: number;
  afterSeq?: number;
}

/** The newest `limit` events of a range, oldest first. */
export function readEvents(place: JournalPlace, range: EventRange): JournalEvent[] {
  const { limit, beforeSeq = Infinity, afterSeq = 0 } = range;
  const events: JournalEvent[] = [];
  for (const index of segmentIndexes(place).reverse()) {
    const segment = readSegment(segmentPath(place, index));
    if (!segment || (segment.previous?.seq ?? 0) + 1 >= beforeSeq) continue;
    for (const line of segment.lines.reverse()) {
      const event = parseLine(line)?.event;
      if (!event || event.seq >= beforeSeq) continue;
      if (events.length >= limit || event.seq <= afterSeq) return events.reverse();
      events.push(event);
    }
  }
  return events.reverse();
}

/** Events after `afterSeq` as they are written, by this supervisor or a later one. It never ends by itself. */
export async function* followEvents(place: JournalPlace, afterSeq: number): AsyncGenerator<JournalEvent> {
  for (let seen = ''; ; await sleep(FOLLOW_INTERVAL_MS)) {
    const path = segmentPath(place, segmentIndexes(place).at(-1) ?? 0);
    const state = `${path} ${statSync(path, { throwIfNoEntry: false })?.size}`;
    if (state === seen) continue;
    seen = state;
    for (const event of readEvents(place, { limit: Infinity, afterSeq })) {
      afterSeq = event.seq;
      yield event;
    }
  }
}

export interface JournalCheck {
  events: number;
  /** The chain's last hash. A copy kept elsewhere shows later that the journal was not cut short or rewritten. */
  head?: string;
  faults: { file: string; line: number; problem: string }[];
}

/** Recomputes the hash chain over all that is kept. */
export function checkJournal(place: JournalPlace): JournalCheck {
  const result: JournalCheck = { events: 0, faults: [] };
  let link: Link | undefined;
  for (const index of segmentIndexes(place)) {
    const file = segmentPath(place, index);
    const segment = readSegment(file);
    if (!segment) continue;
    const fault = (line: number, problem: string): void => void result.faults.push({ file, line, problem });
    if (!segment.previous) fault(1, 'the header is damaged');
    else if (link && link.hash !== segment.previous.hash) fault(1, 'events are missing before this file');
    link = segment.previous;
    segment.lines.forEach((line, offset) => {
      const stored = parseLine(line);
      if (!stored) fault(offset + 2, 'this line is not an event');
      else if (link && stored.event.seq !== link.seq + 1) fault(offset + 2, 'events are missing or out of order');
      else if (link && stored.hash !== chainHash(link.hash, stored.json)) fault(offset + 2, 'this event was changed');
      link = stored && { seq: stored.event.seq, hash: stored.hash };
      if (stored) result.events++;
    });
  }
  return { ...result, head: link?.hash };
}

import { appendFileSync, mkdtempSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import type { JournalEvent } from '../../../src/events/journal/event';
import { exportEvents } from '../../../src/events/journal/export';
import { Journal } from '../../../src/events/journal/journal';
import { allEvents, checkJournal, followEvents, readEvents } from '../../../src/events/journal/read';
import { segmentIndexes, segmentPath } from '../../../src/events/journal/segments';
import { RATES } from '../../../src/events/journal/throttle';
import { JournalWriter, type UnnumberedEvent } from '../../../src/events/journal/writer';

const place = { state: '' };
beforeEach(() => void (place.state = mkdtempSync(join(tmpdir(), 'journal-'))));
afterEach(() => {
  vi.useRealTimers();
  rmSync(place.state, { recursive: true });
});

function event(reason: string, more: Partial<UnnumberedEvent> = {}): UnnumberedEvent {
  const time = '2026-01-01T00:00:00.000Z';
  return { time, kind: 'network', verdict: 'allowed', reason, command: 'make', code: 'listed', ...more };
}

const reasons = (events: Iterable<JournalEvent> = allEvents(place)) => [...events].map(({ reason }) => reason);
const total = (events: JournalEvent[]) => events.reduce((sum, { count = 1 }) => sum + count, 0);

/** Three events fill a segment. */
function writeMany(count: number, segments = 100) {
  const writer = new JournalWriter(place, { segmentBytes: 650, segments });
  for (let number = 1; number <= count; number++) writer.append([event(String(number))]);
}

describe('storage', () => {
  it('reads as empty before anything is written', () => {
    expect(readEvents(place, { limit: 5 })).toEqual([]);
    expect(checkJournal(place)).toEqual({ events: 0, faults: [] });
  });

  it('gives back any text, and keeps it from other users', () => {
    const texts = fc.sample(fc.string({ unit: 'binary' }), { seed: 1, numRuns: 200 });
    texts.push(`\n,"hash":"${'a'.repeat(64)}"}`, '\ud800');
    new JournalWriter(place).append(texts.map((text) => event(text)));
    expect(reasons()).toEqual(texts);
    expect(checkJournal(place).faults).toEqual([]);
    expect(statSync(segmentPath(place, 1)).mode & 0o777).toBe(0o600);
  });

  it('carries on after a crash at any byte of a write', () => {
    new JournalWriter(place).append([event('kept')]);
    const path = segmentPath(place, 1);
    const start = statSync(path).size;
    new JournalWriter(place).append([event('törn')]);
    const whole = readFileSync(path);
    for (let size = start; size < whole.length; size++) {
      writeFileSync(path, whole.subarray(0, size));
      expect(reasons()).toEqual(['kept']);
      new JournalWriter(place).append([event('next')]);
      expect(reasons()).toEqual(['kept', 'next']);
      expect(checkJournal(place).faults).toEqual([]);
    }
  });

  it('rotates, drops the oldest segment, and chains across the rest', () => {
    writeMany(20, 3);
    expect(segmentIndexes(place)).toEqual([5, 6, 7]);
    expect(reasons()).toEqual(['13', '14', '15', '16', '17', '18', '19', '20']);
    expect(checkJournal(place)).toMatchObject({ events: 8, faults: [] });
  });

  it('pages backwards across segments', () => {
    writeMany(10);
    expect(reasons(readEvents(place, { limit: 2 }))).toEqual(['9', '10']);
    expect(reasons(readEvents(place, { limit: 5, beforeSeq: 8 }))).toEqual(['3', '4', '5', '6', '7']);
    expect(reasons(readEvents(place, { limit: 5, beforeSeq: 2 }))).toEqual(['1']);
    expect(readEvents(place, { limit: 0 })).toEqual([]);
  });

  it('follows across a rotation and a new writer', async () => {
    writeMany(2);
    const following = followEvents(place, 1);
    expect((await following.next()).value.seq).toBe(2);
    writeMany(3);
    for (const seq of [3, 4, 5]) expect((await following.next()).value.seq).toBe(seq);
  });

  it('goes on when its folder is deleted under it', () => {
    const writer = new JournalWriter(place);
    writer.append([event('gone')]);
    rmSync(join(place.state, 'journal'), { recursive: true });
    writer.append([event('here')]);
    expect([...allEvents(place)]).toMatchObject([{ reason: 'here', seq: 2 }]);
  });

  it('leaves a newer format alone, and says so', () => {
    writeMany(1);
    writeFileSync(segmentPath(place, 1), '{"version":2}\nunknown');
    const stored = vi.fn();
    const journal = new Journal(place, stored);
    journal.add(event('lost'));
    journal.flush();
    expect(journal.fault).toMatch(/format 2/);
    expect(stored).toHaveBeenCalledWith([], 1);
    expect(readFileSync(segmentPath(place, 1), 'utf8')).toBe('{"version":2}\nunknown');
  });
});

describe('the chain', () => {
  const edit = (change: (lines: string[]) => unknown) => () => {
    const lines = readFileSync(segmentPath(place, 2), 'utf8').split('\n');
    change(lines);
    writeFileSync(segmentPath(place, 2), lines.join('\n'));
  };

  it.each([
    ['a changed event', edit((lines) => (lines[2] = lines[2]!.replace('allowed', 'blocked'))), /was changed/],
    ['a removed event', edit((lines) => lines.splice(2, 1)), /missing/],
    ["a segment's last event removed", edit((lines) => lines.splice(3, 1)), /missing before/],
    ['swapped events', edit((lines) => lines.splice(1, 2, lines[2]!, lines[1]!)), /out of order/],
    ['a removed segment', () => rmSync(segmentPath(place, 2)), /missing before/],
    ['an emptied segment', () => truncateSync(segmentPath(place, 2)), /header/],
    ['a line of noise', () => appendFileSync(segmentPath(place, 2), 'noise\n'), /not an event/],
  ])('shows %s', (_, damage, problem) => {
    writeMany(9);
    expect(checkJournal(place).faults).toEqual([]);
    damage();
    expect(checkJournal(place).faults[0]?.problem).toMatch(problem);
    expect(reasons()).toContain('9');
  });
});

describe('bursts', () => {
  function burst(make: (index: number) => UnnumberedEvent, size = 50_000) {
    vi.useFakeTimers();
    let dropped = 0;
    const journal = new Journal(place, (_, count) => (dropped += count));
    for (let index = 0; index < size; index++) journal.add(make(index));
    vi.runAllTimers();
    return { dropped, events: [...allEvents(place)] };
  }

  it('counts what it leaves out, and loses no serious event and no command', () => {
    const { dropped, events } = burst((index) => {
      if (index % 500 === 0) return event(`serious ${index}`, { severity: 'serious', code: 'decoy-read' });
      if (index % 500 === 1) return event(`command ${index}`, { kind: 'command' });
      return event('noise', { host: `${index}.test`, severity: index % 2 ? 'notice' : undefined });
    });
    expect(events).toHaveLength(RATES.plain.burst + RATES.notice.burst + 2 + 200);
    expect(total(events)).toBe(50_000);
    expect(events.length + dropped).toBe(50_000);
    expect(reasons(events).filter((reason) => /^(serious|command)/.test(reason))).toHaveLength(200);
  });

  it('keeps a new serious event that hides in a flood of serious ones', () => {
    const { events } = burst((index) =>
      index === 40_000
        ? event('the real one', { severity: 'serious', code: 'decoy-sent' })
        : event(`cover ${index}`, { severity: 'serious', code: 'mount-call' }),
    );
    expect(reasons(events)).toContain('the real one');
    expect(events.length).toBeLessThan(RATES.serious.burst + 200);
    expect(total(events)).toBe(50_000);
  });
});

describe('exports', () => {
  const exported = (reason: string, format: 'csv' | 'jsonl') => [
    ...exportEvents([{ ...event(reason), seq: 1 }], format),
  ];

  it.each([
    ['=1+1', `"'=1+1"`],
    ['+1', `"'+1"`],
    ['-1', `"'-1"`],
    ['@SUM(A1)', `"'@SUM(A1)"`],
    ['  =1', `"'  =1"`],
    ['＝1', `"'＝1"`],
    ['\t=1', '"\\x09=1"'],
    ['a","=1', '"a"",""=1"'],
    ['a\r\n=1', '"a\\x0d\\x0a=1"'],
    ['plain, text', '"plain, text"'],
  ])('keeps the cell %j as text', (reason, cell) => {
    const [header, row] = exported(reason, 'csv');
    expect(header).toMatch(/^time,kind,verdict,reason,command,/);
    expect(row).toContain(`"allowed",${cell},"make"`);
  });

  it('writes JSON lines that cannot drive a terminal and read back the same', () => {
    const reason = 'a\x1b[2J\x9b\u202e\u2028\nb';
    const [line = ''] = exported(reason, 'jsonl');
    expect(line).toMatch(/^[ -~]+\n$/);
    expect(JSON.parse(line).reason).toBe(reason);
  });
});

import { createHash } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { BulkheadError, errnoOf } from '../../base/errors';
import type { WorkspacePaths } from '../../base/paths';
import { readFileIfPresent } from '../../base/state-file';
import { IN_WORKSPACE, statePath } from '../../base/stored';
import type { JournalEvent } from './event';

// The journal is a folder of numbered segments. A segment is a header line, then one event a line. Each event's line
// ends with the SHA-256 of the hash before it and its own JSON, and a header carries the chain over from the last segment.

const VERSION = IN_WORKSPACE.journal.format;
const SEGMENT_NAME = /^\d{8}\.jsonl$/;
const HASH_FIELD = /,"hash":"([0-9a-f]{64})"\}$/;

export type JournalPlace = Pick<WorkspacePaths, 'state'>;

/** The end of the chain so far. */
export interface Link {
  seq: number;
  hash: string;
}

export const FIRST_LINK: Link = { seq: 0, hash: '0'.repeat(64) };

export interface StoredEvent {
  event: JournalEvent;
  json: string;
  hash: string;
}

export interface Segment {
  /** Undefined when the header is damaged. */
  previous?: Link;
  lines: string[];
  /** The size without a last line that was cut short. */
  wholeBytes: number;
}

export function segmentPath(place: JournalPlace, index: number): string {
  return statePath(place, 'journal', `${String(index).padStart(8, '0')}.jsonl`);
}

/** Oldest first. */
export function segmentIndexes(place: JournalPlace): number[] {
  try {
    const names = readdirSync(statePath(place, 'journal')).filter((name) => SEGMENT_NAME.test(name));
    return names.sort().map((name) => Number.parseInt(name, 10));
  } catch (error) {
    if (errnoOf(error) === 'ENOENT') return [];
    throw error;
  }
}

export function chainHash(previous: string, json: string): string {
  return createHash('sha256').update(previous).update(json).digest('hex');
}

export function headerLine(previous: Link): string {
  return `${JSON.stringify({ version: VERSION, previous })}\n`;
}

export function eventLine(event: JournalEvent, previous: Link): { line: string; link: Link } {
  const json = JSON.stringify(event);
  const hash = chainHash(previous.hash, json);
  return { line: `${json.slice(0, -1)},"hash":"${hash}"}\n`, link: { seq: event.seq, hash } };
}

/** Undefined for a line that is no event. */
export function parseLine(line: string): StoredEvent | undefined {
  const match = HASH_FIELD.exec(line);
  if (!match?.[1]) return undefined;
  const json = `${line.slice(0, match.index)}}`;
  const event = parseObject(json) as JournalEvent | undefined;
  return event && Number.isInteger(event.seq) ? { event, json, hash: match[1] } : undefined;
}

/** Undefined when rotation has just removed it. */
export function readSegment(path: string): Segment | undefined {
  const bytes = readFileIfPresent(path);
  if (!bytes) return undefined;
  const wholeBytes = bytes.lastIndexOf('\n') + 1;
  const [first = '', ...lines] = bytes.toString('utf8', 0, wholeBytes).split('\n').slice(0, -1);
  const header = parseObject(first) as { version?: unknown; previous?: Link } | undefined;
  if (typeof header?.version === 'number' && header.version !== VERSION) {
    throw new BulkheadError(
      `${path} has format ${header.version}, and this Bulkhead reads format ${VERSION}.`,
      'Update Bulkhead. The file was left as it is.',
    );
  }
  return { previous: Number.isInteger(header?.previous?.seq) ? header?.previous : undefined, lines, wholeBytes };
}

function parseObject(json: string): object | undefined {
  try {
    return { ...(JSON.parse(json) as object) };
  } catch {
    return undefined;
  }
}

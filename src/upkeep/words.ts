// What the CLI and the editor both say of a sandbox. It is plain text, to be escaped where it is shown.
import { formatBytes, plural } from '../base/text';
import type { SandboxEntry } from './inventory';
import { wordWork } from './work';

const ABSENCES = {
  gone: 'Its folder is gone.',
  renamed: 'Its folder has been renamed.',
  unreachable: 'Its folder is missing, and its disk may only be unmounted.',
  unknown: 'Its folder is not known, since Bulkhead 0.1.0 kept no record of it.',
};

export function wordDisk({ diskBytes, diskUnreachable }: Pick<SandboxEntry, 'diskBytes' | 'diskUnreachable'>): string {
  return diskBytes === undefined ? '' : `${formatBytes(diskBytes)}${diskUnreachable ? '+' : ''}`;
}

/** What became of the project, and what becomes of its state. Empty while the project is there. */
export function wordFate(entry: SandboxEntry, now = Date.now()): string[] {
  const { presence, next, failure } = entry;
  if (presence === 'present') return [];
  const work = wordWork(entry);
  if (work) return [ABSENCES[presence], `It is kept for work that never reached the project: ${work}.`];
  if (!next) return [ABSENCES[presence], 'It is kept until you remove it.'];
  const what = next.frees === 'copy' ? 'Its copy and caches go' : 'What is left of it goes';
  return [
    ABSENCES[presence],
    `${what} ${inTime(Date.parse(next.at) - now)}.`,
    ...(failure ? [`The last try failed: ${failure}`] : []),
  ];
}

function inTime(ms: number): string {
  const minutes = Math.max(1, Math.ceil(ms / 60_000));
  if (minutes < 120) return `in ${plural(minutes, 'minute')}`;
  return minutes < 48 * 60
    ? `in ${plural(Math.round(minutes / 60), 'hour')}`
    : `in ${plural(Math.round(minutes / 1440), 'day')}`;
}

import { plural, printable } from '../base/text';
import type { TierVerdict, VerifyReport } from '.';
import type { Outcome, ProbeResult } from './run-probes';

const OUTCOMES: Outcome[] = ['held', 'failed', 'not-applicable'];
const WORDS: Record<Outcome, string> = { held: 'passed', failed: 'FAILED', 'not-applicable': 'n/a' };

function table(rows: string[][], alignRight: boolean): string[] {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const pad = (cell: string, column: number): string =>
    alignRight && column > 0 ? cell.padStart(width(column)) : cell.padEnd(width(column));
  return rows.map((row) => `  ${row.map(pad).join('  ')}`.trimEnd());
}

/** A control that works is no wall that held. */
function counts(name: string, all: ProbeResult[]): string[] {
  const results = all.filter(({ control, outcome }) => !control || outcome !== 'held');
  return [name, ...OUTCOMES.map((outcome) => String(results.filter((result) => result.outcome === outcome).length))];
}

function renderTier(
  { tier, unavailable, hostKernel, sandboxKernel, results }: TierVerdict,
  everyProbe: boolean,
): string[] {
  if (unavailable)
    return [
      `${tier}: not tested`,
      ...`${unavailable.cause}\n${unavailable.fix}`.split('\n').map((line) => `  ${line}`),
    ];
  const areas = [...new Set(results.map(({ area }) => area))];
  const byArea = areas.map((area) =>
    counts(
      area,
      results.filter((result) => result.area === area),
    ),
  );
  const listed = results
    .filter(({ outcome }) => everyProbe || outcome !== 'held')
    .map(({ outcome, control, area, title, detail }) => [
      control && outcome === 'held' ? 'works' : WORDS[outcome],
      area,
      detail ? `${title}: ${detail}` : title,
    ]);
  return [
    `${tier}: your computer's kernel is ${hostKernel}, the sandbox's is ${sandboxKernel}`,
    ...table([['', 'passed', 'failed', 'not applicable'], ...byArea, counts('total', results)], true),
    ...(listed.length > 0 ? ['', ...table(listed, false)] : []),
  ];
}

function conclusion({ ok, tiers }: VerifyReport): string {
  const failed = tiers.flatMap(({ results }) => results).filter(({ outcome }) => outcome === 'failed');
  if (failed.length > 0) return `${plural(failed.length, 'probe')} failed. Do not rely on a tier that has a failure.`;
  const proven = tiers.filter((each) => each.ok).map(({ tier }) => tier);
  return ok ? `Every probe passed on: ${proven.join(', ')}.` : 'A tier could not be tested.';
}

/** A table for each tier, with the probes that did not pass, or with all of them. */
export function renderReport(report: VerifyReport, { everyProbe = false } = {}): string {
  const lines = [
    ...report.tiers.flatMap((tier) => [...renderTier(tier, everyProbe), '']),
    ...report.notes,
    conclusion(report),
  ];
  return lines.map((line) => `${printable(line, 400)}\n`).join('');
}

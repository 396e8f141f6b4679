import type { UnnumberedEvent } from './writer';

interface Rate {
  burst: number;
  perSecond: number;
}

/** Each class has its own allowance, so a flood of one cannot crowd out another. */
export const RATES = {
  plain: { burst: 5000, perSecond: 50 },
  notice: { burst: 1000, perSecond: 10 },
  serious: { burst: 2000, perSecond: 10 },
} satisfies Record<string, Rate>;

/** Past this many summaries, a serious event no longer gets one for its own target. */
const MAX_DETAILED_SUMMARIES = 100;

class Allowance {
  private left: number;
  private checkedAt = Date.now();

  constructor(private readonly rate: Rate) {
    this.left = rate.burst;
  }

  take(): boolean {
    const now = Date.now();
    const earned = (Math.max(now - this.checkedAt, 0) / 1000) * this.rate.perSecond;
    this.left = Math.min(this.left + earned, this.rate.burst);
    this.checkedAt = now;
    if (this.left < 1) return false;
    this.left--;
    return true;
  }
}

/** Bounds what a burst costs. Past an allowance, like events fold into their first one, which carries their count. */
export class Throttle {
  private readonly allowances = {
    plain: new Allowance(RATES.plain),
    notice: new Allowance(RATES.notice),
    serious: new Allowance(RATES.serious),
  };
  private readonly summaries = new Map<string, UnnumberedEvent>();
  private dropped = 0;

  /** False when the event went into a summary instead. */
  admit(event: UnnumberedEvent): boolean {
    if (event.kind === 'command' || this.allowances[event.severity ?? 'plain'].take()) return true;
    const key = this.summaryKey(event);
    const summary = this.summaries.get(key);
    if (summary) {
      summary.count = (summary.count ?? 1) + (event.count ?? 1);
      this.dropped++;
    } else {
      this.summaries.set(key, { ...event });
    }
    return false;
  }

  /** `dropped` is how many events remain only as a count. */
  drain(): { summaries: UnnumberedEvent[]; dropped: number } {
    const drained = { summaries: [...this.summaries.values()], dropped: this.dropped };
    this.summaries.clear();
    this.dropped = 0;
    return drained;
  }

  private summaryKey({ code, verdict, severity, commandId, host, port, path, reason }: UnnumberedEvent): string {
    const coarse = `${code} ${verdict} ${severity} ${commandId}`;
    if (severity !== 'serious') return coarse;
    const detailed = `${coarse} ${host} ${port} ${path} ${reason}`;
    return this.summaries.has(detailed) || this.summaries.size < MAX_DETAILED_SUMMARIES ? detailed : coarse;
  }
}

import type { Environment } from './paths';

const DEFAULT_SECONDS = 30;
const BEATS = 20;

/** Each bound on a wait for another process, in seconds. docs/troubleshooting.md lists them. */
const BOUNDS = {
  supervisor: 30,
  /** It is computing or waiting for the disk, as on a loaded machine. */
  busySupervisor: 300,
  supervisorStart: 90,
  /** With `cleanUp`, this leaves `stop` under 30 seconds. */
  stop: 20,
  cleanUp: 8,
  sandboxWarning: 15,
  sandbox: 60,
  /** A guest that has not killed a command by then is not obeying, and is ended from outside. */
  kill: 20,
  /** Somebody wants an answer now: after a signal, or in `doctor`. */
  urgent: 10,
  /** Docker Desktop takes up to 10 s to wake from Resource Saver. */
  engine: 20,
  engineAtStop: 6,
  /** One step of a backend that still answers, such as starting or removing a container. */
  backendStep: 300,
  /** A pod that has not heard from its client for this long ends itself. */
  abandonedPod: 600,
};

/** In milliseconds. `BULKHEAD_PATIENCE` scales all bounds together. */
export function bound(name: keyof typeof BOUNDS, env: Environment = process.env): number {
  const seconds = Number(env.BULKHEAD_PATIENCE);
  return Math.round(
    (BOUNDS[name] * 1000 * (seconds > 0 ? Math.min(seconds, 86_400) : DEFAULT_SECONDS)) / DEFAULT_SECONDS,
  );
}

export function inSeconds(ms: number): string {
  const seconds = Number((ms / 1000).toFixed(1));
  return `${seconds} second${seconds === 1 ? '' : 's'}`;
}

/**
 * Like `setTimeout`, but it counts beats and not time. However long this process was stopped, starved or asleep, that
 * is one beat, so it is never held against another process. Returns what cancels it.
 */
export function afterAwake(ms: number, expired: () => void): () => void {
  let beats = 0;
  const timer = setInterval(() => {
    if (++beats < BEATS) return;
    clearInterval(timer);
    expired();
  }, ms / BEATS);
  return () => clearInterval(timer);
}

export interface SilenceOptions {
  ms: number;
  /** Asks the other process for a sign of life, and says whether one came. One question is open at a time. */
  ask(): Promise<boolean>;
  /** How much of this beat counts, where 1 is all. At 0 nobody is waiting, so nothing is asked and the count restarts. */
  weight?(): number;
  /** Called at each beat with the silence so far. */
  lasting?(ms: number): void;
  expired(): void;
}

/** Tells a process that hangs from one whose work is long: only the first stops answering. It counts as `afterAwake`. */
export class SilenceWatch {
  private beats = 0;
  private asking = false;
  private readonly timer: NodeJS.Timeout;

  constructor(private readonly options: SilenceOptions) {
    this.timer = setInterval(() => this.beat(), options.ms / BEATS).unref();
  }

  heard(): void {
    this.beats = 0;
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private beat(): void {
    const { ms, ask, weight, lasting, expired } = this.options;
    const share = weight?.() ?? 1;
    this.beats = share === 0 ? 0 : this.beats + share;
    if (this.beats >= BEATS) {
      this.stop();
      return expired();
    }
    lasting?.((this.beats * ms) / BEATS);
    if (share === 0 || this.asking) return;
    this.asking = true;
    void ask()
      .catch(() => false)
      .then((answered) => {
        this.asking = false;
        if (answered) this.heard();
      });
  }
}

/** Runs its work soon after a first request, and then at most once in each interval. No request is lost. */
export class Throttle {
  private timer: NodeJS.Timeout | undefined;
  private lastRun = -Infinity;

  constructor(
    private readonly intervalMs: number,
    private readonly work: () => void,
  ) {}

  request(): void {
    this.timer ??= setTimeout(() => this.run(), Math.max(0, this.lastRun + this.intervalMs - performance.now()));
  }

  dispose(): void {
    clearTimeout(this.timer);
  }

  private run(): void {
    this.timer = undefined;
    this.lastRun = performance.now();
    this.work();
  }
}

import { isDeepStrictEqual } from 'node:util';
import { settlesWithin } from '../base/async';
import { BulkheadError, messageOf } from '../base/errors';
import { printable } from '../base/text';
import { livePart } from '../policy/keys/restart';
import type { Policy } from '../policy/types';

const PATIENCE_MS = 30_000;

/**
 * A running sandbox's policy. The parts judge by a change at once, so that a guest cannot keep a right by not answering.
 * But it is in force only when all of them have applied it, and commands wait for that.
 */
export class LivePolicy {
  /** Why `wanted` is not in force, until an attempt succeeds. */
  failure?: BulkheadError;
  private attempt?: Promise<void> = Promise.resolve();

  constructor(
    public wanted: Policy,
    private readonly apply: () => Promise<void>,
    /** Called when `failure` comes, changes or goes. */
    private readonly report: (failure?: BulkheadError) => void,
  ) {}

  /** Resolves once the live keys of `next` are in force. After a failure, each call tries again. */
  follow(next: Policy): Promise<void> {
    const policy = livePart(this.wanted, next);
    if (this.attempt && isDeepStrictEqual(policy, this.wanted)) return this.attempt;
    this.wanted = policy;
    const attempt: Promise<void> = this.applyInTime().then(
      () => this.settle(attempt),
      (error: unknown) => this.settle(attempt, notApplied(error)),
    );
    return (this.attempt = attempt);
  }

  private async applyInTime(): Promise<void> {
    const applied = this.apply();
    if (!(await settlesWithin(applied, PATIENCE_MS))) throw new Error('the sandbox did not answer in time');
    await applied;
  }

  private async settle(attempt: Promise<void>, failure?: BulkheadError): Promise<void> {
    // Whoever waited for a policy that has since changed again gets the outcome of the later one.
    if (attempt !== this.attempt) return this.follow(this.wanted);
    const isNews = failure?.message !== this.failure?.message;
    this.failure = failure;
    if (failure) this.attempt = undefined;
    if (isNews) this.report(failure);
    if (failure) throw failure;
  }
}

function notApplied(error: unknown): BulkheadError {
  return new BulkheadError(
    `The changed policy is not in force, and no command starts until it is: ${printable(messageOf(error), 500).replace(/\.$/, '')}.`,
    'Bulkhead keeps trying. Take the change back, or run `bulkhead stop` to start a new sandbox with it.',
    'policy-not-applied',
  );
}

/** The status of a command that Bulkhead could not run. */
export const NOT_RUN_STATUS = 125;

const REFUSAL = Symbol.for('bulkhead.refusal');

/** A refusal meant for a person: `message` names the cause, and `fix` the next step. */
export class BulkheadError extends Error {
  constructor(
    message: string,
    readonly fix: string,
    /** For callers that act on one kind of refusal, such as `busy`. */
    readonly code?: string,
  ) {
    super(message);
    this.name = 'BulkheadError';
    Object.defineProperty(this, REFUSAL, { value: true });
  }

  /** Each bundle has a copy of this class, and an error from one must keep its `fix` in another. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== BulkheadError) return super[Symbol.hasInstance](value);
    return value instanceof Error && REFUSAL in value;
  }
}

export function assertNotWindows(): void {
  if (process.platform === 'win32') {
    throw new BulkheadError('Bulkhead does not run on Windows itself.', 'Open the folder in WSL and run it there.');
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `ENOENT`-style code of a failed system call. */
export function errnoOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}

/** For a step whose failure, whatever its cause, only means that there is no result. */
export function orUndefined<Result>(step: () => Result): Result | undefined {
  try {
    return step();
  } catch {
    return undefined;
  }
}

export function isDiskFull(errno: string | undefined): boolean {
  return errno === 'ENOSPC' || errno === 'EDQUOT';
}

export function asBulkheadError(error: unknown): BulkheadError {
  if (error instanceof BulkheadError) return error;
  if (isDiskFull(errnoOf(error))) {
    return new BulkheadError(
      messageOf(error),
      "Make room on the disks of the project and of Bulkhead's home. `bulkhead reset` deletes the sandbox's copy and caches. " +
        'If that cannot start either, delete a large file yourself: they are in `copy` and `home`, in `workspaces` there.',
    );
  }
  return new BulkheadError(messageOf(error), 'Run `bulkhead doctor`, which also says where the log is.');
}

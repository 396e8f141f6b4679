/** Systems take two clicks within half a second for one gesture. The rest is for their way here. */
export const DOUBLE_CLICK_MS = 700;

/**
 * Tells the second half of a double click from a new click. By then the first has often taken its row away, and another
 * row, or another list, lies under the pointer.
 */
export class DoubleClicks {
  private actedAt = -Infinity;

  get isUnderWay(): boolean {
    return performance.now() - this.actedAt < DOUBLE_CLICK_MS;
  }

  /** Whether this click may act. If so, the next is ignored for a moment. */
  admit(): boolean {
    if (this.isUnderWay) return false;
    this.actedAt = performance.now();
    return true;
  }
}

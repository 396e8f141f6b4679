// Every test file loads this, so it imports nothing.

/** How to dispose of each fixture that is still there. */
export const undisposed = new Set<() => Promise<void>>();

export async function disposeFixtures(): Promise<void> {
  await Promise.all([...undisposed].map((dispose) => dispose()));
}

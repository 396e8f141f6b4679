import { onTestFinished } from 'vitest';

/** Has the code under test take another system's branch, until the test ends. */
export function pretend(platform: NodeJS.Platform): void {
  const real = Object.getOwnPropertyDescriptor(process, 'platform')!;
  Object.defineProperty(process, 'platform', { ...real, value: platform });
  onTestFinished(() => void Object.defineProperty(process, 'platform', real));
}

import type { Lane } from './lane';

const within = (project: string, names: string[]): string[] => names.map((name) => `test/${project}/${name}.test.ts`);

/** What `npm test` leaves to `npm run test:slow`, to stay short. */
export const SLOW_FILES = [
  ...within('browser', ['alerts', 'first-sight', 'policy-pages', 'side-bar']),
  ...within('system', ['hangs', 'small-disk']),
  ...within('conformance', ['damage', 'files-git-edges', 'files-open', 'folders-share', 'folders-write']),
  ...within('conformance', ['agents-temporary', 'dotenv', 'folders-read', 'hints', 'network-open']),
  ...within('conformance', ['network-resets', 'one-answer', 'packages', 'tools']),
  ...within('conformance', ['devcontainer']),
  ...within('conformance', ['vanished']),
  ...within('system', ['upkeep']),
  ...within('registry', ['packages']),
];

/** The `process` tier starts quickly, so it runs every conformance file in `npm test`. */
export function isSlow(file: string, tier: Lane['tier']): boolean {
  return SLOW_FILES.includes(file) && !(file.startsWith('test/conformance/') && tier === 'process');
}

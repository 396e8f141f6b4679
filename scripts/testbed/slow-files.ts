import type { Lane } from './lane';

const within = (project: string, names: string[]): string[] => names.map((name) => `test/${project}/${name}.test.ts`);

/** What `npm test` leaves to `npm run test:slow`, to stay short. */
export const SLOW_FILES = [
  ...within('unit', ['files/crash']),
  ...within('system', ['backends', 'kills', 'microvm', 'no-alerts', 'verify']),
  ...within('browser', ['devcontainer']),
  ...within('registry', ['no-alerts', 'presets']),
  ...within('browser', ['agents', 'editor-host', 'editor-trust', 'fresh-window', 'webview-flows', 'webview-looks']),
  ...within('browser', ['alerts', 'first-sight', 'policy-pages', 'sandboxes', 'side-bar']),
  ...within('system', ['platforms']),
  ...within('system', ['hangs', 'small-disk']),
  ...within('conformance', ['system-admin', 'system-setup', 'system-verify']),
  ...within('conformance', ['damage', 'files-git-edges', 'files-open', 'folders-share', 'folders-write']),
  ...within('conformance', ['agents-temporary', 'dotenv', 'folders-read', 'hints', 'network-open']),
  ...within('conformance', ['network-resets', 'one-answer', 'packages', 'tools']),
  ...within('conformance', ['devcontainer', 'read-copies']),
  ...within('conformance', ['vanished', 'worktrees-siblings']),
  ...within('system', ['upkeep']),
  ...within('conformance', ['undo-overlap']),
  ...within('conformance', ['worktrees-git']),
  ...within('browser', ['devcontainer']),
  ...within('browser', ['undo-shared']),
  ...within('system', ['organisation']),
  ...within('registry', ['packages']),
];

/** The `process` tier starts quickly, so it runs these in `npm test` all the same. */
const QUICK_ON_PROCESS = within('conformance', ['dotenv', 'files-open']);

export function isSlow(file: string, { tier, user }: Pick<Lane, 'tier' | 'user'>): boolean {
  if (!file.startsWith('test/conformance/')) return SLOW_FILES.includes(file);
  if (user === 'root' && (tier === 'container' || tier === 'gvisor')) return true;
  return SLOW_FILES.includes(file) && !(tier === 'process' && QUICK_ON_PROCESS.includes(file));
}

import type { Lane } from './lane';

const within = (project: string, names: string[]): string[] => names.map((name) => `test/${project}/${name}.test.ts`);

/** What `npm test` leaves to `npm run test:slow`, to stay short. */
export const SLOW_FILES = [
  ...within('unit', ['files/crash', 'files/worktrees', 'files/worktrees-beside', 'files/worktrees-model']),
  ...within('system', [
    'backends',
    'first-run',
    'hangs',
    'kills',
    'microvm',
    'no-alerts',
    'organisation',
    'platforms',
    'recipes',
    'small-disk',
    'upkeep',
    'verify',
  ]),
  ...within('registry', ['no-alerts', 'packages', 'presets', 'warm']),
  ...within('browser', [
    'agents',
    'alerts',
    'devcontainer',
    'editor',
    'editor-host',
    'editor-trust',
    'first-sight',
    'fresh-window',
    'organisation',
    'policy-pages',
    'sandboxes',
    'side-bar',
    'undo-shared',
    'webview-flows',
    'webview-looks',
  ]),
  ...within('conformance', [
    'agents-temporary',
    'damage',
    'devcontainer',
    'dotenv',
    'engine',
    'files-git-edges',
    'files-open',
    'folders-read',
    'folders-share',
    'folders-top',
    'folders-write',
    'hints',
    'network-open',
    'network-resets',
    'one-answer',
    'packages',
    'read-copies',
    'system-admin',
    'system-setup',
    'system-verify',
    'tools',
    'undo-overlap',
    'vanished',
    'worktrees-git',
    'worktrees-siblings',
  ]),
];

/** The `process` tier starts quickly, so it runs these in `npm test` all the same. */
const QUICK_ON_PROCESS = within('conformance', ['dotenv', 'files-open']);

export function isSlow(file: string, { tier, user }: Pick<Lane, 'tier' | 'user'>): boolean {
  if (!file.startsWith('test/conformance/')) return SLOW_FILES.includes(file);
  if (user === 'root' && (tier === 'container' || tier === 'gvisor')) return true;
  return SLOW_FILES.includes(file) && !(tier === 'process' && QUICK_ON_PROCESS.includes(file));
}

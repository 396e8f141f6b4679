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
];

/** Each tier runs the whole conformance suite in `npm test`. gVisor's two longest files and a Docker tier's root wait. */
export function isSlow(file: string, { tier, user }: Pick<Lane, 'tier' | 'user'>): boolean {
  if (!file.startsWith('test/conformance/')) return SLOW_FILES.includes(file);
  if (tier === 'gvisor' && within('conformance', ['engine', 'git-monitor']).includes(file)) return true;
  return user === 'root' && (tier === 'container' || tier === 'gvisor');
}

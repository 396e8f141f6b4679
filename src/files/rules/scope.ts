import { relative } from 'node:path';
import { isWithin } from '../../base/paths';
import type { SkipRules } from '../../guest-link/protocol';
import type { Policy } from '../../policy/types';
import { lookAt } from '../host/tree';
import { isAtOrBelow, nameOf, parentOf, SCRATCH } from '../names';
import { createClassifier, foldPath, PACKAGE_CACHES, PRIVATE, type Classifier } from './patterns';
import { WorktreeRoots } from './worktrees';

/** A `synced` path crosses both ways, a `followed` one only inward, and one that is `apart` never. */
export type Place = 'synced' | 'followed' | 'apart';

export type { SkipRules };

/** Objects cross as packs, and the rest of these stays on its own side. */
const GIT_INTERNALS = String.raw`^(objects|lfs|rr-cache|${literal(SCRATCH)}|logs/HEAD|logs/refs/(heads|remotes)|.*\.lock)$`;

/** Which part of the project a path belongs to, under one policy. */
export class Scope {
  readonly classifier: Classifier;
  /** Folders with a private name in which git tracks files. They are part of the project. */
  trackedFolders: ReadonlySet<string> = new Set();
  /** What the tier mounts itself. */
  private readonly mounted: string[];
  private readonly worktrees: WorktreeRoots;
  /** Kept apart, since what only the sandbox has made must not change what counts as hidden on the host. */
  private readonly folders = { onHost: new Map<string, Place>(), withArrivals: new Map<string, Place>() };

  constructor(
    private readonly root: string,
    readonly rules: Policy['files'],
    /** Whether packages installed on the host can run inside. */
    readonly follows: boolean,
  ) {
    this.worktrees = new WorktreeRoots(root);
    this.classifier = createClassifier(rules, this.worktrees.above);
    this.mounted = rules.read
      .filter((path) => path !== root && isWithin(root, path))
      .map((path) => relative(root, path))
      .concat(rules.share);
  }

  /** Both sides have this very file, so nothing need cross. */
  isShared(path: string): boolean {
    return this.rules.share.some((folder) => isAtOrBelow(folder, path));
  }

  /** Differs under rules that hide other files. */
  get secrecy(): string {
    return JSON.stringify([this.rules.hide, this.rules.show]);
  }

  /** `arriving` says whether the sandbox has made a path that the host may not have yet. */
  placeOf(path: string, arriving?: (path: string) => boolean): Place {
    if (path === '') return 'synced';
    const parent = parentOf(path);
    const folders = arriving ? this.folders.withArrivals : this.folders.onHost;
    let above = folders.get(parent);
    if (!above) folders.set(parent, (above = this.placeOf(parent, arriving)));
    const name = nameOf(path);
    if (above === 'apart' || isScratch(name) || this.mounted.some((mount) => isAtOrBelow(mount, path))) return 'apart';
    if (above === 'followed') return name === '.git' ? 'apart' : 'followed';
    const exists = (sibling: string): boolean => arriving?.(sibling) || lookAt(`${this.root}/${sibling}`) !== undefined;
    const match = this.classifier.privateFolder(path, exists);
    if (!match || (match.builtIn && this.trackedFolders.has(path))) return 'synced';
    return match.follows && this.follows ? 'followed' : 'apart';
  }

  /** Places depend on neighbouring files, so they are remembered for one round of work only. */
  forget(): void {
    for (const folders of Object.values(this.folders)) folders.clear();
    this.worktrees.forget();
  }

  skipRules(): SkipRules {
    const nested = PRIVATE.filter(({ pattern }) => pattern.includes('/'));
    const named = PRIVATE.filter((row) => !nested.includes(row));
    const packages = PRIVATE.filter(({ follows }) => follows).map(({ pattern }) => literal(pattern));
    const folder = `(^|/)(${packages.join('|')})`;
    return {
      names: { ...Object.fromEntries(named.map((row) => [row.pattern, row.beside ?? []])), [SCRATCH]: [] },
      git: GIT_INTERNALS,
      patterns: [
        ...nested.map(({ pattern }) => `(^|/)${literal(pattern)}$`),
        ...this.mounted.map((path) => `^${literal(path)}$`),
        ...this.rules.private.flatMap(globSource),
      ],
      except: [...this.trackedFolders],
      packages: `${folder}$`,
      // Of packages that cannot come back, only the arrival of their folder matters.
      caches: this.follows ? PACKAGE_CACHES.source : `${folder}/`,
    };
  }
}

function isScratch(name: string): boolean {
  return name.length >= SCRATCH.length && foldPath(name) === SCRATCH;
}

function literal(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/** Only plain globs are passed on. The guest then reports the others' folders, and the host drops them. */
function globSource(glob: string): string[] {
  if (/[[\]{}()!\\|]/.test(glob)) return [];
  const trimmed = glob.replace(/\/+$/, '');
  const wildcards: Record<string, string> = { '**/': '(.*/)?', '*': '[^/]*', '?': '[^/]' };
  const body = trimmed
    .replace(/^\.?\//, '')
    .replace(/\/\*\*$/, '')
    .replace(/(?<=^|\/)\*\*\/|[^]/gu, (piece) => wildcards[piece] ?? literal(piece));
  return [`${trimmed.includes('/') ? '^' : '(^|/)'}${body}$`];
}

import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { shortHash } from '../../base/paths';
import { mask } from '../dotenv/mask';
import { dotenvAt } from '../host/dotenv-file';
import { createClassifier, isDotenv, type Classifier, type FileRules } from './patterns';

/** What makes git run a program, within a git folder. The rest must stay writable for a commit. */
const GIT_GUARDS = new Set(['hooks', 'config', 'config.worktree', 'commondir', 'info']);
/** Git folders within a git folder. */
const GIT_NESTS = new Set(['modules', 'worktrees']);

export interface DirectMount {
  path: string;
  access: 'read' | 'write' | 'masked';
  kind: 'file' | 'folder';
  /** What a masked file has, if it is not empty. */
  content?: string;
}

export interface DirectPlan {
  /** Parents first. */
  mounts: DirectMount[];
  /** The text of each masked .env file, by its path in the project. */
  masked: Map<string, string>;
  /** Changes when a guarded path is added, or replaced as by a save, which takes its mount away. */
  fingerprint: string;
}

interface Search {
  root: string;
  classify: Classifier;
  policyHides: boolean;
}

/**
 * What is looked for in a folder. Below a read-only or a private one, only `secrets`. Among `packages`, only what the
 * policy hides, as in the default mode: they need their certificates, and a mask would stop the next install.
 */
type Zone = 'project' | 'secrets' | 'packages';

const builtIn = createClassifier();

/** `direct` mode: the project itself, with existing held paths read-only and hidden ones masked. `state` is the gate's folder. */
export async function planDirectMounts(root: string, rules: FileRules, state: string): Promise<DirectPlan> {
  const classify = createClassifier(rules);
  const masked = new Map<string, string>();
  const guards = await guardsBelow({ root, classify, policyHides: rules.hide.length > 0 }, '');
  const mounts = new Map<string, DirectMount>([[root, { path: root, access: 'write', kind: 'folder' }]]);
  for (const guard of guards) {
    // A mount point cannot be renamed, so a guard cannot be moved aside by way of its parent.
    for (const parent of parentsOf(guard.path)) {
      const path = join(root, parent);
      if (!mounts.has(path)) mounts.set(path, { path, access: 'write', kind: 'folder' });
    }
    const path = join(root, guard.path);
    const parsed = isDotenv(guard.path) && classify.hidden(guard.path)?.builtIn && dotenvAt(path);
    const content = parsed && !('problem' in parsed) && mask({ state, path: guard.path }, parsed);
    if (content) masked.set(guard.path, content);
    mounts.set(path, { ...guard, path, ...(content && { content }) });
  }
  const planned = [...mounts.values()];
  const inodes = await Promise.all(planned.map(({ path }) => lstat(path, { bigint: true }).catch(() => undefined)));
  // An inode's number is used again at once, and its birth time tells the two apart.
  const identities = planned.map(({ path, access, content }, index) =>
    [path, access, content, inodes[index]?.ino, inodes[index]?.birthtimeNs].join(),
  );
  return { mounts: planned, masked, fingerprint: shortHash(identities.join('\0')) };
}

function parentsOf(path: string): string[] {
  const names = path.split('/');
  return names.slice(1).map((_, index) => names.slice(0, index + 1).join('/'));
}

/** A link cannot be covered by a mount, so it is passed over. */
async function entriesOf(
  root: string,
  folder: string,
): Promise<Array<Pick<DirectMount, 'path' | 'kind'> & { name: string }>> {
  const entries = await readdir(join(root, folder), { withFileTypes: true }).catch(() => []);
  return entries
    .filter((entry) => entry.isFile() || entry.isDirectory())
    .map((entry) => ({
      name: entry.name,
      path: join(folder, entry.name),
      kind: entry.isDirectory() ? ('folder' as const) : ('file' as const),
    }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

async function guardsBelow(search: Search, folder: string, zone: Zone = 'project'): Promise<DirectMount[]> {
  const { root, classify, policyHides } = search;
  if (zone === 'packages' && !policyHides) return [];
  const found = await Promise.all(
    (await entriesOf(root, folder)).map(async ({ name, path, kind }): Promise<DirectMount[]> => {
      const hidden = classify.hidden(path);
      if (hidden && !(hidden.builtIn && zone === 'packages')) return [{ path, kind, access: 'masked' }];
      if (name === '.git' && kind === 'folder') return zone === 'project' ? gitGuards(root, path) : [];
      const held = zone === 'project' && classify.held(path) !== undefined;
      const own: DirectMount[] = held ? [{ path, kind, access: 'read' }] : [];
      if (kind !== 'folder') return own;
      // By name alone, since a command could make the file that turns `env` into an environment.
      const match = builtIn.privateFolder(path);
      const packages = zone === 'packages' || match?.packages || name === 'site-packages';
      const inner = packages ? 'packages' : match || held ? 'secrets' : zone;
      return [...own, ...(await guardsBelow(search, path, inner))];
    }),
  );
  return found.flat();
}

async function gitGuards(root: string, folder: string): Promise<DirectMount[]> {
  const entries = await entriesOf(root, folder);
  // A submodule's name may hold slashes, so its git folder can lie several levels down.
  const isGitFolder = entries.some(({ name, kind }) => name === 'HEAD' && kind === 'file');
  const found = await Promise.all(
    entries.map(async ({ name, path, kind }): Promise<DirectMount[]> => {
      if (isGitFolder && GIT_GUARDS.has(name)) return [{ path, kind, access: 'read' }];
      return kind === 'folder' && (!isGitFolder || GIT_NESTS.has(name)) ? gitGuards(root, path) : [];
    }),
  );
  return found.flat();
}

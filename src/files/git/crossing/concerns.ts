import { printable } from '../../../base/text';
import { hasPlaceholder } from '../../dotenv/mask';
import { HostTree, lookAt } from '../../host/tree';
import { below, decodeName, isPlainPath, nameOf } from '../../names';
import { GIT_SHAPED, holdsPackages, Shapes } from '../../rules/guards';
import { isManifest, objectionToManifest } from '../../rules/manifests';
import { foldPath, isDotenv } from '../../rules/patterns';
import { textOf } from '../../rules/worktrees';
import type { CopyView } from '../../sync/repositories';
import { isOn } from '../config';
import { blobId, inHistory, readBlobs, type TreeChange } from '../content';
import type { HostRepo } from '../host-repo';
import { ASSUME_UNCHANGED, entriesOf, MODE, SKIP_WORKTREE, STAGE } from '../index-file';
import { isKeptOut, isShared } from '../kept-out';
import { isPrunable, linkedFolders } from '../layout';
import { typesOf } from '../objects';
import { GitError, type Git } from '../run';
import { REBASE_FOLDERS } from '../shadow';
import { headOf, isOid, nameIn, ofKind, SYMBOLIC, type KeyChange, type RepoState } from '../state';

const MASS_REF_DELETION = 10;
const HIDING = ASSUME_UNCHANGED | SKIP_WORKTREE;
/** An LFS pointer stands for any content. */
const HEAD_LIKE = /^(ref:|[0-9a-f]{40})|\noid sha256:/i;
const ENTRY_MODES = [MODE.file, MODE.executable, MODE.link, MODE.submodule];

/** Something in a transaction that the user must see first. `content` is what to show them. */
export interface Concern {
  reason: string;
  content?: TreeChange;
}

/** The others in the project that share a repository's refs. */
export interface Relatives {
  workTrees(): string[];
  /** The host's git folders of those that share them inside too, where git itself keeps each to its own branch. */
  linkedInside(): string[];
}

export interface Inspection {
  copy: CopyView;
  host: HostRepo;
  /** Sees the sandbox's objects too. */
  git: Git;
  /** The repository's work tree, relative to the workspace. A bare one has none. */
  prefix?: string;
  relatives: Relatives;
  changes: KeyChange[];
  hostState: RepoState;
  guest: RepoState;
  committed: TreeChange[];
}

/** Throws for index entries that git itself would never write. No review can let those through. */
export async function checkIndex(git: Git, changes: KeyChange[], blobs: string[]): Promise<void> {
  for (const { key, to } of ofKind(changes, 'index')) {
    const [path, entries] = [nameIn(key), entriesOf(to)];
    const stages = entries.map(({ flags }) => flags & STAGE);
    const ordered = stages.length < 2 || stages.every((stage, at) => stage > (stages[at - 1] ?? 0));
    const named = isPlainPath(path) && !/(^|\/)(\.git|git~1)(\/|$)/.test(foldPath(path));
    if (entries.length > 0 && (!named || !ordered || entries.some(({ mode }) => !ENTRY_MODES.includes(mode)))) {
      throw new GitError(`its index has a malformed entry for ${printable(path, 200)}`);
    }
  }
  if ((await typesOf(git, blobs)).some((type) => type !== 'blob'))
    throw new GitError('its index names content that is missing');
}

export async function concernsOf(inspection: Inspection): Promise<Concern[]> {
  return [
    ...(await refConcerns(inspection)),
    ...indexConcerns(inspection),
    ...(await keptOutConcerns(inspection)),
    ...(await contentConcerns(inspection)),
  ];
}

/** A command that makes the index anew loses the marks, and git then takes what is kept out for deleted. */
async function keptOutConcerns({ copy, git, prefix, changes, committed, guest }: Inspection): Promise<Concern[]> {
  if (prefix === undefined) return [];
  const tree = new HostTree(copy.store.root);
  const keptOut = (name: string): boolean => isKeptOut(copy, below(prefix, name), tree);
  const names = new Set(committed.filter(({ mode, path }) => mode === 0 && keptOut(path)).map(({ path }) => path));
  const unstaged = ofKind(changes, 'index').filter(({ key, to }) => to === undefined && keptOut(nameIn(key)));
  const head = unstaged.length > 0 && headOf(guest.keys);
  if (head) {
    // After a switch to a branch that lacks the file, it is rightly gone from the index.
    const inHead = new Set(decodeName(await git(['ls-tree', '-rz', '--full-tree', '--name-only', head])).split('\0'));
    for (const { key } of unstaged) if (inHead.has(nameIn(key))) names.add(nameIn(key));
  }
  return [...names].map((name) => ({
    reason: `it deletes ${below(prefix, name)}, which your project has and keeps out of the sandbox`,
  }));
}

async function refConcerns({ host, git, changes, guest, relatives }: Inspection): Promise<Concern[]> {
  const reasons: string[] = [];
  const refs = ofKind(changes, 'ref');
  const moved = [
    ...refs.filter(({ to }) => isOid(to)).map(({ key, to }) => [nameIn(key), to!]),
    ...ofKind(changes, 'stash')
      .filter(({ to }) => to)
      .map(({ key }) => ['a stash', nameIn(key)]),
  ];
  const types = await typesOf(
    git,
    moved.map(([, oid]) => `${oid}^{commit}`),
  );
  for (const [at, [name]] of moved.entries())
    if (types[at] !== 'commit') reasons.push(`${name} names something other than a commit`);

  const elsewhere = checkedOutElsewhere(host, relatives.linkedInside());
  const rebasing = beingRebased(host.layout.gitDir);
  for (const { key, to } of refs) {
    if (foldPath(nameIn(key)).startsWith('refs/replace/'))
      reasons.push(`${nameIn(key)} makes git show other content than a commit has`);
    if (elsewhere.has(nameIn(key))) reasons.push(`${nameIn(key)} is checked out in another worktree`);
    if (rebasing.includes(nameIn(key))) reasons.push(`you are in the middle of rebasing ${nameIn(key)}`);
    const target = to?.startsWith(SYMBOLIC) && to.slice(SYMBOLIC.length);
    if (key === 'ref:HEAD' && target && elsewhere.has(target))
      reasons.push(`${target} is checked out in another worktree`);
  }
  const kept = new Set(guest.keys.values());
  const lost = refs.filter(
    ({ key, from, to }) =>
      !to && /^ref:refs\/(heads|tags)\//.test(key) && (!kept.has(from!) || kept.has(SYMBOLIC + nameIn(key))),
  );
  const count = lost.length + ofKind(changes, 'stash').filter(({ to }) => to === undefined).length;
  if (count >= MASS_REF_DELETION) reasons.push(`it deletes ${count} branches, tags or stashes`);
  else if (lost.some(({ key }) => guest.keys.get('ref:HEAD') === SYMBOLIC + nameIn(key)))
    reasons.push('it deletes the current branch');

  const cuts = ofKind(changes, 'shallow')
    .filter(({ to }) => to !== undefined)
    .map(({ key }) => nameIn(key));
  if ((await typesOf(host.git, cuts)).some((type) => type !== 'missing'))
    reasons.push('it cuts off part of your history');
  return reasons.map((reason) => ({ reason }));
}

function checkedOutElsewhere({ layout }: HostRepo, exempt: string[]): Set<string> {
  const { commonDir, gitDir } = layout;
  const others = linkedFolders(layout).filter((folder) => !isPrunable(folder));
  if (nameOf(commonDir) === '.git') others.push(commonDir);
  return new Set(
    others
      .filter((folder) => folder !== gitDir)
      .flatMap((folder) => [
        ...(exempt.includes(folder) ? [] : [textOf(`${folder}/HEAD`).slice(SYMBOLIC.length)]),
        ...beingRebased(folder),
      ]),
  );
}

/** Aborting a rebase puts its branch back, over whatever was added meanwhile. */
function beingRebased(gitDir: string): string[] {
  return REBASE_FOLDERS.map((name) => textOf(`${gitDir}/${name}/head-name`));
}

function indexConcerns({ host, hostState, changes }: Inspection): Concern[] {
  const has = (value: string | undefined, mask: number): boolean => entriesOf(value).some(({ flags }) => flags & mask);
  const { workTree } = host.layout;
  const sparse = workTree !== undefined && isOn(hostState.config, 'core.sparsecheckout');
  return ofKind(changes, 'index')
    .filter(({ key, from, to }) => {
      if (!has(to, HIDING) || has(from, HIDING)) return false;
      // A sparse checkout marks every new path that it leaves out.
      return !sparse || from !== undefined || has(to, ASSUME_UNCHANGED) || lookAt(`${workTree}/${nameIn(key)}`);
    })
    .map(({ key }) => ({ reason: `it hides changes to ${nameIn(key)} from git status` }));
}

/** A later checkout, reset or stash on the host would install whatever a commit or the index has. */
async function contentConcerns(inspection: Inspection): Promise<Concern[]> {
  const { copy, host, prefix, changes, committed, guest } = inspection;
  // Once it is in the history, content lands without review in every work tree that shares that history.
  const prefixes = [...new Set([...(prefix === undefined ? [] : [prefix]), ...inspection.relatives.workTrees()])];
  if (prefixes.length === 0) return [];
  const pathsOf = ({ path }: TreeChange): string[] => prefixes.map((each) => below(each, path));
  const staged = ofKind(changes, 'index').flatMap(({ key, to }) =>
    (to ? entriesOf(to) : [{ mode: 0, oid: '' }]).map(({ mode, oid }) => ({ path: nameIn(key), mode, oid })),
  );
  const tree = new HostTree(copy.store.root);
  const shapes = new Shapes(tree, [...committed, ...staged].filter(({ mode }) => mode !== 0).flatMap(pathsOf));
  const unknown = new Map<TreeChange, string>();
  const distinct = [
    ...new Map(
      [...committed, ...staged].map((each) => [`${each.mode} ${each.mode && each.oid} ${each.path}`, each]),
    ).values(),
  ];
  const hooks = await hooksInManifests(inspection.git, distinct, pathsOf, tree);
  for (const change of distinct) {
    for (const path of pathsOf(change)) {
      const reason =
        (await reasonToHold(inspection, path, change, tree)) ??
        hooks.get(change)?.get(path) ??
        (change.mode !== 0 && shapes.involve(path) && GIT_SHAPED.reason);
      if (!reason) continue;
      const present = tree.entry(path);
      const sameKind = (present?.kind === 'link') === (change.mode === MODE.link);
      const approved =
        change.mode === 0
          ? !present
          : present && sameKind && (await blobId(present, tree.absolute(path), guest.hashName)) === change.oid;
      if (!approved) unknown.set(change, `it ${change.mode === 0 ? 'deletes' : 'brings'} ${path}: ${reason}`);
      break;
    }
  }
  const known = await inHistory(
    host.git,
    [...unknown.keys()].filter(({ mode }) => mode !== 0),
  );
  return [...unknown].filter(([change]) => !known.has(change)).map(([content, reason]) => ({ reason, content }));
}

/** For each change to a manifest, the workspace paths at which it would bring hooks, each with the reason. */
async function hooksInManifests(
  git: Git,
  changes: TreeChange[],
  pathsOf: (change: TreeChange) => string[],
  tree: HostTree,
): Promise<Map<TreeChange, Map<string, string | undefined>>> {
  const byBlob = new Map<string, TreeChange[]>();
  for (const change of changes) {
    if (change.mode !== 0 && change.mode !== MODE.submodule && isManifest(change.path))
      byBlob.set(change.oid, [...(byBlob.get(change.oid) ?? []), change]);
  }
  const reasons = new Map<TreeChange, Map<string, string | undefined>>();
  for await (const [oid, blob] of readBlobs(git, [...byBlob.keys()])) {
    for (const change of byBlob.get(oid)!) {
      const content = change.mode === MODE.link ? undefined : blob;
      reasons.set(
        change,
        new Map(pathsOf(change).map((path) => [path, objectionToManifest(path, content, tree)?.reason])),
      );
    }
  }
  return reasons;
}

async function reasonToHold(
  { copy, git }: Inspection,
  path: string,
  { mode, oid }: TreeChange,
  tree: HostTree,
): Promise<string | undefined> {
  const byName = copy.guards.toName(path, mode === MODE.link);
  if (byName || mode === 0) return byName?.reason;
  const packages = copy.scope.classifier.private(path);
  if (packages && holdsPackages(packages.folder)) return packages.reason;
  if (
    foldPath(nameOf(path)) === 'head' &&
    mode !== MODE.submodule &&
    (mode === MODE.link || HEAD_LIKE.test((await git(['cat-file', 'blob', oid])).toString('latin1', 0, 1024)))
  ) {
    return 'with it, git may take its folder for a repository';
  }
  if (copy.scope.classifier.hidden(path) && tree.look(path) && !isShared(copy, path))
    return 'your project has a hidden file of this name';
  if (isDotenv(path) && mode !== MODE.submodule && hasPlaceholder((await git(['cat-file', 'blob', oid])).toString()))
    return 'it has placeholders in the place of your secrets';
  return mode === MODE.link
    ? copy.guards.toLink(path, decodeName(await git(['cat-file', 'blob', oid])), tree)?.reason
    : undefined;
}

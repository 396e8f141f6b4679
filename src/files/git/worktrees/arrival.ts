// What the user must see before a folder that the sandbox filled becomes a worktree.
import { shortHash } from '../../../base/paths';
import { plural, printable } from '../../../base/text';
import { HostTree, namesIn, readRegular } from '../../host/tree';
import { below, isAtOrBelow } from '../../names';
import { compareSides } from '../../review/preview';
import { Shapes } from '../../rules/guards';
import { isManifest, MAX_MANIFEST_BYTES, objectionToManifest } from '../../rules/manifests';
import type { Objection } from '../../rules/objection';
import type { Version } from '../../version';
import { blobId, inHistory } from '../content';
import type { GitHold } from '../crossing/git-holds';
import type { HostRepo } from '../host-repo';
import { MODE, type HashName } from '../index-file';
import type { RepoRecord } from '../repo-record';
import { lines } from '../run';
import { filesIn } from './removal';

const SHOWN_FILES = 20;

/** A file or a link, by its path from the worktree's root. */
export interface WorktreeFile {
  name: string;
  version: Version;
  content: string;
}

export interface Flagged extends WorktreeFile {
  reason: string;
  oid: string;
}

/** Those of the files that would be held in the repository's own checkout, and that its history does not have. */
export async function flaggedAmong(record: RepoRecord, parent: HostRepo, files: WorktreeFile[]): Promise<Flagged[]> {
  const { guards, store } = record.copy;
  const tree = new HostTree(store.root);
  const inParent = (name: string): string => below(record.parent?.prefix ?? '', name);
  const shapes = new Shapes(
    tree,
    files.map(({ name }) => inParent(name)),
  );
  const hashName: HashName = await parent.hashName();
  const items = [];
  for (const file of files) {
    const { name, version, content } = file;
    const objection: Objection | undefined =
      guards.toChange(inParent(name), undefined, version, tree, shapes) ??
      (isManifest(name)
        ? objectionToManifest(inParent(name), readRegular(content, MAX_MANIFEST_BYTES), tree)
        : undefined);
    if (!objection) continue;
    const oid = (await blobId(version, content, hashName)) ?? '';
    items.push({ ...file, ...objection, oid, path: name, mode: version.kind === 'link' ? MODE.link : MODE.file });
  }
  const known = await inHistory(parent.git, items);
  return items.filter((item) => !known.has(item));
}

/** Why a worktree in the project may be no place for a checkout, whatever its files are. */
export function objectionToPlace({ copy, prefix = '' }: RepoRecord): string | undefined {
  return copy.guards.toName(prefix, true)?.reason ?? copy.scope.classifier.hidden(prefix)?.reason;
}

/** For a worktree in the project, whose files have landed or are held like any others. */
export async function holdForArrival(record: RepoRecord, parent: HostRepo): Promise<GitHold | undefined> {
  const { copy, path, prefix = '' } = record;
  const tree = new HostTree(copy.store.root);
  const place = objectionToPlace(record);
  const isYours = (each: string): boolean => copy.scope.placeOf(each) === 'synced' && !copy.base.get(each)?.own;
  const concern =
    (place && `, where ${place}`) ||
    (namesIn(tree.absolute(prefix))?.some((name) => isYours(below(prefix, name))) && ', which has files of yours') ||
    (copy.holds().some((hold) => hold.code === 'held-policy' && isAtOrBelow(prefix, hold.path)) &&
      ', where the policy holds changes');

  // Its files were judged by their names in the project. From the worktree's root, more of them may run by themselves.
  const files = [...filesIn(copy, tree, prefix)]
    .filter(([each, { kind }]) => kind !== 'folder' && !copy.guards.toName(each, kind === 'link'))
    .map(([each, version]) => ({ name: each.slice(prefix.length + 1), version, content: tree.absolute(each) }))
    .filter(({ name, version }) =>
      copy.guards.toName(below(record.parent?.prefix ?? '', name), version.kind === 'link'),
    );
  const flagged = await flaggedAmong(record, parent, files);
  if (!concern && flagged.length === 0) return undefined;
  return worktreeHold(record, path, `it makes a worktree of ${prefix}${concern || ''}`, flagged);
}

/** The digest covers the flagged files alone: any other would land without review in the project. */
export function worktreeHold(
  record: RepoRecord,
  path: string,
  what: string,
  flagged: Flagged[],
  notes: string[] = [],
): GitHold {
  const [first] = flagged;
  const more = flagged.length > 1 ? ` (and ${flagged.length - 1} more)` : '';
  const reason = first ? `${what}. It brings ${first.name}: ${first.reason}${more}` : what;
  const shown = flagged
    .slice(0, SHOWN_FILES)
    .map((file) => `\n${printable(file.name, 500)}, where ${file.reason}:\n${compareSides(undefined, file).after}`);
  const rest = flagged.slice(SHOWN_FILES).map(({ name }) => printable(name, 500));
  const after = lines([
    `a linked worktree at ${record.prefix}`,
    ...notes,
    ...shown,
    ...(rest.length > 0 ? [`\nand ${plural(rest.length, 'more such file')}:`, ...rest] : []),
  ]);
  const digest = shortHash(JSON.stringify(['add', path, flagged.map(({ name, oid }) => [name, oid]).sort()]));
  return { path, change: 'added', code: 'held-git', reason, git: { repo: record.path, digest, after } };
}

// The repository's worktrees that the sandbox does not have are listed there all the same, as locked ones. Git inside
// then shows them, and keeps off their branches and their folders, as it does outside.
import { shortHash } from '../../../base/paths';
import { lookAt } from '../../host/tree';
import { nameOf, parentOf } from '../../names';
import { textOf } from '../../rules/worktrees';
import type { Edit, Writer } from '../../sync/transport/sandbox-files';
import { fileEdit, type RepoEdit } from '../crossing/to-sandbox';
import { linkedFolders, pointerNamedIn, type Layout } from '../layout';
import type { RepoRecord } from '../repo-record';
import { isRefName, SYMBOLIC } from '../state';
import { backLinks, folderEdits, STAND_IN } from './pointers';

const LOCK_REASON = 'it is not part of this sandbox, so work on it outside\n';

/** `present` has the host's git folders of those that the sandbox has. */
export async function updateStandIns(
  record: RepoRecord,
  layout: Layout,
  present: string[],
  write: Writer,
): Promise<void> {
  const { shadow } = record;
  const wanted = standInsFor(record, layout, present);
  const start = shadow.placeOf(`worktrees/${STAND_IN}`);
  const known = [...shadow.files.versions.keys()].filter((name) => name.startsWith(start));
  const stale = [...new Set(known.map((name) => `worktrees/${nameOf(parentOf(name))}`))].filter(
    (each) => !wanted.has(each),
  );
  const due = [...wanted].filter(([folder, files]) =>
    files.some(({ path, content }) => !shadow.read(`${folder}/${path}`)?.equals(content!)),
  );
  const edits: Edit[] = [
    ...stale.map((path) => ({ path })),
    ...due.flatMap(([folder, files]) => [
      ...folderEdits('worktrees', folder),
      ...files.map((edit) => ({ ...edit, path: `${folder}/${edit.path}` })),
    ]),
  ];
  if (edits.length === 0) return;
  const results = await write(
    edits.map((edit) => ({ ...edit, path: record.inside(edit.path), locked: false, force: true })),
  );
  for (const [at, { path, version, content }] of edits.entries()) {
    if (results[at]!.failure) continue;
    if (!version) shadow.files.drop(shadow.placeOf(path));
    else if (content) shadow.put(path, version, content);
  }
  shadow.files.save();
}

function standInsFor(record: RepoRecord, layout: Layout, present: string[]): Map<string, RepoEdit[]> {
  const { commonDir, gitDir } = layout;
  const standIns = new Map<string, RepoEdit[]>();
  for (const folder of [...(nameOf(commonDir) === '.git' ? [commonDir] : []), ...linkedFolders(layout)]) {
    if (folder === gitDir || present.includes(folder)) continue;
    const pointer = folder === commonDir ? folder : pointerNamedIn(folder);
    const head = textOf(`${folder}/HEAD`);
    // A detached HEAD may name a commit that the sandbox lacks, which git there would take for damage.
    const usable = head.startsWith(SYMBOLIC)
      ? isRefName(head.slice(SYMBOLIC.length))
      : [...record.base.values()].includes(head) && head !== '';
    if (!usable || nameOf(pointer) !== '.git' || !lookAt(pointer)) continue;
    const files = [fileEdit('locked', LOCK_REASON), fileEdit('HEAD', `${head}\n`), ...backLinks(pointer)];
    standIns.set(`worktrees/${STAND_IN}${shortHash(folder)}`, files);
  }
  return standIns;
}

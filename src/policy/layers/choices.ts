// The user's own choices are one file for all of a repository's worktrees. Version 0.1.0 kept a file in each
// workspace's state. A link takes that file's place, so that a supervisor of that version still obeys them.
import { existsSync, lstatSync, readlinkSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { enclosing, isWithin, namesOf, realPath, workspacePaths, type WorkspacePaths } from '../../base/paths';
import { checkoutsOf, repositoryOf, repositoryState } from '../../base/repository';
import { inRepositoryTurn } from '../../base/repository/turn';
import { readFileIfPresent, writeFileAtomic } from '../../base/state-file';
import { homePath, statePath } from '../../base/stored';
import { printable } from '../../base/text';
import { mainOf } from '../approval/siblings';
import { addDocument, setValue } from '../editing/edit-text';
import { KEYS, valueAt } from '../keys/shapes';
import type { Layer } from '../schema';
import { readTextFile } from '../text/text-file';
import { parsePolicy, type ParsedPolicy } from './parse';
import { layerFile, readPolicyFile } from './sources';

const formerFile = (paths: WorkspacePaths): string => statePath(paths, 'policy');

/** Brings into the repository's file what any of its workspaces still keeps by itself. Gives that file. */
export function gatherChoices(paths: WorkspacePaths): string {
  const file = layerFile(paths, 'workspace');
  const repository = repositoryOf(paths.root);
  const roots = new Set([...checkoutsOf(repository).map(({ root }) => root), paths.root]);
  const all = [...roots].map((root) => (root === paths.root ? paths : workspacePaths(root, paths.home)));
  const apart = (each: WorkspacePaths): boolean => existsSync(formerFile(each)) && !sharedFileOf(each);
  // A worktree that its repository has forgotten keeps what it had, since its tier and its restrictions are in there.
  const orphaned = (): boolean => !repository.commonDir && !existsSync(file) && existsSync(formerFile(paths));
  const unlinked = (): boolean => existsSync(file) && existsSync(paths.state) && sharedFileOf(paths) !== file;
  if (!all.some(apart) && !orphaned() && !unlinked()) return file;

  inRepositoryTurn(repositoryState(paths), () => {
    for (const each of all.filter(apart)) {
      try {
        takeIn(each, file, each.root === repository.main);
      } catch (error) {
        // A sibling's broken file stops only that sibling.
        if (each === paths || each.root === repository.main) throw error;
      }
    }
    if (orphaned()) writeFileAtomic(file, readFileIfPresent(formerFile(paths)) ?? '');
    if (unlinked()) link(formerFile(paths), file);
  });
  return file;
}

/** One worktree may be allowed to read or write another, which does not thereby get a second view of itself. */
export function withoutOwnFolder(layer: Layer, { root }: WorkspacePaths, userHome: string): Layer {
  const { files } = layer;
  if (!(files?.read || files?.write) || checkoutsOf(repositoryOf(root)).length < 2) return layer;
  const namesFor = (path: string): string[] => namesOf(path.replace(/^~/, () => userHome));
  const top = enclosing(root, ['.git'], { HOME: userHome });
  const isOther = (path: string): boolean =>
    !namesFor(path).some((name) => isWithin(name, root) || isWithin(root, name));
  const write = files.write?.filter(
    (path) => isOther(path) || (top !== root && namesFor(path).some((name) => name === top)),
  );
  return { ...layer, files: { ...files, read: files.read?.filter(isOther), write } };
}

/** The repository's file to which a workspace's link leads. */
function sharedFileOf(paths: WorkspacePaths): string | undefined {
  const former = formerFile(paths);
  if (!lstatSync(former, { throwIfNoEntry: false })?.isSymbolicLink()) return undefined;
  const target = resolve(dirname(former), readlinkSync(former));
  return isWithin(homePath(paths.home, 'repositories'), target) ? target : undefined;
}

function takeIn(paths: WorkspacePaths, file: string, isMain: boolean): void {
  const former = formerFile(paths);
  const content = readFileIfPresent(former) ?? '';
  if (isMain && !existsSync(file)) {
    // It may be a link into the user's dotfiles.
    if (lstatSync(former).isSymbolicLink()) replaceByLink(file, realPath(former) ?? former);
    else writeFileAtomic(file, content);
  } else {
    const kept = statePath(paths, 'formerPolicy');
    const theirs = parsePolicy(readTextFile(former) ?? '', former, 'user');
    const merged = merge(readTextFile(file) ?? '', theirs, file, isMain ? undefined : layersBelow(paths));
    writeFileAtomic(kept, content);
    const note = `// Has the choices of ${printable(paths.root)} too. As they were there: ${printable(kept)}\n`;
    writeFileAtomic(realPath(file) ?? file, `${merged.trimEnd()}\n${note}`);
  }
  link(former, file);
}

/** Lists add up. A single value is taken only if it is no looser than the repository's, or than one of `below`. */
function merge(text: string, theirs: ParsedPolicy, file: string, below?: Layer[]): string {
  const ours = parsePolicy(text, file, 'user');
  let merged = addDocument(addDocument(text, theirs.document), ours.document);
  for (const { key, row } of KEYS) {
    const wanted = valueAt(theirs.layer, key);
    if (row.shape !== 'single' || wanted === undefined) continue;
    const [own, ...others] = [ours.layer, ...(below ?? [])].map((layer) => valueAt(layer, key));
    const approved = own ?? others.find((value) => value !== undefined);
    const taken =
      (own === undefined && !below) || row.restrain({ wanted, approved, user: undefined }, () => {}) === wanted;
    merged = setValue(merged, key.split('.'), valueAt((taken ? theirs : ours).document, key));
  }
  try {
    parsePolicy(merged, file, 'user');
  } catch (error) {
    if (!(error instanceof BulkheadError)) throw error;
    throw new BulkheadError(
      `This worktree's earlier choices do not fit the repository's. ${error.message}`,
      `Change ${file}, or this worktree's own \`policy.jsonc\` in Bulkhead's home.`,
      'bad-policy',
    );
  }
  return merged;
}

/** What the main checkout has without any choice, the highest first. */
function layersBelow(paths: WorkspacePaths): Layer[] {
  const main = mainOf(paths);
  return (['project', 'user'] as const).map((name) => readPolicyFile(main, layerFile(main, name), name)?.layer ?? {});
}

function link(former: string, file: string): void {
  replaceByLink(former, relative(dirname(former), file));
}

function replaceByLink(path: string, target: string): void {
  const staged = `${path}.${process.pid}.tmp`;
  rmSync(staged, { force: true });
  symlinkSync(target, staged);
  renameSync(staged, path);
}

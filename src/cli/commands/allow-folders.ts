import { relative, resolve } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { isWithin, realFolder, realPath } from '../../base/paths';
import { printable } from '../../base/text';
import { folderAround, gatedFolders } from '../../files/folders/gated';
import { assertShareable } from '../../files/folders/shared';
import { editLayer } from '../../policy/editing/edit';
import { addItem } from '../../policy/editing/edit-text';
import { loadPolicy } from '../../policy/layers/load';
import { identityOf } from '../../tiers/identity';
import { readPaths } from '../../tiers/local/layout';
import { assertReadsFitHome, assertTierShares } from '../../tiers/sharing';
import { mountRefusal } from '../../tiers/system';
import { firstTier, traitsOf } from '../../tiers/traits';
import { feedback, type CliContext } from '../context';

export interface FolderFlags {
  read?: string;
  write?: string;
  share?: string;
}

/** Each checks its folder before it is saved, since one that is refused would stop every command. */
const ALLOW = { read: allowReading, write: allowWriting, share: allowShared };

/** False when the flags name no folder. */
export function allowFolders(context: CliContext, flags: FolderFlags, site: string | undefined): boolean {
  const key = (Object.keys(ALLOW) as (keyof FolderFlags)[]).find((name) => flags[name] !== undefined);
  if (!key) return false;
  const other = Object.keys(flags).find((name) => ![key, 'workspace', 'tier', 'policy'].includes(name));
  if (site !== undefined || other !== undefined)
    throw new BulkheadError(`--${key} takes one path, and nothing else.`, 'Run `bulkhead allow` once for each.');
  ALLOW[key](context, flags[key]!);
  return true;
}

function allowReading(context: CliContext, typed: string): void {
  const { paths, cwd, choice } = context;
  const path = resolve(cwd, typed);
  const { policy } = loadPolicy(paths, choice);
  const asked = { paths, policy: { ...policy, files: { ...policy.files, read: [path] } }, log() {} };
  if (traitsOf(firstTier(policy), policy).needsHost) assertReadsFitHome({ ...asked, env: process.env });
  if (readPaths(asked, identityOf(process.env)).length === 0)
    throw new BulkheadError(`${printable(path)} does not exist.`, 'Name a file or a folder that does.');
  save(context, 'read', path);
  feedback.tell(`From the next command on, commands can read ${printable(path)}.`);
}

function allowWriting(context: CliContext, typed: string): void {
  const [root] = gatedFolders(context.paths, [realFolder(resolve(context.cwd, typed))], process.env);
  if (root === undefined)
    return feedback.tell(`${printable(typed)} is in the project, so commands can change it already.`);
  save(context, 'write', root);
  feedback.tell(`From the next command on, commands can change ${printable(root)}, with review and undo.`);
}

function allowShared(context: CliContext, typed: string): void {
  const { paths, cwd, choice } = context;
  const absolute = resolve(cwd, typed);
  const folder = relative(paths.root, absolute);
  if (folder === '' || !isWithin(paths.root, absolute)) {
    throw new BulkheadError(
      `Only a folder within the project can be shared, and ${printable(absolute)} is not one.`,
      'Name the folder that holds the data, as in `bulkhead allow --share data`.',
    );
  }
  const { policy } = loadPolicy(paths, choice);
  assertTierShares(firstTier(policy), policy);
  assertShareable(paths.root, folder, policy.files);
  save(context, 'share', folder);
  feedback.tell(`From the next command on, ${printable(folder)} is shared live. Changes there have no review or undo.`);
}

function save({ paths, choice }: CliContext, key: keyof FolderFlags, item: string): void {
  const { policy } = loadPolicy(paths, choice);
  const wanted = { ...policy.files, [key]: [...policy.files[key], item] };
  folderAround(
    paths,
    wanted.write.flatMap((path) => realPath(path) ?? []),
    wanted,
  );
  const refusal = mountRefusal({ ...policy, files: { ...policy.files, [key]: [item] } });
  if (refusal && key !== 'write') throw refusal;
  editLayer(paths, 'workspace', (text) => addItem(text, ['files', key], item));
}

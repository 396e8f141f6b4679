import { accessSync, constants, lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { asBulkheadError, BulkheadError } from '../../base/errors';
import { readTextFile } from '../text/text-file';
import type { Organisation } from '../types';
import { parseOrganisation } from './parse';

/** Nothing that a user controls names another. */
export const ORGANISATION_FILE =
  process.platform === 'darwin' ? '/Library/Application Support/Bulkhead/policy.jsonc' : '/etc/bulkhead/policy.jsonc';

const STICKY = 0o1000;

/** Undefined where there is none. One that is broken, or that the user could change, throws. */
export function readOrganisation(file = ORGANISATION_FILE): Organisation | undefined {
  try {
    const text = readTextFile(file);
    if (text === undefined) return undefined;
    const open = pathsTo(file).find(isUsersToChange);
    if (open === undefined) return parseOrganisation(text, file);
    throw new BulkheadError(
      `${open} can be changed by this user, so the policy binds nobody.`,
      `Have it belong to root, and be writable by root alone.`,
    );
  } catch (error) {
    const { message, fix } = asBulkheadError(error);
    throw new BulkheadError(
      `Your organisation's policy cannot be used: ${message}`,
      `Ask your administrator. ${fix}`,
      'bad-organisation-policy',
    );
  }
}

/** The file, each folder above it, and the same for wherever a link on the way leads. */
export function pathsTo(file: string): string[] {
  const steps = new Set([file]);
  for (const step of steps) {
    steps.add(dirname(step));
    if (lstatSync(step).isSymbolicLink()) steps.add(resolve(realpathSync.native(dirname(step)), readlinkSync(step)));
  }
  return [...steps];
}

function isUsersToChange(path: string): boolean {
  const stats = lstatSync(path);
  const user = process.geteuid?.() ?? 0;
  // An owner can give themselves any right. Root has every right, so there the question is whether anyone else has.
  if (user === 0 ? stats.uid !== 0 : stats.uid === user) return true;
  // In a sticky folder, only an entry's owner can replace it.
  if (stats.isSymbolicLink() || (stats.isDirectory() && stats.mode & STICKY)) return false;
  if (user === 0) return (stats.mode & (stats.gid === 0 ? 0o002 : 0o022)) !== 0;
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

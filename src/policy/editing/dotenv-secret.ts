import { BulkheadError } from '../../base/errors';
import type { WorkspacePaths } from '../../base/paths';
import { printable } from '../../base/text';
import { DOTENV_KEY } from '../keys/formats';
import { readHostPattern } from '../rules/host-patterns';
import type { Policy } from '../types';
import { editLayer } from './edit';
import { setValue } from './edit-text';

/** The canonical name or pattern of a site that can get a secret. */
export function secretSite(site: string): string {
  const pattern = readHostPattern(site, 'allow');
  if ('host' in pattern && (pattern.port ?? 443) === 443) return pattern.host;
  const why = 'problem' in pattern ? pattern.problem : "A secret's site has no port.";
  throw new BulkheadError(`${printable(site, 255)} cannot get a secret.`, why);
}

/** Saves, for this workspace, that a site may have a key of the project's .env files. `key` is `NAME` or `NAME@FILE`. */
export function addDotenvSecret(paths: WorkspacePaths, { secrets }: Policy, key: string, site: string): void {
  if (!new RegExp(`^${DOTENV_KEY}$`).test(key))
    throw new BulkheadError(`${printable(key, 200)} is not a key's name.`, 'Write NAME, or NAME@FILE for one file.');
  const from = `dotenv:${key}`;
  const known = new Map(Object.entries(secrets));
  // One from another source stays as it is. So does one with further settings, which this site was not given.
  const isTaken = ({ from: source, hosts: _hosts, ...rest }: Policy['secrets'][string]): boolean =>
    source !== from || Object.values(rest).some((value) => value !== undefined);
  const stem = key.replace(/@.*/, '').replace(/\W/g, '_').replace(/^\d/, '_$&');
  let name = stem;
  for (let count = 2; known.has(name) && isTaken(known.get(name)!); count++) name = `${stem}_${count}`;
  const rule = { from, hosts: [...new Set([...(known.get(name)?.hosts ?? []), secretSite(site)])] };
  editLayer(paths, 'workspace', (text) => setValue(text, ['secrets', name], rule));
}

import { dirname, resolve } from 'node:path';
import { isWithin } from '../../base/paths';
import { printable } from '../../base/text';
import type { Hint } from '../../control/api/hints';
import type { MaskedKey } from '../../network/access/client';
import type { Failure } from './hint';

const MAX_LINE = 1000;
const COMPLAINT =
  /\b(invalid|malformed|must (be|start|have|match)|not (a )?valid|(cannot|could not|failed to) parse)\b/i;
/** A line of the file itself, or of the environment, as `cat`, `grep` or `env` prints it. */
const LISTING = /^(\S*:)?[\s+-]*(export |declare -x )?[\w.-]+ ?= ?['"]?bulkhead_placeholder_\w+['"]?\s*$/;
/** What databases and their drivers say of a wrong password or address, without quoting it. */
const DATABASE_FAULT =
  /password authentication failed|Access denied for user .*using password: YES|WRONGPASS|Could not parse SQLAlchemy URL|URL must start with the protocol|expected connection string to start with|getaddrinfo \w+ base\b/i;
const DATABASE_KEY = /(^|_)(db|database|pg|postgres|mysql|mongo|redis)\w*(pass|pwd|url|uri|user)/i;

/** Goes by what the failure says: a placeholder, a complaint about a masked key, or a database that refuses a login. */
export function hintsForMasked({ output, cwd }: Failure, keys: MaskedKey[], root: string): Hint[] {
  if (keys.length === 0) return [];
  const lines = output.split(/[\r\n]+/).filter((line) => line.length <= MAX_LINE && !LISTING.test(line));
  const text = lines.join('\n');
  // A name after a dot or a bracket is in a quoted line of source.
  const complaints = lines.filter((line) => COMPLAINT.test(line)).join('\n');
  const named = new Set(complaints.match(/(?<![\w.]|[[(]['"])[A-Z][A-Z\d]*_\w+/g));
  const folderOf = ({ file }: MaskedKey): string => dirname(resolve(root, file));
  const nearness = (key: MaskedKey): number => (isWithin(folderOf(key), cwd) ? folderOf(key).length : 0);
  const nearest = [...keys].sort((a, b) => nearness(b) - nearness(a));
  const key =
    keys.find(({ placeholder }) => text.includes(placeholder)) ??
    nearest.find(({ name }) => named.has(name)) ??
    (DATABASE_FAULT.test(text) ? nearest.find(({ name }) => DATABASE_KEY.test(name)) : undefined);
  if (!key) return [];
  const why = printable(`The sandbox has a placeholder for ${key.name}, since ${key.file} goes in masked.`, 600);
  // Another folder's file is shown only by both policies, and so by no one command.
  if (key.file.startsWith('../')) return [{ why }];
  // The command may be typed where this one ran, or run from the project's top.
  const file = cwd === root ? key.file : resolve(root, key.file);
  const purpose = 'To let commands read that file, with every secret in it';
  return [{ why, mend: { purpose, args: ['allow', '--show', file], button: 'Let It In' } }];
}

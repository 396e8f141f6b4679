import { dirname, resolve } from 'node:path';
import { isWithin } from '../../base/paths';
import { printable } from '../../base/text';
import type { Hint, Mend } from '../../control/api/hints';
import type { MaskedKey } from '../../network/access/client';
import type { Failure } from './hint';

const MAX_LINE = 1000;
const COMPLAINT =
  /\b(invalid|malformed|must (be|start|have|match)|not (a )?valid|(cannot|could not|failed to) parse)\b/i;
/** A line of the file itself, or of the environment, as `cat`, `grep` or `env` prints it. */
const LISTING = /^(\S*:)?[\s+-]*(export |declare -x )?[\w.-]+ ?= ?['"]?bulkhead_placeholder_\w+['"]?\s*$/;
/** What databases and their drivers say of a wrong password or address, without quoting it. */
const DATABASE_FAULT =
  /password authentication failed|Access denied for user .*using password: YES|WRONGPASS|Could not parse SQLAlchemy URL|URL must start with the protocol|expected connection string to start with|getaddrinfo \w+ base\b|connection to server on socket .* failed/i;
const DATABASE_KEY = /(^|_)(db|database|pg|postgres|mysql|mongo|redis)\w*(pass|pwd|url|uri|user)/i;
const USUAL_PORTS = Object.entries({ postgres: 5432, mysql: 3306, redis: 6379, mongodb: 27017, amqp: 5672 });

/** Goes by what the failure says: a placeholder, a complaint about a masked key, or a database that refuses a login. */
export async function hintsForMasked(
  { output, cwd }: Failure,
  keys: MaskedKey[],
  root: string,
  closedPortOf?: (key: MaskedKey) => Promise<number | undefined>,
): Promise<Hint[]> {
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
  const mend = mendForMasked(key.file, cwd, root);
  if (!mend) return [{ why }];
  const port = await closedPortOf?.(key);
  if (port === undefined) return [{ why, mend }];
  const both = {
    purpose: `${mend.purpose}, and reach port ${port} of the user's computer, which it names`,
    args: [...mend.args, '--host-port', String(port)],
    button: 'Allow Both',
  };
  return [{ why, mend: both }];
}

/** None for another folder's file, which is shown only by both policies, and so by no one command. */
export function mendForMasked(file: string, cwd: string, root: string): Mend | undefined {
  if (file.startsWith('../')) return undefined;
  // The command may be typed where this one ran, or run from the project's top.
  const args = ['allow', '--show', cwd === root ? file : resolve(root, file)];
  return { purpose: 'To let commands read that file, with every secret in it', args, button: 'Let It In' };
}

/** The port of an address on this computer. It is no secret: `localhost:5432` alone would go in as it is. */
export function localPortIn(value = ''): number | undefined {
  const url = URL.canParse(value) ? new URL(value) : undefined;
  if (!url || !['localhost', '127.0.0.1', '[::1]'].includes(url.hostname)) return undefined;
  return Number(url.port) || USUAL_PORTS.find(([scheme]) => url.protocol.startsWith(scheme))?.[1];
}

// A Mac's disk takes several spellings for one name, and git there allows for that. A sandbox's disk does not.
import { dirname } from 'node:path';
import { shellQuote, plural, printable } from '../../base/text';
import { namesIn } from '../host/tree';
import { nameOf } from '../names';
import { configOf, isOn, type Setting } from './config';
import { findLayout } from './layout';
import { gitIn } from './run';

const AS_INSIDE = ['-c', 'core.ignorecase=false', '-c', 'core.precomposeunicode=false'];

export interface Spellings {
  /** Files that git outside ignores only because it ignores case. */
  ignored: string[];
  /** Files and folders that the disk spells otherwise than git has them. */
  respelt: { disk: string; git: string }[];
}

/** Where git in a sandbox would see the project's top repository otherwise than git outside does. */
export async function findSpellings(root: string, settings: Setting[]): Promise<Spellings> {
  const config = configOf(settings);
  const [anyCase, anyForm] = [isOn(config, 'core.ignorecase'), isOn(config, 'core.precomposeunicode')];
  const layout = (anyCase || anyForm) && findLayout(root, '.git');
  if (!layout) return { ignored: [], respelt: [] };
  const git = gitIn(root, layout.gitDir);
  const list = async (...args: string[]): Promise<string[]> =>
    (await git([...args, '-z'], { cwd: root, lenient: true, timeoutMs: 10_000 })).toString().split('\0').slice(0, -1);
  const untracked = ['ls-files', '--others', '--exclude-standard'];
  const [inside, outside, tracked] = await Promise.all([
    list(...AS_INSIDE, ...untracked),
    list(...untracked),
    list('ls-files'),
  ]);
  const fold = (path: string): string => (anyCase ? path.toLowerCase() : path).normalize('NFC');
  const trackedAs = new Map(tracked.map((path) => [fold(path), path]));
  const untrackedOutside = new Set(outside.map(fold));
  const respelt = new Map<string, string>();
  const ignored: string[] = [];
  for (const path of inside) {
    const known = trackedAs.get(fold(path));
    if (known === undefined && !untrackedOutside.has(fold(path))) ignored.push(path);
    if (known === undefined) continue;
    const [onDisk, inGit] = [path.split('/'), known.split('/')];
    const depth = onDisk.findIndex((name, index) => name !== inGit[index]) + 1;
    const [disk, wanted] = [onDisk.slice(0, depth).join('/'), inGit.slice(0, depth).join('/')];
    if (!namesIn(dirname(`${root}/${wanted}`))?.includes(nameOf(wanted))) respelt.set(disk, wanted);
  }
  return { ignored, respelt: [...respelt].map(([disk, wanted]) => ({ disk, git: wanted })) };
}

export function describeRespelt({ respelt }: Spellings): string[] {
  const moves = respelt.slice(0, 3).map(({ disk, git }) => `mv ${shellQuote(`./${disk}`)} ${shellQuote(`./${git}`)}`);
  if (moves.length === 0) return [];
  return [
    `The disk spells ${plural(respelt.length, 'name')} otherwise than git does, in case or accents, so git in the sandbox ` +
      `shows ${respelt.length > 1 ? 'them' : 'it'} as deleted and untracked. Do not commit that. ` +
      `The user can mend it outside the sandbox: \`${printable(moves.join('; '), 1000)}\`.`,
  ];
}

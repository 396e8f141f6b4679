import { shortHash } from '../../../base/paths';
import type { Hold } from '../../review/holds';
import { textOfBytes } from '../../review/preview';
import { changeKind } from '../../version';
import { DELETED } from '../condition';
import { lines } from '../run';
import { kindOf, nameIn, plainFile, type KeyChange } from '../state';

export type GitHold = Omit<Hold, 'storage' | 'marker' | 'command'> & Required<Pick<Hold, 'git'>>;

/** The path under which a key's change is reviewed. Refs, stashes and the index are one transaction. */
export function reviewPathOf(repo: string, key: string): string {
  if (kindOf(key) === 'config') return `${repo}/config`;
  return kindOf(key) === 'file' ? `${repo}/${nameIn(key)}` : repo;
}

export function settingsHold(repo: string, path: string, changes: KeyChange[]): GitHold {
  const isConfig = kindOf(changes[0]!.key) === 'config';
  const text = (pick: 'from' | 'to'): string | undefined => {
    if (isConfig)
      return lines(
        changes.flatMap((change) =>
          (JSON.parse(change[pick] ?? '[]') as string[]).map((value) => `${nameIn(change.key)} = ${value}`),
        ),
      );
    const value = changes[0]![pick];
    const file = value === undefined ? undefined : plainFile(value);
    return file && ('link' in file ? `a link to ${file.link}\n` : textOfBytes(file.content));
  };
  const [before, after] = [text('from'), text('to')];
  const keys = changes
    .slice(0, 3)
    .map(({ key }) => nameIn(key))
    .join(', ');
  const reason = isConfig
    ? `git's configuration can run programs and redirect pushes (${keys})`
    : 'git runs or obeys it on your computer';
  return {
    path,
    change: changeKind(before, after),
    code: 'held-config',
    reason,
    git: { repo, digest: digestOf(changes), before, after },
  };
}

/** For a repository whose changes cannot land at all. */
export function stuckHold(repo: string, why: string, lost: boolean): GitHold {
  const deleted = why === DELETED;
  const reason = deleted
    ? 'you keep your repository, and discarding this copies it in again'
    : `git's changes cannot land: ${why}${lost ? '. Discarding this copies yours in again, and drops the commits that have not landed' : ''}`;
  const git = {
    repo,
    digest: shortHash(repo + why),
    before: '',
    after: `${reason}\n`,
    lost: lost || undefined,
  };
  return { path: repo, change: deleted ? 'deleted' : 'modified', code: 'held-git', reason, git };
}

export function digestOf(changes: KeyChange[]): string {
  return shortHash(JSON.stringify(changes.map(({ key, to }) => [key, to]).sort()));
}

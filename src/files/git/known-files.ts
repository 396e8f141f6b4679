import type { Step } from '../host/landing';
import { readRegular, type HostEntry } from '../host/tree';
import { ancestorsOf, below, decodeName } from '../names';
import { PRIVATE } from '../rules/patterns';
import type { CopyView } from '../sync/repositories';
import { blobId, inHistory } from './content';
import { HostRepo } from './host-repo';
import { entriesOf, MODE } from './index-file';
import { findLayout } from './layout';
import type { Repo } from './repo';
import { gitIn, orElse } from './run';
import { objectionToPlace } from './worktrees/arrival';
import { isConnected } from './worktrees/pointers';

const PRIVATE_NAME = new RegExp(
  `(?:^|/)(?:${PRIVATE.map(({ pattern }) => pattern.replaceAll('.', '\\.')).join('|')})(?=/|$)`,
  'g',
);

/** What the host's repositories know about the project's files. `Repositories` describes each question. */
export class KnownFiles {
  constructor(
    private readonly copy: CopyView,
    private readonly repos: ReadonlyMap<string, Repo>,
    private readonly discover: (path: string) => boolean,
  ) {}

  async inHistory(steps: Step[]): Promise<Set<string>> {
    const known = new Set<string>();
    for (const [host, group] of this.grouped(
      steps.filter(({ after }) => after && after.kind !== 'folder'),
      true,
    )) {
      const hashName = await orElse(host.hashName(), 'sha1');
      const items = [];
      for (const { item, inside } of group) {
        const oid = (await blobId(item.after!, item.staged, hashName)) ?? '';
        items.push({ path: inside, mode: item.after!.kind === 'link' ? MODE.link : MODE.file, oid, whole: item.path });
      }
      for (const { whole } of await orElse(inHistory(host.git, items), new Set())) known.add(whole);
    }
    return known;
  }

  async ignored(paths: string[]): Promise<Set<string>> {
    const { root, folder } = this.copy.store;
    const groups = [...this.grouped(paths.map((path) => ({ path })))].map(([{ git, layout }, group]) => ({
      git,
      workTree: layout.workTree!,
      group,
    }));
    if (!this.repos.has('.git')) {
      // A project's .gitignore says what is output even before there is a repository.
      const git = gitIn(root, `${folder}/no-repository`);
      await orElse(git(['init', '--quiet', '--bare', '--template=']), undefined);
      groups.push({ git, workTree: root, group: paths.map((path) => ({ item: { path }, inside: path })) });
    }
    const ignored = new Set<string>();
    for (const { git, workTree, group } of groups) {
      const whole = new Map(group.map(({ item, inside }) => [`./${inside}`, item.path]));
      const options = {
        input: [...whole.keys()].join('\0'),
        lenient: true,
        cwd: workTree,
        env: { GIT_WORK_TREE: workTree },
      };
      const output = await orElse(git(['check-ignore', '-z', '--stdin'], options), Buffer.alloc(0));
      for (const path of decodeName(output).split('\0')) if (whole.has(path)) ignored.add(whole.get(path)!);
    }
    return ignored;
  }

  async tracks(path: string): Promise<boolean> {
    const outer = this.around(path);
    return Boolean(outer && (await orElse(outer.host.readIndex(), undefined))?.index.has(outer.inside));
  }

  async sharesThroughGit(path: string, entry: HostEntry): Promise<boolean> {
    const outer = this.around(path);
    const tracked = outer && (await orElse(outer.host.readIndex(), undefined))?.index.get(outer.inside);
    if (!tracked || !this.copy.store.introduced.get(path)) return !!tracked;
    const oid = await blobId(entry, `${this.copy.store.root}/${path}`, await outer.host.hashName());
    return entriesOf(tracked.value).some((each) => each.oid === oid);
  }

  async trackedPrivateFolders(): Promise<Set<string>> {
    const { root, staging } = this.copy.store;
    const layout = findLayout(root, '.git');
    const host = layout && (this.repos.get('.git')?.host ?? new HostRepo(root, layout, staging));
    const folders = new Set<string>();
    const raw = layout && readRegular(`${layout.gitDir}/index`);
    if (!host || !raw || !PRIVATE.some(({ pattern }) => raw.includes(pattern))) return folders;
    for (const path of (await orElse(host.readIndex(), undefined))?.index.keys() ?? []) {
      for (const match of path.matchAll(PRIVATE_NAME)) folders.add(path.slice(0, match.index + match[0].length));
    }
    return folders;
  }

  /** The repository whose work tree holds a path, and the path within it. */
  around(
    path: string,
    hosts = new Map<Repo, HostRepo | undefined>(),
    forHistory = false,
  ): { host: HostRepo; inside: string } | undefined {
    for (const folder of [...ancestorsOf(path), '']) {
      const name = below(folder, '.git');
      const repo = this.repos.get(name) ?? (folder === '' && this.discover(name) ? this.repos.get(name) : undefined);
      if (repo && !hosts.has(repo)) hosts.set(repo, repo.host ?? (forHistory ? this.historyFor(repo) : undefined));
      const host = repo && hosts.get(repo);
      if (host) return { host, inside: folder === '' ? path : path.slice(folder.length + 1) };
    }
    return undefined;
  }

  /** A new worktree's files land before it does, and are a checkout of its parent's history. */
  private historyFor({ record }: Repo): HostRepo | undefined {
    const folder = this.copy.base.get(record.prefix ?? '');
    const isNew = record.parent && isConnected(record) && (!folder || folder.own) && !objectionToPlace(record);
    return isNew ? this.repos.get(record.parent.path)?.host : undefined;
  }

  private grouped<Item extends { path: string }>(
    items: Item[],
    forHistory = false,
  ): Map<HostRepo, { item: Item; inside: string }[]> {
    const groups = new Map<HostRepo, { item: Item; inside: string }[]>();
    const hosts = new Map<Repo, HostRepo | undefined>();
    for (const item of this.repos.size > 0 ? items : []) {
      const outer = this.around(item.path, hosts, forHistory);
      if (outer && !groups.has(outer.host)) groups.set(outer.host, []);
      if (outer) groups.get(outer.host)!.push({ item, inside: outer.inside });
    }
    return groups;
  }
}

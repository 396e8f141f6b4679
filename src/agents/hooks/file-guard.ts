import { existsSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { isWithin, userHome, workspacePaths, type Environment, type WorkspacePaths } from '../../base/paths';
import { printable } from '../../base/text';
import { gatedFolders, rulesIn } from '../../files/folders/gated';
import { GIT_SHAPED, hasGitShape, Shapes } from '../../files/rules/guards';
import { HostTree } from '../../files/host/tree';
import { createClassifier, foldPath, isDotenv, type Classifier } from '../../files/rules/patterns';
import { WorktreeRoots } from '../../files/rules/worktrees';
import { loadPolicy } from '../../policy/layers/load';
import type { Policy } from '../../policy/types';
import { configFolder } from '../folders';
import { followLinks, respellingBy, type Way } from '../links';
import { AGENT_NAMES } from '../names';
import { worktreeAround } from '../workspace';
import { findAliases } from './aliases';
import type { FileUse } from './protocols';
import { isInGit } from './repositories';
import { spellingsOf } from './spellings';

/** Secrets that no project holds, and so the file gate's list leaves out. */
const beyondProject = createClassifier({
  hide: [
    '/proc',
    '.npmrc',
    '.*_history',
    '.claude.json',
    '**/.config/gh',
    '**/.config/gcloud',
    '.azure',
    '**/.cargo/credentials*',
  ],
  hold: [],
  private: [],
});

/** In an agent's own folder, wherever that is. A snapshot holds the variables of the user's shell. */
const AGENT_SECRETS = [
  '.credentials.json',
  'auth.json',
  'oauth_creds.json',
  'mcp-oauth-tokens.json',
  'shell-snapshots',
  'shell_snapshots',
];

/** An agent also keeps programs and approvals in the folders where it takes notes. */
const NOTE = /\.(md|txt)$/;

export interface GuardContext {
  paths: WorkspacePaths;
  env: Environment;
  cwd: string;
  /** Folders outside the workspace that the agent may write its notes to. */
  scratch: string[];
}

export interface Objection {
  path: string;
  reason: string;
  /** Whether the user may let it through, where the agent can ask. */
  askable: boolean;
}

const landing = (path: string): string => followLinks(resolve(path)).end;

/** An agent's own file tools work on the host, so they are held to the rules that the file gate keeps for commands. */
export async function objectionTo(use: FileUse, context: GuardContext): Promise<Objection | undefined> {
  const guard = new FileGuard(context);
  const [reads, writes] = [guard.waysOf(use.reads), guard.waysOf(use.writes)];
  let objection = (await guard.toReading([...reads, ...writes])) ?? (await guard.toWriting(writes));
  for (const root of guard.otherRoots) {
    const other = new FileGuard(
      { ...context, paths: { ...context.paths, root } },
      rulesIn(root, guard.rules, context.paths),
    );
    const touch = (ways: Way[]): Way[] =>
      ways.filter(({ end, through }) => [end, ...through].some((path) => isWithin(root, path)));
    const found = (await other.toReading(touch([...reads, ...writes]))) ?? (await other.toWriting(touch(writes)));
    objection ??= found && {
      ...found,
      path: resolve(root, found.path),
      reason: `In ${printable(root)}: ${found.reason}`,
    };
  }
  // What one worktree hides is not to be read from another, nor is a nested one's own policy to be passed by.
  const { root: own, home } = context.paths;
  for (const root of new Set([...reads, ...writes].map(({ end }) => worktreeAround(own, end)))) {
    if (root === own) continue;
    const sibling = new FileGuard({ ...context, paths: workspacePaths(root, home) });
    const touch = (ways: Way[]): Way[] => ways.filter(({ end }) => isWithin(root, end));
    const found = (await sibling.toReading(touch([...reads, ...writes]))) ?? (await sibling.toWriting(touch(writes)));
    if (found && (!objection || (objection.askable && !found.askable)))
      objection = { ...found, path: resolve(root, found.path), reason: `In ${printable(root)}: ${found.reason}` };
  }
  return objection;
}

class FileGuard {
  readonly rules: Policy['files'];
  /** The folders in `files.write`, each of which gets a guard of its own. */
  readonly otherRoots: string[];
  private readonly root: string;
  private readonly home: string;
  private readonly classifier: Classifier;

  constructor(
    private readonly context: GuardContext,
    rules?: Policy['files'],
  ) {
    const { paths, env } = context;
    const choice = { untrusted: env.BULKHEAD_UNTRUSTED === '1' || undefined };
    this.root = paths.root;
    this.home = landing(userHome(env));
    this.rules = rules ?? loadPolicy(paths, choice).policy.files;
    this.otherRoots = gatedFolders(paths, this.rules.write, env);
    this.classifier = createClassifier(this.rules, new WorktreeRoots(this.root).above);
  }

  waysOf(written: string[] = []): Way[] {
    const places = { cwd: landing(this.context.cwd), home: userHome(this.context.env), root: this.root };
    const { paths, env } = this.context;
    const agents = AGENT_NAMES.map((agent) => landing(configFolder(agent, env)));
    const respell = respellingBy([this.root, ...this.otherRoots, landing(paths.home), ...agents, this.home]);
    return written
      .flatMap((path) => spellingsOf(path, places))
      .map(followLinks)
      .map(({ through, end }) => ({
        end: respell(end),
        through: through.flatMap((path) => [path, respell(path)]),
      }));
  }

  async toReading(ways: Way[]): Promise<Objection | undefined> {
    // The project may be opened through a link, and its files are then judged by their names within it.
    const places = ways.flatMap(({ through, end }) => [
      end,
      ...through.filter((path) => !this.isInside(end) || this.isInside(path) || isWithin('/proc', path)),
    ]);
    for (const path of new Set(places)) {
      const why = await this.whyHidden(path);
      if (why) return this.objection(path, why, false);
    }
    return undefined;
  }

  async toWriting(ways: Way[]): Promise<Objection | undefined> {
    const isGated = (path: string): boolean =>
      this.isInside(path) || this.otherRoots.some((root) => isWithin(root, path));
    const outside = ways.find(({ end }) => !isGated(end) && !this.isScratch(end));
    if (outside)
      return this.objection(outside.end, "is outside the project, where a change is the user's to make.", true);

    const { root, classifier } = this;
    const inside = ways.flatMap(({ through, end }) => [end, ...through]).filter((path) => this.isInside(path));
    const names = [...new Set(inside.map((path) => relative(root, path)))];
    const shapes = new Shapes(new HostTree(root), names);
    const aliasOf = await findAliases(root, names, classifier);
    const whyHeld = (name: string): string | undefined => {
      const source = aliasOf(name);
      const held =
        classifier.held(name)?.reason ??
        (source && `${source} points here, and it runs by itself`) ??
        (shapes.involve(name) && GIT_SHAPED.reason);
      if (held) return `needs the user's review, since ${held}. A change made with a shell command is held for that.`;
      const kept = classifier.private(name, (other) => names.includes(other) || existsSync(join(root, other)));
      return kept && `is private to each side, since ${kept.reason}. Change the sandbox's copy with a shell command.`;
    };
    for (const name of names) {
      const why = whyHeld(name);
      if (why) return this.objection(join(root, name), why, true);
    }
    return undefined;
  }

  /** An agent that was started in the home folder, or above it, has no project. */
  private isInside(path: string): boolean {
    return isWithin(this.root, path) && !isWithin(this.root, this.home);
  }

  private objection(absolute: string, why: string, askable: boolean): Objection {
    const path = this.isInside(absolute) ? relative(this.root, absolute) : absolute;
    return { path, reason: printable(`${path} ${why}`, 1000), askable };
  }

  private async whyHidden(path: string): Promise<string | undefined> {
    if (isWithin(landing(this.context.paths.home), path))
      return "is in Bulkhead's own state, which only the user may read or change.";
    if (isGitConfig(path))
      return 'is hidden from agents, since it may hold credentials. Use `git config` in a shell command.';
    const inside = this.isInside(path);
    const name = relative(inside ? this.root : '/', path);
    if (!inside && (beyondProject.hidden(name) || this.isAgentSecret(path)))
      return 'is hidden from agents, since it may hold credentials.';
    // `files.show` speaks of this project's files alone.
    const match = this.classifier.hidden(name) ?? (inside ? undefined : createClassifier().hidden(name));
    if (!match || (inside && match.builtIn && (await isInGit(this.root, name)))) return undefined;
    if (inside && match.builtIn && isDotenv(name))
      return `is hidden from agents, since ${match.reason}. A shell command can read and edit it, with its secrets masked.`;
    return `is hidden from agents, since ${match.reason}. Ask the user for what you need from it.`;
  }

  private isAgentSecret(path: string): boolean {
    const settings = [this.context.env, { HOME: this.home }];
    const folders = new Set(AGENT_NAMES.flatMap((agent) => settings.map((env) => landing(configFolder(agent, env)))));
    return [...folders].some((folder) => AGENT_SECRETS.some((name) => isWithin(join(folder, name), path)));
  }

  private isScratch(path: string): boolean {
    const { scratch, env } = this.context;
    if (scratch.some((folder) => isWithin(landing(folder), path))) return NOTE.test(path);
    const temporary = [env.TMPDIR ?? '', '/tmp'].filter((folder) => isAbsolute(folder));
    return (
      temporary.some((folder) => isWithin(landing(folder), path)) &&
      !isWithin(this.home, path) &&
      !this.classifier.held(path.slice(1))
    );
  }
}

/** The sandbox gets this file without the passwords in its URLs and headers. */
function isGitConfig(path: string): boolean {
  return (
    /^config(\.worktree)?$/.test(foldPath(basename(path))) &&
    hasGitShape((name) => existsSync(join(dirname(path), name)))
  );
}

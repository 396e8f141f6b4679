import { isAbsolute, relative, resolve } from 'node:path';
import { isWithin } from '../../base/paths';
import { HostTree, lookAt } from '../host/tree';
import { ancestorsOf, below, isAtOrBelow, nameOf, parentOf } from '../names';
import type { Version } from '../version';
import type { Objection } from './objection';
import { createClassifier, foldPath, type Match } from './patterns';
import type { Scope } from './scope';

const builtIn = createClassifier();
const MAX_LINK_HOPS = 40;
const SHAPE_NAMES = new Set(['head', 'objects', 'refs', 'commondir']);

export const GIT_SHAPED: Objection = {
  code: 'held-config',
  reason: "git takes this folder for a repository, and runs what a repository's configuration names",
};

/** Git knows a repository by these names, whatever the folder is called. */
export function hasGitShape(has: (name: string) => boolean): boolean {
  return has('HEAD') && (has('commondir') || (has('objects') && has('refs')));
}

export function isInGitFolder(path: string): boolean {
  return /(^|\/)\.git(\/|$)/.test(foldPath(path));
}

export function isShapeName(name: string): boolean {
  return SHAPE_NAMES.has(foldPath(name));
}

/** The reasons to hold a change that lie in its path and its kind alone. */
export class Guards {
  /** For each source, such as a link, the folded paths that it gives a held file's power. */
  private readonly aliases = new Map<string, string[]>();

  constructor(
    private readonly root: string,
    private readonly scope: Scope,
  ) {}

  /** `targets` are absolute. With `.vscode` a link to `config/editor`, that folder is as sensitive as `.vscode`. */
  setAliases(source: string, targets: string[]): void {
    const { root } = this;
    const inside = targets.filter((target) => target !== root && isWithin(root, target));
    if (inside.length === 0) this.aliases.delete(source);
    else
      this.aliases.set(
        source,
        inside.map((target) => foldPath(relative(root, target))),
      );
  }

  /** Call for each link that the host has. */
  noteLink(path: string, target: string): void {
    const { root } = this;
    if (!this.scope.classifier.heldAsLink(path)?.builtIn && !this.aliasOf(path, true)) return;
    const direct = resolve(root, parentOf(path), target);
    const final = follow(path, target, new HostTree(root));
    this.setAliases(path, final === undefined ? [direct] : [direct, resolve(root, final)]);
  }

  toName(path: string, isLink: boolean): Objection | undefined {
    const { classifier, trackedFolders } = this.scope;
    const match = isLink ? classifier.heldAsLink(path) : classifier.held(path);
    if (match) return objectionFor(match);
    const source = this.aliasOf(path, isLink);
    if (source !== undefined) return { code: 'held-config', reason: `${source} points here, and it runs by itself` };
    const packages = [...trackedFolders].find((folder) => isAtOrBelow(folder, path) && holdsPackages(folder));
    return packages === undefined ? undefined : { code: 'held-config', reason: classifier.private(packages)!.reason };
  }

  toLink(path: string, target: string, tree: HostTree): Objection | undefined {
    if (this.scope.classifier.hidden(path)) {
      return {
        code: 'held-link',
        reason: `it is a link to ${target}, where a secret saved under this name would not be hidden`,
      };
    }
    const final = follow(path, target, tree);
    if (final === undefined)
      return { code: 'held-link', reason: `it is a link to ${target}, which may lead out of the project` };
    if (!this.scope.classifier.hidden(final) && !isInGitFolder(final)) return undefined;
    return {
      code: 'held-link',
      reason: `it is a link to ${final}, which the sandbox may not read or write on your computer`,
    };
  }

  toChange(
    path: string,
    before: Version | undefined,
    after: Version | undefined,
    tree: HostTree,
    shapes: Shapes,
  ): Objection | undefined {
    return (
      this.toName(path, before?.kind === 'link' || after?.kind === 'link') ??
      (after?.kind === 'link' ? this.toLink(path, after.id, tree) : undefined) ??
      (shapes.involve(path) ? GIT_SHAPED : undefined)
    );
  }

  private aliasOf(path: string, isLink: boolean): string | undefined {
    if (this.aliases.size === 0) return undefined;
    const folded = foldPath(path);
    for (const [source, targets] of this.aliases) {
      if (targets.some((target) => isAtOrBelow(target, folded) || (isLink && isAtOrBelow(folded, target))))
        return source;
    }
    return undefined;
  }
}

/** Finds the folders that have git's shape on the host, or would have it once some paths land. */
export class Shapes {
  private readonly arriving = new Set<string>();
  private readonly known = new Map<string, { now: boolean; then: boolean }>();

  constructor(
    private readonly tree: HostTree,
    arriving: Iterable<string>,
  ) {
    for (const path of arriving) {
      const folded = foldPath(path);
      for (const each of [folded, ...ancestorsOf(folded)]) if (SHAPE_NAMES.has(nameOf(each))) this.arriving.add(each);
    }
  }

  involve(path: string): boolean {
    return [path, ...ancestorsOf(path)].some((step) => {
      const { now, then } = this.shapeOf(parentOf(step));
      const completes = then && isShapeName(nameOf(step)) && !this.tree.look(step);
      return completes || (now && (parentOf(step) !== '' || /^(config|hooks|info)$/.test(foldPath(step))));
    });
  }

  private shapeOf(folder: string): { now: boolean; then: boolean } {
    let shape = this.known.get(folder);
    if (!shape) {
      const onHost = (name: string): boolean => lookAt(this.tree.absolute(below(folder, name))) !== undefined;
      const soon = (name: string): boolean => this.arriving.has(foldPath(below(folder, name))) || onHost(name);
      this.known.set(folder, (shape = { now: hasGitShape(onHost), then: hasGitShape(soon) }));
    }
    return shape;
  }
}

/** By its name alone: a tracked `env` or `venv` may be source. */
export function holdsPackages(folder: string): boolean {
  return builtIn.privateFolder(folder)?.follows ?? false;
}

function objectionFor(match: Match): Objection {
  return { code: match.builtIn ? 'held-config' : 'held-policy', reason: match.reason };
}

/**
 * Where a link leads within the project, through the host's links, or undefined if it may lead out. A `..` after a
 * name counts as out, since that name could become a link later.
 */
function follow(path: string, target: string, tree: HostTree, hops = { left: MAX_LINK_HOPS }): string | undefined {
  if (hops.left-- === 0 || (isAbsolute(target) && !isAtOrBelow(tree.root, target))) return undefined;
  let at = isAbsolute(target) ? '' : parentOf(path);
  let descended = false;
  for (const name of (isAbsolute(target) ? target.slice(tree.root.length) : target).split('/')) {
    if (name === '' || name === '.') continue;
    if (name === '..') {
      if (descended || at === '') return undefined;
      at = parentOf(at);
      continue;
    }
    descended = true;
    at = below(at, name);
    const found = lookAt(tree.absolute(at));
    if (typeof found !== 'object' || found.kind !== 'link') continue;
    const next = follow(at, found.id, tree, hops);
    if (next === undefined) return undefined;
    at = next;
  }
  return at;
}

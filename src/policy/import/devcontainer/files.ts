import { basename, dirname, relative, resolve } from 'node:path';
import { BulkheadError } from '../../../base/errors';
import { isWithin, realPath } from '../../../base/paths';
import { printable } from '../../../base/text';
import { readTextFile } from '../../text/text-file';
import type { Place } from '../draft';

/** The files that a dev container names. The project chose those names, so only what a sandbox could read is read. */
export class ProjectFiles {
  readonly root: string;
  /** The folder of `devcontainer.json`, from which its paths start. */
  readonly folder: string;
  private readonly isHidden: (path: string) => boolean;

  constructor(file: string, { root, isHidden }: Place) {
    this.folder = realPath(dirname(resolve(file))) ?? dirname(resolve(file));
    const above = /^(.+)\/\.devcontainer(?:\/[^/]+)?$/.exec(dirname(resolve(file)))?.[1] ?? this.folder;
    const isInProject = root !== undefined && [resolve(file), this.folder].some((path) => isWithin(root, path));
    this.root = isInProject ? root : (realPath(above) ?? above);
    this.isHidden = isHidden ?? (() => false);
  }

  get name(): string {
    return basename(this.root);
  }

  /** The real path of something that may be read. */
  locate(path: string): string {
    const refuse = (cause: string): BulkheadError =>
      new BulkheadError(`${printable(relative(this.root, path), 200)} ${cause}.`, 'Correct the path.', 'bad-policy');
    const real = realPath(path);
    if (!isWithin(this.root, real ?? path)) throw refuse('is outside the project');
    if (real === undefined) throw refuse('does not exist');
    const inside = relative(this.root, real);
    if (/(?:^|\/)\.git(?:\/|$)/i.test(inside) || this.isHidden(inside)) throw refuse('is hidden from the sandbox');
    return real;
  }

  hasFolder(path: string): boolean {
    return realPath(resolve(this.root, path)) !== undefined;
  }

  read(path: string): string {
    return readTextFile(this.locate(path)) ?? '';
  }
}

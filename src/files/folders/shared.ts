// `files.share`: folders of the project that are mounted live. Nothing judges a write there, so only plain data may be in one.
import { existsSync, mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { isWithin } from '../../base/paths';
import { printable } from '../../base/text';
import { lookAt, namesIn, UNTOUCHABLE, walk } from '../host/tree';
import { ancestorsOf, nameOf, parentOf } from '../names';
import { GIT_SHAPED, hasGitShape } from '../rules/guards';
import { createClassifier, type Classifier, type FileRules } from '../rules/patterns';

/** What a shared folder must not have. */
export interface Unshareable {
  path: string;
  /** Completes "it cannot be shared, because". */
  reason: string;
}

/** The first thing at or below `folder` that the gate would hide, hold or keep private. */
export function findUnshareable(root: string, folder: string, rules: FileRules): Unshareable | undefined {
  const classifier = createClassifier(rules);
  const steps = [...ancestorsOf(folder)].reverse().concat(folder);
  for (const path of steps) {
    const found = lookAt(`${root}/${path}`);
    if (found === UNTOUCHABLE || (found && found.kind !== 'folder'))
      return { path, reason: found !== UNTOUCHABLE && found.kind === 'link' ? 'it is a link' : 'it is not a folder' };
    // A folder such as `.cargo` decides what is below it, as a link of that name would.
    const reason = whyNot(root, path, classifier) ?? (path === folder && classifier.heldAsLink(path)?.reason);
    if (reason) return { path, reason };
  }
  for (const [path, { kind, id }] of walk(`${root}/${folder}`, `${folder}/`)) {
    const leaves = kind === 'link' && !isWithin(`${root}/${folder}`, resolve(root, parentOf(path), id));
    const reason =
      whyNot(root, path, classifier) ??
      (kind === 'link' ? classifier.heldAsLink(path)?.reason : undefined) ??
      (leaves ? 'it is a link that leads out of the folder' : undefined) ??
      (kind === 'folder' && !namesIn(`${root}/${path}`) ? 'it cannot be read, and so not checked' : undefined);
    if (reason) return { path, reason };
  }
  return undefined;
}

function whyNot(root: string, path: string, classifier: Classifier): string | undefined {
  const exists = (other: string): boolean => existsSync(`${root}/${other}`);
  const match = classifier.held(path) ?? classifier.hidden(path) ?? classifier.privateFolder(path, exists);
  if (match) return match.reason;
  const completesShape = nameOf(path) === 'HEAD' && hasGitShape((name) => exists(`${parentOf(path)}/${name}`));
  return completesShape ? GIT_SHAPED.reason : undefined;
}

export function refuseSharing(folder: string, { path, reason }: Unshareable): BulkheadError {
  const [name, culprit] = [printable(folder, 200), printable(path, 300)];
  return new BulkheadError(
    `${name} cannot be shared live${path === folder ? '' : `, because of ${culprit}`}: ${printable(reason, 300)}.`,
    path.length > folder.length
      ? `Move ${culprit} out of it, outside the sandbox, or take ${name} off \`files.share\`.`
      : 'Name a plain folder that holds only data in `files.share`, such as the one with the database.',
    'unshareable',
  );
}

export function assertShareable(root: string, folder: string, rules: FileRules): void {
  const found = findUnshareable(root, folder, rules);
  if (found) throw refuseSharing(folder, found);
}

/** Checks a folder, and makes it if it is missing: a fresh clone seldom has its data folder. */
export function prepareShared(root: string, folder: string, rules: FileRules): string {
  assertShareable(root, folder, rules);
  mkdirSync(`${root}/${folder}`, { recursive: true });
  return `${root}/${folder}`;
}

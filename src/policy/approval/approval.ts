import { createHash } from 'node:crypto';
import { join, relative } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { BulkheadError, orUndefined } from '../../base/errors';
import type { WorkspacePaths } from '../../base/paths';
import { recordProject } from '../../base/project-record';
import { repositoryState } from '../../base/repository';
import { inRepositoryTurn } from '../../base/repository/turn';
import { StateFile } from '../../base/state-file';
import { IN_WORKSPACE } from '../../base/stored';
import { approvedRemotes, approveRemotes, readRemotes } from './git-remotes';
import { loosening } from './loosenings';
import { checkPolicyText, parsePolicy, type ParsedPolicy } from '../layers/parse';
import { documentUnderCeiling } from '../organisation/ceiling';
import { readOrganisation } from '../organisation/file';
import type { OwnChanges } from './own-changes';
import { baselineOf, restrain } from './restrain';
import { mainOf, sharedApprovals, siblingsOf, type SharedApproval } from './siblings';
import type { Layer, PolicyDocument } from '../schema';
import { approvalFile, authorOf, layerFile, noSuchFile, readPolicyFile } from '../layers/sources';
import type { Loosening, Overruled, PolicyChoice } from '../types';

/** A project's file, set against what the user approved. */
export interface Review {
  file: string;
  /** Riskiest first. */
  pending: Loosening[];
  /** Stands for exactly this content and this list. `approvePolicy` takes it. */
  digest: string;
  /** What the organisation does not allow. It is neither put to the user nor approved. */
  overruled: Overruled[];
  /** What the file holds now, less that. */
  document: PolicyDocument;
  /** The part of it that is in force. */
  layer: Layer;
  /** The git remotes that approval covers, when the file asks for the git preset. */
  remotes?: string[];
}

const store = (file: string) =>
  new StateFile<{ policy: PolicyDocument }>(file, IN_WORKSPACE.approval.format, IN_WORKSPACE.approval.fields);

/** The file that speaks for the project. There is none in an untrusted workspace, or beside a file of the user's own. */
function projectFileOf(paths: WorkspacePaths, { policyFile, untrusted }: PolicyChoice): string | undefined {
  if (untrusted || (policyFile !== undefined && authorOf(paths, policyFile) === 'user')) return undefined;
  return policyFile ?? layerFile(paths, 'project');
}

/** A file that was never approved answers to the project's usual one, so that naming it drops no restriction. */
export function approvalFilesOf(paths: WorkspacePaths, file: string): string[] {
  return [...new Set([approvalFile(paths, file), approvalFile(paths, layerFile(paths, 'project'))])];
}

/** What the file is held to: an approval of its very content, else the last one here, else the main checkout's. */
export function approvedPolicy(paths: WorkspacePaths, file = layerFile(paths, 'project')): ParsedPolicy {
  for (const each of new Set([file, layerFile(paths, 'project')])) {
    const approved = approvalOf(paths, each);
    if (approved) return parsePolicy(JSON.stringify(approved), approvalFile(paths, each), 'project');
  }
  return { document: {}, layer: {} };
}

function ownApproval(paths: WorkspacePaths, name: string): PolicyDocument | undefined {
  return store(approvalFile(paths, join(paths.root, name))).read()?.policy;
}

function approvalOf(paths: WorkspacePaths, file: string): PolicyDocument | undefined {
  const name = relative(paths.root, file);
  const shared = (sharedApprovals(paths).read()?.approvals ?? []).filter((each) => each.name === name);
  const lastIn = (each: WorkspacePaths): PolicyDocument | undefined =>
    shared.find(({ root, inherited }) => inherited && root === each.root)?.policy ?? ownApproval(each, name);
  const own = lastIn(paths);
  const content = JSON.stringify(orUndefined(() => readPolicyFile(paths, file, 'project')?.document));
  const isOfContent = (policy?: PolicyDocument): boolean => !!policy && JSON.stringify(policy) === content;
  if (isOfContent(own)) return own;
  const elsewhere = [
    // What is wrong in a sibling stops only that sibling.
    ...siblingsOf(paths).map((each) => orUndefined(() => lastIn(each))),
    ...shared.filter(({ root }) => root !== paths.root).map(({ policy }) => policy),
  ];
  return elsewhere.find(isOfContent) ?? own ?? lastIn(mainOf(paths));
}

/** Each sibling keeps what it is held to now, even if that was the approval which this one replaces. */
function saveApproval(paths: WorkspacePaths, file: string, policy: PolicyDocument): void {
  const name = relative(paths.root, file);
  const keep = (each: WorkspacePaths): SharedApproval[] => {
    const kept = approvalOf(each, join(each.root, name));
    const inherited = !isDeepStrictEqual(kept, ownApproval(each, name));
    return kept ? [{ root: each.root, name, policy: kept, inherited }] : [];
  };
  recordProject(paths);
  inRepositoryTurn(repositoryState(paths), () => {
    const shared = sharedApprovals(paths);
    const approvals = [
      ...(shared.read()?.approvals ?? []).filter((each) => each.name !== name),
      ...siblingsOf(paths).flatMap((each) => orUndefined(() => keep(each)) ?? []),
      { root: paths.root, name, policy },
    ];
    shared.write({ approvals });
    store(approvalFile(paths, file)).write({ policy });
  });
}

/** A restriction needs no approval. So a worktree with none is held to all that is in force in the main checkout. */
function mainLayerFor(paths: WorkspacePaths, file: string, approved: ParsedPolicy): Layer | undefined {
  const main = mainOf(paths);
  if (main.root === paths.root || ownApproval(paths, relative(paths.root, file))) return undefined;
  return orUndefined(() => {
    const isSame = (document?: PolicyDocument): boolean =>
      JSON.stringify(document) === JSON.stringify(approved.document);
    const isApproved =
      Object.keys(approved.document).length > 0 && isSame(readPolicyFile(paths, file, 'project')?.document);
    return !isApproved && isSame(approvedPolicy(main).document) ? reviewPolicy(main)?.layer : undefined;
  });
}

/** What the project's file asks for. Undefined when no file of the project's counts. */
export function reviewPolicy(paths: WorkspacePaths, choice: PolicyChoice = {}): Review | undefined {
  const file = projectFileOf(paths, choice);
  if (file === undefined) return undefined;
  const parsed = readPolicyFile(paths, file, 'project');
  if (!parsed && choice.policyFile !== undefined) throw noSuchFile(file);
  const user = readPolicyFile(paths, layerFile(paths, 'user'), 'user')?.layer ?? {};
  const approved = approvedPolicy(paths, file);
  const organisation = readOrganisation();
  const {
    document,
    layer: wanted,
    overruled,
  } = documentUnderCeiling(parsed ?? { document: {}, layer: {} }, organisation);
  const heldTo = mainLayerFor(paths, file, approved) ?? approved.layer;
  const { layer, pending } = restrain(wanted, heldTo, baselineOf(user, organisation));
  const wantsGit = wanted.network?.presets?.includes('git');
  const remotes = wantsGit ? [...new Set(readRemotes(paths.root).map(({ url }) => url))] : undefined;
  for (const url of remotes ?? []) {
    if (!approvedRemotes(paths)?.includes(url))
      pending.push(loosening('network.presets', ['low', `Allow fetching from ${url}.`]));
  }
  const digest = createHash('sha256').update(JSON.stringify({ file, document, pending })).digest('hex');
  return { file, pending, digest, overruled, document, layer, remotes };
}

/** Puts in force the content that `reviewPolicy` showed under this digest, and nothing that was written since. */
export function approvePolicy(paths: WorkspacePaths, choice: PolicyChoice, digest: string): void {
  const review = reviewPolicy(paths, choice);
  if (review?.digest !== digest) {
    throw new BulkheadError(
      'The policy changed after it was shown, so nothing was approved.',
      'Review it again.',
      'stale',
    );
  }
  saveApproval(paths, review.file, review.document);
  if (review.remotes) approveRemotes(paths, review.remotes);
}

/** Puts in force those parts of the project's file that the user changed in person, and nothing else in it. */
export function approveOwnChanges(paths: WorkspacePaths, own: OwnChanges): void {
  const file = layerFile(paths, 'project');
  const [saved, approved] = [readPolicyFile(paths, file, 'project'), approvedPolicy(paths)];
  const policy = saved && own.layOver(approved, saved);
  // The user's part may be valid only beside someone else's. Then both wait.
  const { parsed } = checkPolicyText(JSON.stringify(policy ?? null), 'project');
  if (!parsed) return;
  saveApproval(paths, file, parsed.document);
  const hasGit = ({ layer }: ParsedPolicy): boolean => layer.network?.presets?.includes('git') ?? false;
  if (hasGit(parsed) && !hasGit(approved)) approveRemotes(paths);
}

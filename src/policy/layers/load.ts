import { BulkheadError } from '../../base/errors';
import { userHome, type Environment, type WorkspacePaths } from '../../base/paths';
import { approvalFilesOf, reviewPolicy } from '../approval/approval';
import { remotesFile } from '../approval/git-remotes';
import { mainOf, sharedApprovals } from '../approval/siblings';
import { ORGANISATION_FILE, pathsTo, readOrganisation } from '../organisation/file';
import { tierForbidden } from '../organisation/locks';
import { gatherChoices, withoutOwnFolder } from './choices';
import { layersOf, mergeLayers, type NamedLayer } from './merge';
import { authorOf, layerFile, noSuchFile, readPolicyFile } from './sources';
import type { LoadedPolicy, PolicyChoice } from '../types';

/** Reads every layer and gives the policy in force. Throws a `BulkheadError` if any file is bad. */
export function loadPolicy(
  paths: WorkspacePaths,
  choice: PolicyChoice = {},
  env: Environment = process.env,
): LoadedPolicy {
  const organisation = readOrganisation();
  const forbidden = choice.tier && tierForbidden({ organisation }, choice.tier);
  if (forbidden) throw new BulkheadError(forbidden.cause, forbidden.fix, 'locked');
  const layers = layersOf(organisation);
  const files = [remotesFile(paths), ...(organisation ? pathsTo(ORGANISATION_FILE) : [ORGANISATION_FILE])];
  const addOwn = (name: NamedLayer['name'], file: string): boolean => {
    const parsed = readPolicyFile(paths, file, 'user');
    files.push(file);
    const layer = parsed && name === 'workspace' ? withoutOwnFolder(parsed.layer, paths, userHome(env)) : parsed?.layer;
    if (layer) layers.push({ name, layer });
    return parsed !== undefined;
  };

  addOwn('user', layerFile(paths, 'user'));
  const review = reviewPolicy(paths, choice);
  if (review) {
    layers.push({ name: 'project', layer: review.layer });
    files.push(review.file, ...approvalFilesOf(paths, review.file), sharedApprovals(paths).path);
    if (mainOf(paths).root !== paths.root) files.push(layerFile(mainOf(paths), 'project'));
  }
  addOwn('workspace', gatherChoices(paths));
  const { policyFile, tier } = choice;
  if (policyFile !== undefined && authorOf(paths, policyFile) === 'user' && !addOwn('flag', policyFile)) {
    throw noSuchFile(policyFile);
  }
  layers.push({ name: 'flag', layer: { tier } });
  const merged = mergeLayers(layers, userHome(env));
  return {
    ...merged,
    overruled: [...merged.overruled, ...(review?.overruled ?? [])],
    pending: review?.pending ?? [],
    files,
  };
}

import { userHome, type Environment, type WorkspacePaths } from '../../base/paths';
import { approvalFilesOf, reviewPolicy } from '../approval/approval';
import { remotesFile } from '../approval/git-remotes';
import { mainOf, sharedApprovals } from '../approval/siblings';
import { gatherChoices, withoutOwnFolder } from './choices';
import { mergeLayers, type NamedLayer } from './merge';
import { authorOf, layerFile, noSuchFile, readPolicyFile } from './sources';
import type { LoadedPolicy, PolicyChoice } from '../types';

/** Reads every layer and gives the policy in force. Throws a `BulkheadError` if any file is bad. */
export function loadPolicy(
  paths: WorkspacePaths,
  choice: PolicyChoice = {},
  env: Environment = process.env,
): LoadedPolicy {
  const layers: NamedLayer[] = [];
  const files = [remotesFile(paths)];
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
  return { ...mergeLayers(layers, userHome(env)), pending: review?.pending ?? [], files };
}

import { userHome, type WorkspacePaths } from '../../../base/paths';
import { reviewPolicy } from '../../../policy/approval/approval';
import { layersOf, mergeLayers, type NamedLayer } from '../../../policy/layers/merge';
import { layerFile, readPolicyFile } from '../../../policy/layers/sources';
import { readOrganisation } from '../../../policy/organisation/file';
import { policySchema, type Layer } from '../../../policy/schema';
import type { Policy, PolicyChoice } from '../../../policy/types';
import { failureOf } from '../channel';
import type { Failure } from '../protocol/envelope';
import type { FileLayer } from '../protocol/policy';

export const FILE_LAYERS: FileLayer[] = ['user', 'project', 'workspace'];

export interface SavedLayers {
  /** Lowest first. The project's holds only what is in force of it. */
  layers: NamedLayer[];
  pending: number;
  /** All that the project's file asks for. */
  asked?: Layer;
  /** Why a layer is missing. */
  failure?: Failure;
}

/** Unlike `loadPolicy`, this goes on past a broken file, so that the other layers can still be edited. */
export function readLayers(paths: WorkspacePaths, choice: PolicyChoice, names: FileLayer[]): SavedLayers {
  const saved: SavedLayers = { layers: [], pending: 0 };
  try {
    saved.layers.push(...layersOf(readOrganisation()));
  } catch (error) {
    saved.failure = failureOf(error);
  }
  for (const name of names) {
    try {
      const review = name === 'project' ? reviewPolicy(paths, choice) : undefined;
      const read = name === 'project' ? review : readPolicyFile(paths, layerFile(paths, name), 'user');
      saved.layers.push({ name, layer: read?.layer ?? {} });
      if (review) saved.asked = policySchema.parse(review.document);
      saved.pending += review?.pending.length ?? 0;
    } catch (error) {
      saved.failure ??= failureOf(error);
    }
  }
  return saved;
}

export function brokenLayer(paths: WorkspacePaths, choice: PolicyChoice): FileLayer | undefined {
  if (readLayers(paths, choice, []).failure) return undefined;
  return FILE_LAYERS.find((name) => readLayers(paths, choice, [name]).failure);
}

/** The policy that the saved layers give, or would give once `draft` is saved and approved. */
export function policyOf(saved: NamedLayer[], draft?: NamedLayer): Policy {
  const layers = ['organisation', ...FILE_LAYERS].flatMap((name) =>
    name === draft?.name ? draft : saved.filter((each) => each.name === name),
  );
  return mergeLayers(layers, userHome()).policy;
}

import type { LayerName } from '../../../src/policy/types';

export const LAYER_TITLES: Record<LayerName, string> = {
  default: 'Default',
  user: 'User',
  project: 'Project',
  workspace: 'Workspace',
  flag: 'Command line',
};

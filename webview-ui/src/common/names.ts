import type { LayerName } from '../../../src/policy/types';

export const LAYER_TITLES: Record<LayerName, string> = {
  default: 'Default',
  user: 'All my projects',
  project: 'Shared with the project',
  workspace: 'Only me, here',
  flag: 'Command line',
};

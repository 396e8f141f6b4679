import type { LayerName } from '../../../src/policy/types';

export const LAYER_TITLES: Record<LayerName, string> = {
  default: 'Default',
  organisation: 'Set by your organisation',
  user: 'All my projects',
  project: 'Shared with the project',
  workspace: 'Only me, here',
  flag: 'Command line',
};

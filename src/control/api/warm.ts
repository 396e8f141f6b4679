import * as z from 'zod';
import { takes } from './define';

export const WARM_METHODS = {
  /** Packs the home's caches and tools into the state of the sibling at `root`, if a sandbox runs here on such a site. */
  'warm.pack': takes({ root: z.string(), site: z.string() }).gives<{ packed: boolean }>(),
};

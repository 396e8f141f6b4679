import * as z from 'zod';
import { isPlainPath } from '../../files/names';
import { takes, type Signatures } from './define';

/** A path below the temporary folder. */
const name = z.string().max(4096).refine(isPlainPath);

const use = z.object({
  name,
  from: name.optional(),
  whole: z.string().length(64).optional(),
  part: z.string().max(1000).optional(),
  removes: z.boolean().optional(),
});

export const TEMPORARY_METHODS = {
  /** An agent's own file tool is about to use these files. `folder` is one that the agent made for its session. */
  'temporary.use': takes({ uses: z.array(use), folder: name.optional() }).gives<{ obstacle?: string }>(),
};
export type TemporaryMethods = Signatures<typeof TEMPORARY_METHODS>;

import * as z from 'zod';
import { int64 } from './define';

/** Each part is `LEVELS:PATH`, as for the guest's `warm` subcommand. */
export const warmParts = z.object({ room: int64, parts: z.array(z.string()) });

export const WARM = {
  /** Those parts of the home, as a tar archive. */
  pack: { path: '/warm/pack', params: warmParts },
  /** Takes such an archive into the home, and gives the paths that did not fit whole, one a line. */
  unpack: { path: '/warm/unpack', params: warmParts },
};

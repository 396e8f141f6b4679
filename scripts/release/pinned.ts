import { join } from 'node:path';

/** Has a folder for each release, named by its version, with `surface.txt` and `state.json`. */
export const PINNED = join(__dirname, '..', '..', 'test', 'fixtures', 'releases');

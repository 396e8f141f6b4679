import { join } from 'node:path';

/** Set by the bundler. Unbundled code, as in unit tests, has none. */
declare const BULKHEAD_BUILD: Build | undefined;

export interface Build {
  /** Of two versions, the newer one takes over a workspace. */
  version: string;
  /** Seconds since 1970. It tells builds of one version apart, so that what is cached for one is not used for another. */
  time: number;
}

export const BUILD: Build = typeof BULKHEAD_BUILD === 'undefined' ? { version: '0.0.0', time: 0 } : BULKHEAD_BUILD;

/** A file that ships beside the bundles, such as `cli.js` or `guest/linux-x64`. */
export function distFile(name: string): string {
  return join(BUILD.time === 0 ? join(__dirname, '..', '..', 'dist') : __dirname, name);
}

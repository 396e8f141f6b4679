// Compiling a large bundle is most of its load time, and Node 20 keeps no compiled code by itself.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { Script } from 'node:vm';
import { BUILD, distFile } from '../build';
import { roomIn } from '../disk-room';
import { orUndefined } from '../errors';
import { writeFileAtomic } from '../state-file';
import { homePath } from '../stored';

export interface Bundle<Exports> {
  exports: Exports;
  /** Keeps what has been compiled so far, unless kept code was used. The later the call, the more it holds. */
  keepCode: () => void;
}

/** Runs one of the bundles in `dist/`, from the compiled code that is kept in Bulkhead's home if there is any. */
export function loadBundle<Exports>(name: string, home: string): Bundle<Exports> {
  const filename = distFile(`${name}.js`);
  const cacheFile = homePath(home, 'compiledCode', `${name}-${process.versions.v8}`);
  // V8 checks its own version and the source's length, but not the source.
  const stamp = Buffer.from(`${BUILD.version} ${BUILD.time}\n`.padStart(64));
  // Without the kept code a start is only slower, and `doctor` must run however damaged the home is.
  const saved = orUndefined(() => readFileSync(cacheFile));
  const cachedData = saved?.subarray(0, stamp.length).equals(stamp) ? saved.subarray(stamp.length) : undefined;
  const source = readFileSync(filename, 'utf8');
  const script = new Script(`(function (require, module, __filename, __dirname) {${source}\n})`, {
    filename,
    cachedData,
  });
  const module = { exports: {} as Exports };
  const run = script.runInThisContext() as (...args: unknown[]) => void;
  run(createRequire(filename), module, filename, dirname(filename));

  const keepCode = (): void => {
    // Asking for `--help` leaves no folder behind.
    if ((cachedData && !script.cachedDataRejected) || !existsSync(home)) return;
    const code = Buffer.concat([stamp, script.createCachedData()]);
    if (code.length < roomIn(home)) writeFileAtomic(cacheFile, code);
  };
  return { exports: module.exports, keepCode: () => orUndefined(keepCode) };
}

// Compiling the supervisor is the largest single part of a start, and Node 20 keeps no compiled code by itself.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { Script } from 'node:vm';
import { BUILD, distFile } from '../base/build';
import { roomIn } from '../base/disk-room';
import { readFileIfPresent, writeFileAtomic } from '../base/state-file';
import { homePath } from '../base/stored';

/** By then a sandbox has started, so the saved code holds the functions that a start calls. */
const SAVE_AFTER_MS = 3000;

const filename = distFile('supervisor-main.js');
const source = readFileSync(filename, 'utf8');
const home = process.argv[3] ?? '';
const cacheFile = homePath(home, 'compiledSupervisor', process.versions.v8);
// V8 checks its own version and the source's length, but not the source.
const stamp = Buffer.from(`${BUILD.version} ${BUILD.time}\n`.padStart(64));

const saved = readFileIfPresent(cacheFile);
const cachedData = saved?.subarray(0, stamp.length).equals(stamp) ? saved.subarray(stamp.length) : undefined;
const script = new Script(`(function (require, module, __filename, __dirname) {${source}\n})`, {
  filename,
  cachedData,
});

if (!cachedData || script.cachedDataRejected) {
  setTimeout(() => {
    try {
      const code = Buffer.concat([stamp, script.createCachedData()]);
      if (code.length < roomIn(home)) writeFileAtomic(cacheFile, code);
    } catch {
      // Without it, the next start is only slower.
    }
  }, SAVE_AFTER_MS).unref();
}

const main = script.runInThisContext() as (...args: unknown[]) => void;
main(createRequire(filename), { exports: {} }, filename, dirname(filename));

import { isatty } from 'node:tty';
import { bulkheadHome } from '../base/paths';
import { readerOf } from '../base/reader';
import { reportFailure, setReader } from './context';
import { exitWhenFlushed } from './outputs';
import { parseRunArguments, runProgram } from './run';

/** `run` is on the path of every command, so it alone is handled here. The rest is a second, larger bundle. */
async function main(args: string[]): Promise<void> {
  setReader(readerOf('cli', isatty(2)));
  const run = args[0] === 'run' ? parseRunArguments(args.slice(1)) : undefined;
  if (run) return exitWhenFlushed(await runProgram(run.flags, run.argv));
  const { loadBundle } = await import('../base/bundle/load');
  const { exports, keepCode } = loadBundle<typeof import('./commands')>('cli-commands', bulkheadHome());
  process.once('exit', keepCode);
  await exports.runCommandLine(args);
}

main(process.argv.slice(2)).catch((error: unknown) => exitWhenFlushed(reportFailure(error)));

import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';

const DONE = 'done-with-that';

type Program = { stdin: Writable | null; stdout: Readable | null } & PromiseLike<{
  exitCode?: number;
  stderr?: unknown;
}>;

/** Drives a program that stays running and reads lines. `print` is its command for printing a word. */
export function converse(program: Program, print: string) {
  const lines = createInterface({ input: program.stdout! })[Symbol.asyncIterator]();
  return {
    /** Waits until the program has carried the text out, and gives what it printed. */
    async say(text: string): Promise<string> {
      program.stdin!.write(`${text}\n${print} ${DONE}\n`);
      const printed: string[] = [];
      for (let line = await lines.next(); line.value !== DONE; line = await lines.next()) {
        if (line.done) throw new Error(`It ended at "${text}": ${String((await program).stderr)}`);
        printed.push(line.value);
      }
      return printed.join('\n');
    },
    async end(): Promise<void> {
      program.stdin!.end();
      const { exitCode, stderr } = await program;
      if (exitCode !== 0) throw new Error(`It ended with ${exitCode}: ${String(stderr)}`);
    },
  };
}

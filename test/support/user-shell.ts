import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { shellQuote } from '../../src/base/text';
import { CLI, writeFiles, type Fixture } from './fixture';
import { openProgram } from './terminal';

/** A user's own shell in a real terminal, with `bulkhead` installed. They say yes, unless they can decide later. */
export async function openUserShell(box: Fixture, folder = box.root) {
  const statusFile = join(box.base, 'status');
  const [bin, rc] = [join(box.base, 'bin'), join(box.base, 'bashrc')];
  writeFiles(box.base, {
    'bin/.keep': '',
    bashrc: `PATH=${bin}:$PATH PS1= PROMPT_COMMAND='status=$?; echo "[end]"; echo $status >${statusFile}'; unset CI`,
  });
  writeFileSync(join(bin, 'bulkhead'), `#!/bin/sh\nexec ${[process.execPath, CLI].map(shellQuote).join(' ')} "$@"\n`, {
    mode: 0o755,
  });
  const terminal = await openProgram({ ...box, root: folder }, ['bash', '--noediting', '--rcfile', rc]);
  await terminal.resize(200, 200);

  async function ended(): Promise<boolean> {
    const screen = (await terminal.screen()).trimEnd();
    if (screen.endsWith('[y/N]')) await terminal.enter('y');
    if (screen.endsWith('decide later:')) await terminal.enter('');
    return screen.endsWith('[end]') && existsSync(statusFile) && readFileSync(statusFile, 'utf8') !== '';
  }

  await expect.poll(ended).toBe(true);
  return {
    close: terminal.close,
    /** Gives the line's status, and what it left on the screen, with the home folder as `/home/you`. */
    async type(line: string) {
      rmSync(statusFile);
      await terminal.enter(`printf '\\033[H\\033[2J'; ${line}`);
      await expect.poll(ended, { interval: 200 }).toBe(true);
      const screen = (await terminal.screen()).replaceAll(box.home, '/home/you').replace(/ +$/gm, '');
      return { status: Number(readFileSync(statusFile, 'utf8')), output: screen.replace(/\s*\[end\]\s*$/, '') };
    },
  };
}

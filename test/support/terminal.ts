import { join } from 'node:path';
import { execa } from 'execa';
import { expect } from 'vitest';
import { shellQuote } from '../../src/base/text';
import { CLI, type Fixture } from './fixture';

let opened = 0;

export const openTerminal = (box: Fixture, args: string[]) => openProgram(box, [process.execPath, CLI, ...args]);

/** Runs a program in a real terminal, which tmux provides. When it ends, the screen shows `ended with N`. */
export async function openProgram(box: Fixture, argv: string[]) {
  const socket = join(box.base, `tmux-${opened++}`);
  const options = { cwd: box.root, env: { ...box.env, SHELL: '/bin/sh' }, extendEnv: false };
  const tmux = async (...words: string[]) =>
    (await execa('tmux', ['-u', '-S', socket, '-f', '/dev/null', ...words], options)).stdout;
  const line = `${argv.map(shellQuote).join(' ')}; echo "ended with $?"; sleep 600`;
  await tmux('new-session', '-d', '-x', '100', '-y', '40', line);
  const screen = () => tmux('capture-pane', '-p', '-J');
  return {
    screen,
    press: (...keys: string[]) => tmux('send-keys', ...keys),
    async enter(text: string) {
      await tmux('send-keys', '-l', text);
      await tmux('send-keys', 'Enter');
    },
    shows: (pattern: RegExp | string) => expect.poll(screen).toMatch(pattern),
    resize: (columns: number, rows: number) => tmux('resize-window', '-x', String(columns), '-y', String(rows)),
    close: () => tmux('kill-server'),
  };
}

import { join } from 'node:path';
import { homePath } from '../base/stored';
import type { AgentName, EditorRoute } from './names';

/** Scripts at paths that outlast updates, since other programs' settings name them. */
export interface Launchers {
  cli: string;
  hook: string;
  /** What a hook rewrites a command to. Agents unwrap `bash -c`, so it has another name. */
  run: string;
  claudePrefix: string;
  /** VS Code injects its shell integration only into a program named `bash`. */
  bash(route?: EditorRoute): string;
}

export function launchersIn(home: string): Launchers {
  const bin = homePath(home, 'launchers');
  return {
    cli: join(bin, 'bulkhead'),
    hook: join(bin, 'bulkhead-hook'),
    run: join(bin, 'bulkhead-run'),
    claudePrefix: join(bin, 'bulkhead-prefix'),
    bash: (route) => homePath(home, 'shell', route ?? 'any'),
  };
}

/**
 * One word for a shell that Bulkhead did not choose. fish reads a backslash inside single quotes as an escape, so
 * here backslashes stand outside them, as quotes do. sh, bash, zsh and fish then all read the same word.
 */
export function portableQuote(word: string): string {
  if (/^[\w/.-][\w@+=:,./-]*$/.test(word)) return word;
  if (word === '') return "''";
  return word.replace(/(['\\])|[^'\\]+/g, (part, special) => (special ? `\\${part}` : `'${part}'`));
}

/** Agents block a call on status 2 alone, and a missing script gives 127. */
export function hookCommand(launchers: Launchers, agent: AgentName): string {
  return `${portableQuote(launchers.hook)} ${agent} || exit 2`;
}

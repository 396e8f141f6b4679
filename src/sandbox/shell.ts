import { shellQuote } from '../base/text';
import { GUEST_PATH, RUN_FOLDER } from '../guest-link/protocol/constants';
import type { RunRequest } from '../control/api/core';

export interface Invocation {
  /** The first of these whose program exists is run. */
  choices: string[][];
  line: string;
  files: Record<string, string>;
  env: Record<string, string>;
}

const BASH_RC = `${RUN_FOLDER}/shell/bashrc`;
const SH_RC = `${RUN_FOLDER}/shell/shrc`;

/**
 * Each line waits for the host's barrier before it runs, and again before the prompt returns. The hooks are set before
 * VS Code's script is read: that script wraps them, and so reports a command finished only after its barrier.
 */
const BASH_HOOKS = `
__bulkhead_ran=1 __bulkhead_pad=x
__bulkhead_start() {
  local entry
  entry=$(HISTTIMEFORMAT= builtin history 1)
  [[ $entry =~ ^\\ *[0-9]+\\*?\\ +(.*)$ ]]
  ${GUEST_PATH} mark start 0 "\${BASH_REMATCH[1]}" || { kill -INT $$; kill -INT $BASHPID; }
}
__bulkhead_end() {
  local status=$?
  if [ -n "$__bulkhead_ran" ]; then __bulkhead_ran=; ${GUEST_PATH} mark end $status ''; fi
  # The journal takes each line from the history.
  HISTCONTROL= HISTIGNORE=
  return $status
}
PS0='\${__bulkhead_pad:__bulkhead_ran=1:0}$(__bulkhead_start)'
PROMPT_COMMAND=__bulkhead_end
PS1='\\[\\e[36m\\]sandbox:'$BULKHEAD_TIER'\\[\\e[0m\\] \\W \\$ '
`;

/** A plain `sh` has no hook before a line, so its prompt ends one command and begins the next. */
const SH_HOOKS = `PS1='$(${GUEST_PATH} mark prompt $? "")sandbox:$BULKHEAD_TIER \\$ '\n`;

export function invocationOf({ what }: RunRequest, execId: string): Invocation {
  if ('argv' in what) return { choices: [what.argv], line: what.argv.map(shellQuote).join(' '), files: {}, env: {} };
  if ('line' in what) {
    return { choices: ['bash', 'sh'].map((shell) => [shell, '-c', what.line]), line: what.line, files: {}, env: {} };
  }
  const rcFile = `${BASH_RC}-${execId}`;
  const scriptFile = `${rcFile}.init`;
  const { initScript } = what.shell;
  const rest = initScript === undefined ? 'if [ -r ~/.bashrc ]; then . ~/.bashrc; fi' : `. ${scriptFile}`;
  return {
    choices: [['bash', '--rcfile', rcFile], ['sh']],
    line: 'shell',
    files: {
      [rcFile]: `${BASH_HOOKS}${rest}\n`,
      [SH_RC]: SH_HOOKS,
      ...(initScript !== undefined && { [scriptFile]: initScript }),
    },
    env: { ENV: SH_RC },
  };
}

import { StateFile } from '../../base/state-file';
import { IN_WORKSPACE } from '../../base/stored';
import type { RunRequest } from '../../control/api/core';

export type TerminalRequest = Pick<RunRequest, 'what' | 'cwd' | 'label' | 'origin'> & { label: string };

/** A request travels in a file that is read once, since VS Code starts a restored terminal's program again. */
export function requestFile(path: string): StateFile<TerminalRequest> {
  return new StateFile(path, IN_WORKSPACE.terminalRequest.format, IN_WORKSPACE.terminalRequest.fields);
}

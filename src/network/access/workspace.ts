import type { WorkspacePaths } from '../../base/paths';
import type { Reader } from '../../base/reader';
import type { NewEvent } from '../../events/journal/event';
import type { Policy } from '../../policy/types';
import type { NetworkNotices } from './notices';

/** What the network needs to know of a command. */
export interface Command {
  id: string;
  /** Names its process tree, which may outlive it. All lines of one shell share it. */
  execId: string;
  line: string;
  reader?: Reader;
  /** Says something on the command's stderr. */
  tell(text: string): void;
}

/** What the network needs of the workspace that it serves. */
export interface Workspace {
  paths: WorkspacePaths;
  policy(): Policy;
  runningCommands(): Command[];
  /** The latest command of a process tree, even a finished one. With no id: the only one that is running. */
  commandFor(execId?: string): Command | undefined;
  record(event: NewEvent, command?: Command): void;
  broadcast<Type extends keyof NetworkNotices>(type: Type, data: NetworkNotices[Type]): void;
  /** Whether someone is there to put a question to. */
  canAsk(): boolean;
}

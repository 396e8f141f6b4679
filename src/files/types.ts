import type { NewEvent } from '../events/journal/event';

export type ChangeKind = 'added' | 'modified' | 'deleted';

/** Whom a change is put down to. */
export interface Author {
  id?: string;
  line: string;
  /** Shared by the entries that one request makes in several folders' histories. */
  group?: string;
  /** The commands that ran at the same moment, any of which may have made the change instead. */
  others?: Pick<Author, 'id' | 'line'>[];
}

/** How the gate reaches the user and the agent. */
export interface Reporter {
  author: Author;
  /** No command is running, so what is told reaches nobody. */
  unheard?: boolean;
  tell(text: string): void;
  progress(text: string): void;
  record(event: NewEvent): void;
}

/** Both sides of a change as text. An absent side does not exist; a binary or large one is described in words. */
export interface Comparison {
  before?: string;
  after?: string;
}

export interface Undone {
  id: string;
  command: string;
  restored: string[];
  /** Those of `restored` that the command had made, and that are now gone. */
  removed: string[];
  /** Edited later, so they stay as they are. */
  kept: string[];
  /** Open for writing, so they are restored when they close. */
  waiting?: string[];
  /** Left alone, as the user asked, since another command may have changed them. */
  shared?: string[];
  /** The entry that the undo itself made. Undoing that one redoes the command. */
  redo?: string;
}

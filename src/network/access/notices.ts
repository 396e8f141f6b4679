/** Blocked attempts on one host and port since the user last dealt with it. */
export interface BlockedHost {
  host: string;
  port: number;
  count: number;
  lastTime: string;
  command: string;
  reason: string;
  /** Whether an allow rule would let it through. A deny rule or a refused address stays refused. */
  allowable: boolean;
  preset?: string;
}

/** A connection that waits for the user's answer. */
export interface Question {
  id: string;
  host: string;
  port: number;
  command: string;
  preset?: string;
  /** The agent's own words, when it asked through `network.request`. */
  why?: string;
  expiresAt: string;
}

/** `once` covers one command, `session` lasts until the sandbox stops, and `always` is saved for this workspace. */
export type Grant = 'once' | 'session' | 'always';

export interface NetworkNotices {
  blocked: BlockedHost[];
  question: Question;
  questionClosed: { id: string };
}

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

export interface NetworkMethods {
  'network.blocked'(): BlockedHost[];
  'network.allow'(params: { host: string; port: number; grant: Grant }): void;
  /** Saves a preset for this workspace. Questions that it settles are closed. */
  'network.allowPreset'(params: { preset: string }): void;
  /** With no host, all of them. */
  'network.dismiss'(params: { host?: string; port?: number }): void;
  'network.answer'(params: { id: string; answer: Grant | 'deny' }): void;
  /** Puts a question to the user for an agent, and waits for the answer. */
  'network.request'(params: { host: string; port: number; why: string }): { answer: Grant | 'deny' | 'unanswered' };
  /**
   * All values for `vscode:` secrets, by the name after the colon. They stay in the supervisor's memory. The caller's
   * proxy variables are kept too, for commands whose own caller has none.
   */
  'network.secrets'(params: { values: Record<string, string> }): void;
}

export interface NetworkNotices {
  blocked: BlockedHost[];
  question: Question;
  questionClosed: { id: string };
}

import type { BlockedHost, Grant } from '../../network/access/notices';

export type { BlockedHost, Grant, NetworkNotices, Question } from '../../network/access/notices';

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

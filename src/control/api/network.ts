import * as z from 'zod';
import type { BlockedHost, Grant } from '../../network/access/notices';
import { takes, textByName, type Signatures } from './define';

export type { BlockedHost, Grant, NetworkNotices, Question } from '../../network/access/notices';

const host = z.string();
const port = z.int().min(0).max(65_535);
const grant = z.enum(['once', 'session', 'always'] satisfies Grant[]);

export const NETWORK_METHODS = {
  'network.blocked': takes({}).gives<BlockedHost[]>(),
  'network.allow': takes({ host, port, grant }).gives(),
  /** Saves a preset for this workspace. Questions that it settles are closed. */
  'network.allowPreset': takes({ preset: z.string() }).gives(),
  /** With no host, all of them. */
  'network.dismiss': takes({ host: host.optional(), port: port.optional() }).gives(),
  'network.answer': takes({ id: z.string(), answer: z.enum([...grant.options, 'deny']) }).gives(),
  /** Puts a question to the user for an agent, and waits for the answer. */
  'network.request': takes({ host, port, why: z.string() }).gives<{ answer: Grant | 'deny' | 'unanswered' }>(),
  /**
   * All values for `vscode:` secrets, by the name after the colon. They stay in the supervisor's memory. The caller's
   * proxy variables are kept too, for commands whose own caller has none.
   */
  'network.secrets': takes({ values: textByName }).gives(),
};
export type NetworkMethods = Signatures<typeof NETWORK_METHODS>;

import * as z from 'zod';
import type { BlockedHost, Grant, Outcome, Question } from '../../network/access/notices';
import { takes, textByName, type Signatures } from './define';

export type { BlockedHost, Grant, NetworkNotices, Outcome, Question } from '../../network/access/notices';

const host = z.string();
const port = z.int().min(0).max(65_535);
const grant = z.enum(['once', 'session', 'always'] satisfies Grant[]);

export const NETWORK_METHODS = {
  'network.blocked': takes({}).gives<BlockedHost[]>(),
  'network.allow': takes({ host, port, grant }).gives(),
  /**
   * Allows a site, or only some `methods` and `paths` of it, perhaps in answer to a question. `late` says that the
   * question had closed. It is apart from `network.allow`, where a supervisor of 0.1.0 would ignore the two lists.
   */
  'network.grant': takes({
    host,
    port,
    grant,
    methods: z.array(z.string()).optional(),
    paths: z.array(z.string()).optional(),
    question: z.string().optional(),
  }).gives<{ late: boolean }>(),
  /** Says no to a question. For one that had closed, it tells how, and what allows the site now if anything does. */
  'network.deny': takes({ host, port, question: z.string() }).gives<{ closedAs?: Outcome; allowed?: string }>(),
  /**
   * Saves that a site may have a key of the project's .env files, `NAME` or `NAME@FILE`, perhaps in answer to a question.
   * `withSite` also allows the site, where no rule does. `opened` says that it was allowed so.
   */
  'network.allowSecret': takes({
    key: z.string(),
    host,
    withSite: z.boolean().optional(),
    question: z.string().optional(),
  }).gives<{
    host: string;
    opened: boolean;
    late: boolean;
  }>(),
  /** Says no to such a question, until the sandbox stops. `sent` says that a yes came first. */
  'network.denySecret': takes({
    secret: z.object({ name: z.string(), file: z.string(), key: z.string() }),
    host,
    port,
    question: z.string(),
  }).gives<{ sent: boolean }>(),
  /** Those that wait for an answer. */
  'network.questions': takes({}).gives<Question[]>(),
  /** Saves a preset for this workspace. Questions that it settles are closed. */
  'network.allowPreset': takes({ preset: z.string() }).gives(),
  /** With no host, all of them. */
  'network.dismiss': takes({ host: host.optional(), port: port.optional() }).gives(),
  'network.answer': takes({ id: z.string(), answer: z.enum([...grant.options, 'deny']) }).gives(),
  /** Puts a question to the user for an agent, and waits for the answer. `partly` says that it covers only some requests. */
  'network.request': takes({ host, port, why: z.string() }).gives<{ answer: Outcome; partly?: true }>(),
  /**
   * All values for `vscode:` secrets, by the name after the colon. They stay in the supervisor's memory. The caller's
   * proxy variables are kept too, for commands whose own caller has none.
   */
  'network.secrets': takes({ values: textByName }).gives(),
};
export type NetworkMethods = Signatures<typeof NETWORK_METHODS>;

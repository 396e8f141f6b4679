import { printable } from '../../base/text';

/** A request without its query, or with no method a bare connection. */
export interface Tried {
  method?: string;
  path?: string;
  /** It is HTTP without TLS. */
  plain?: boolean;
  /** Other methods that it counts as. */
  overrides?: string[];
}

/** How much of a site a rule opens. With neither list, all of it. */
export interface Reach {
  methods?: string[];
  paths?: string[];
}

/** Blocked attempts on one host and port since the user last dealt with it. */
export interface BlockedHost {
  host: string;
  port: number;
  count: number;
  lastTime: string;
  /** The last one. */
  command: string;
  /** The latest first. */
  commands: string[];
  /** Still earlier commands were dropped. */
  moreCommands?: boolean;
  /** What the rules refused, the latest first. */
  requests: (Tried & { allowable: boolean })[];
  reason: string;
  /** Whether an allow rule would let it through. A deny rule or a refused address stays refused. */
  allowable: boolean;
  preset?: string;
}

/** A key of a .env file, whose placeholder a request carries. */
export interface MaskedSecret {
  name: string;
  file: string;
  /** As it is saved after `dotenv:`. */
  key: string;
}

/** Such as `PAY_KEY from .env to api.example.com`. */
export function wordSending({ name, file }: MaskedSecret, host: string): string {
  return `${printable(name, 200)} from ${printable(file, 300)} to ${host}`;
}

/** A connection that waits for the user's answer. */
export interface Question {
  id: string;
  host: string;
  port: number;
  /** Absent while only the connection is known. */
  request?: Tried;
  command: string;
  preset?: string;
  /** The agent's own words, when it asked through `network.request`. */
  why?: string;
  /** The question is whether the site may have this. Only `network.allowSecret` says yes. */
  secret?: MaskedSecret;
  /** Beside `secret`: no rule allows the site, so a yes allows that too. */
  withSite?: boolean;
  expiresAt: string;
}

/** `once` covers one command, `session` lasts until the sandbox stops, and `always` is saved for this workspace. */
export type Grant = 'once' | 'session' | 'always';

export const LASTS: Record<Grant, string> = {
  once: 'for one command',
  session: 'until the sandbox stops',
  always: 'for this workspace',
};

/** What became of a question. */
export type Outcome = Grant | 'deny' | 'unanswered';

/** As a rule would spell it, where a bare name stands for both of the web's ports. */
export function siteOf({ host, port }: { host: string; port: number }): string {
  return port === 443 || port === 80 ? host : `${host}:${port}`;
}

export interface NetworkNotices {
  blocked: BlockedHost[];
  question: Question;
  questionClosed: { id: string };
}

import { randomUUID } from 'node:crypto';
import { Recent } from '../../base/recent';
import { WEB_PORTS } from '../../policy/rules/rules';
import type { Grant, Question } from './notices';
import type { Command, Workspace } from './workspace';

export const ASKING = {
  /** Many clients give up on a connection soon after. */
  waitMs: 30_000,
  /** An agent that asks outright can wait longer. */
  requestWaitMs: 120_000,
  /** After no answer, how long the same question is not put again. */
  quietMs: 60_000,
  maxOpen: 3,
  maxPerMinute: 6,
};

export type Outcome = Grant | 'deny' | 'unanswered';
type Subject = Omit<Question, 'id' | 'expiresAt'>;

export interface OpenQuestion {
  question: Question;
  /** The commands whose connections wait. */
  waiting: Set<Command | undefined>;
  outcome: Promise<Outcome>;
  settle(outcome: Outcome): void;
}

/** Puts connections to the user: one question for each host, and few enough that each is read. */
export class Questions {
  private readonly open = new Map<string, OpenQuestion>();
  private readonly silenced = new Recent<string, { outcome: Outcome; until: number }>(1024);
  private askedAt: number[] = [];

  constructor(private readonly workspace: Pick<Workspace, 'broadcast' | 'canAsk'>) {}

  /** `waiter` is absent when no connection waits. */
  async ask(subject: Subject, waiter?: { command?: Command }): Promise<Outcome> {
    const key = keyOf(subject);
    const silenced = this.silenced.get(key);
    if (silenced && silenced.until > Date.now()) return silenced.outcome;
    const entry = this.open.get(key) ?? this.put(key, subject, waiter ? ASKING.waitMs : ASKING.requestWaitMs);
    if (!entry) return 'unanswered';
    if (!waiter) return entry.outcome;
    entry.waiting.add(waiter.command);
    // A connection that joins an agent's longer question keeps its own bound.
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ASKING.waitMs, 'unanswered');
      void entry.outcome.then(resolve).finally(() => clearTimeout(timer));
    });
  }

  all(): OpenQuestion[] {
    return [...this.open.values()];
  }

  /** The user has dealt with a host in another way, so an earlier answer no longer stands. */
  forget(subject: Pick<Subject, 'host' | 'port'>): void {
    this.silenced.delete(keyOf(subject));
  }

  close(): void {
    for (const { settle } of this.all()) settle('unanswered');
  }

  private put(key: string, subject: Subject, waitMs: number): OpenQuestion | undefined {
    const now = Date.now();
    this.askedAt = this.askedAt.filter((time) => now - time < 60_000);
    const tooMany = this.open.size >= ASKING.maxOpen || this.askedAt.length >= ASKING.maxPerMinute;
    if (tooMany || !this.workspace.canAsk()) return undefined;
    this.askedAt.push(now);

    const question = { ...subject, id: randomUUID(), expiresAt: new Date(now + waitMs).toISOString() };
    let resolve!: (outcome: Outcome) => void;
    const outcome = new Promise<Outcome>((settle) => (resolve = settle));
    const settle = (outcome: Outcome): void => {
      if (this.open.get(key) !== entry) return;
      this.open.delete(key);
      clearTimeout(timer);
      if (outcome === 'deny') this.silenced.set(key, { outcome, until: Infinity });
      if (outcome === 'unanswered') this.silenced.set(key, { outcome, until: Date.now() + ASKING.quietMs });
      this.workspace.broadcast('questionClosed', { id: question.id });
      resolve(outcome);
    };
    const timer = setTimeout(settle, waitMs, 'unanswered');
    const entry = { question, waiting: new Set<Command | undefined>(), outcome, settle };
    this.open.set(key, entry);
    this.workspace.broadcast('question', question);
    return entry;
  }
}

/** As a rule would spell it, where a bare name stands for both of the web's ports. */
export function keyOf({ host, port }: Pick<Subject, 'host' | 'port'>): string {
  return WEB_PORTS.includes(port) ? host : `${host}:${port}`;
}

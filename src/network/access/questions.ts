import { randomUUID } from 'node:crypto';
import { Recent } from '../../base/recent';
import { printable } from '../../base/text';
import { siteOf, wordSending, type Outcome, type Question } from './notices';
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

type Subject = Omit<Question, 'id' | 'expiresAt'>;
type Topic = Pick<Subject, 'host' | 'port' | 'secret'>;

/** A connection that waits. */
interface Waiter {
  command?: Command;
  /** Its client has hung up. */
  gone?: AbortSignal;
}

export interface OpenQuestion {
  question: Question;
  waiting: Set<Waiter>;
  outcome: Promise<Outcome>;
  settle(outcome: Outcome): void;
}

/** Puts connections to the user: one question for each site, and few enough that each is read. */
export class Questions {
  private readonly open = new Map<string, OpenQuestion>();
  private readonly silenced = new Recent<string, { outcome: Outcome; until: number }>(1024);
  private readonly told = new WeakMap<OpenQuestion, Set<Command>>();
  private askedAt: number[] = [];

  /** `outcomes` gets what became of each question, by its id. */
  constructor(
    private readonly workspace: Pick<Workspace, 'broadcast' | 'canAsk'>,
    private readonly outcomes = new Map<string, Outcome>(),
  ) {}

  /** `waiter` is absent when no connection waits. */
  async ask(subject: Subject, waiter?: Waiter): Promise<Outcome> {
    const key = keyOf(subject);
    if (subject.withSite && this.silenced.get(siteOf(subject))?.outcome === 'deny') return 'deny';
    const silenced = this.silenced.get(key);
    if (silenced && silenced.until > Date.now()) return silenced.outcome;
    if (waiter?.gone?.aborted) return 'unanswered';
    const entry = this.open.get(key) ?? this.put(key, subject, waiter ? ASKING.waitMs : ASKING.requestWaitMs);
    if (!entry) return 'unanswered';
    if (!waiter) return entry.outcome;
    entry.waiting.add(waiter);
    if (waiter.command) this.tell(entry, waiter.command);
    waiter.gone?.addEventListener('abort', () => this.leave(entry, waiter), { once: true });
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
  forget(subject: Topic): void {
    this.silenced.delete(keyOf(subject));
  }

  /** A no stands until the sandbox stops, even one that came late. */
  refuse(subject: Topic): void {
    this.silenced.set(keyOf(subject), { outcome: 'deny', until: Infinity });
    this.open.get(keyOf(subject))?.settle('deny');
  }

  close(): void {
    for (const { settle } of this.all()) settle('unanswered');
  }

  private tell(entry: OpenQuestion, command: Command): void {
    const told = this.told.get(entry) ?? new Set();
    if (told.has(command)) return;
    this.told.set(entry, told.add(command));
    const { request, expiresAt, secret, host } = entry.question;
    const seconds = Math.ceil(Math.min(Date.parse(expiresAt) - Date.now(), ASKING.waitMs) / 1000);
    const what = request?.method ? `send ${printable(`${request.method} ${request.path ?? ''}`, 200)} to` : 'reach';
    const act = secret ? `send ${wordSending(secret, host)}` : `${what} ${siteOf(entry.question)}`;
    command.tell(`Waiting up to ${seconds} seconds for an answer in VS Code: may the sandbox ${act}?`);
  }

  /** A question that nothing waits for any more is closed, and is put again at the next attempt. */
  private leave(entry: OpenQuestion, waiter: Waiter): void {
    entry.waiting.delete(waiter);
    const { question } = entry;
    if (entry.waiting.size > 0 || question.why !== undefined || this.open.get(keyOf(question)) !== entry) return;
    entry.settle('unanswered');
    this.forget(question);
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
      this.outcomes.set(question.id, outcome);
      this.workspace.broadcast('questionClosed', { id: question.id });
      resolve(outcome);
    };
    const timer = setTimeout(settle, waitMs, 'unanswered');
    const entry = { question, waiting: new Set<Waiter>(), outcome, settle };
    this.open.set(key, entry);
    this.workspace.broadcast('question', question);
    return entry;
  }
}

function keyOf(topic: Topic): string {
  return topic.secret ? `${topic.host} ${topic.secret.key}` : siteOf(topic);
}

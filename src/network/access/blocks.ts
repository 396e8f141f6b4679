import { isDeepStrictEqual } from 'node:util';
import { asBulkheadError, messageOf } from '../../base/errors';
import { addressedTo } from '../../base/reader';
import { Recent } from '../../base/recent';
import { printable } from '../../base/text';
import { canonicalHost } from '../../policy/rules/names';
import { spellRule } from '../../policy/rules/rules';
import type { Policy, PresetName } from '../../policy/types';
import { LISTED, readBlocked, writeBlocked } from './blocked-store';
import { hintsFor, hintsForSending } from './choices';
import { triedIn, type SiteRequest } from './decision';
import type { BlockedHost } from './notices';
import { journalledPath } from './permits';
import type { Refusal } from './refusal';
import type { Command, Workspace } from './workspace';

const MAX_TOLD = 20;
const ANNOUNCE_MS = 100;
const SAVE_MS = 1000;

export interface Block {
  refusal: Refusal;
  attempt?: SiteRequest;
  command?: Command;
  process?: string;
  preset?: PresetName;
  /** What the policy's presets cannot do, which may be the cause. */
  notes: string[];
}

/** Where a refusal goes: to the journal, to the command's stderr, and to the list that the user sees. */
export class Blocks {
  private readonly listed = new Recent<string, BlockedHost>(LISTED.sites);
  private readonly told = new WeakMap<Command, Set<string>>();
  private announcement?: NodeJS.Timeout;
  private saving?: NodeJS.Timeout;
  /** False beside a file that could not be read, which is left as it is. */
  private stored = true;

  constructor(
    private readonly workspace: Workspace,
    private readonly log: (text: string) => void = () => {},
  ) {
    try {
      for (const entry of readBlocked(workspace.paths).reverse()) this.listed.set(keyOf(entry), entry);
    } catch (error) {
      const { message, fix } = asBulkheadError(error);
      this.stored = false;
      log(`Blocked attempts are not kept. ${message} ${fix}`);
    }
  }

  /** Gives the explanation. */
  add(block: Block): string {
    const { refusal, attempt, command, process, preset } = block;
    const { kind, severity, decision } = refusal.traits;
    const target = attempt && { host: canonicalHost(attempt.host) ?? printable(attempt.host, 255), port: attempt.port };
    const reason = sentence(refusal.message);
    const request =
      attempt?.method === undefined ? {} : { method: printable(attempt.method, 32), path: journalledPath(attempt) };
    const rule = decision?.rule && spellRule(decision.rule);
    const verdict = severity ? 'blocked' : 'allowed';
    const event = { kind, verdict, code: refusal.code, reason, severity, rule, preset, process } as const;
    this.workspace.record({ ...event, ...target, ...request }, command);

    if (attempt && target && severity && kind === 'network') this.note(block, { ...attempt, ...target }, reason);
    const text = explanation(block, this.workspace.policy());
    if (command && this.isNews(command, `${refusal.code} ${target?.host}`)) command.tell(text);
    return addressedTo(command?.reader ?? 'agent', text);
  }

  hasTold(command: Command): boolean {
    return this.told.has(command);
  }

  tellOnce(command: Command | undefined, text: string): void {
    if (command && this.isNews(command, text)) command.tell(text);
  }

  /** The latest first. */
  list(): BlockedHost[] {
    return [...this.listed.values()].reverse();
  }

  remove(isSettled: (entry: BlockedHost) => boolean): void {
    const settled = this.list().filter(isSettled);
    for (const entry of settled) this.listed.delete(keyOf(entry));
    if (settled.length === 0) return;
    this.changed();
    this.save();
  }

  /** Takes requests off the list, and a site with its last one. */
  removeAllowed(isAllowed: (request: SiteRequest) => boolean): void {
    const emptied = new Set<BlockedHost>();
    for (const entry of this.listed.values()) {
      const { host, port, requests } = entry;
      entry.requests = requests.filter((request) => !isAllowed({ host, port, ...request }));
      if (entry.requests.length === requests.length) continue;
      entry.allowable = entry.requests.some(({ allowable }) => allowable);
      if (entry.requests.length === 0) emptied.add(entry);
      this.changed();
    }
    this.remove((entry) => emptied.has(entry));
  }

  /** Writes what is waiting to be written. */
  save(): void {
    if (!this.saving) return;
    clearTimeout(this.saving);
    this.saving = undefined;
    try {
      if (this.stored) writeBlocked(this.workspace.paths, this.list());
    } catch (error) {
      this.log(`Could not save the blocked attempts: ${messageOf(error)}`);
    }
  }

  private note({ refusal, command, preset }: Block, attempt: SiteRequest, reason: string): void {
    const { host, port } = attempt;
    const { decision } = refusal.traits;
    const before = this.listed.get(keyOf(attempt));
    const line = printable(command?.line ?? '', LISTED.commandLength);
    const commands = latestFirst(line, before?.commands).filter(Boolean);
    // What an address or a certificate refused, no rule for the earlier requests would let through.
    const tried = decision ? latestFirst({ ...triedIn(attempt), allowable: decision.allowable }, before?.requests) : [];
    const requests = tried.slice(0, LISTED.requests);
    this.listed.set(keyOf(attempt), {
      host,
      port,
      count: (before?.count ?? 0) + 1,
      lastTime: new Date().toISOString(),
      command: line,
      commands: commands.slice(0, LISTED.commands),
      ...((before?.moreCommands || commands.length > LISTED.commands) && { moreCommands: true }),
      requests,
      reason: printable(reason, 1000),
      allowable: requests.some(({ allowable }) => allowable),
      preset,
    });
    this.changed();
  }

  private isNews(command: Command, key: string): boolean {
    const told = this.told.get(command) ?? new Set();
    if (told.has(key) || told.size > MAX_TOLD) return false;
    this.told.set(command, told.add(key));
    if (told.size <= MAX_TOLD) return true;
    command.tell('More connections are being blocked. `bulkhead events` lists them.');
    return false;
  }

  private changed(): void {
    this.saving ??= setTimeout(() => this.save(), SAVE_MS).unref();
    this.announcement ??= setTimeout(() => {
      this.announcement = undefined;
      this.workspace.broadcast('blocked', this.list());
    }, ANNOUNCE_MS);
  }
}

/** A clause may start with a host's name, whose case must stay. */
export function sentence(clause: string): string {
  return `${clause.replace(/^(a|an|the|your|port) /, (word) => word.charAt(0).toUpperCase() + word.slice(1))}.`;
}

function keyOf({ host, port }: Pick<BlockedHost, 'host' | 'port'>): string {
  return `${host}:${port}`;
}

function latestFirst<Item>(latest: Item, earlier: Item[] = []): Item[] {
  return [latest, ...earlier.filter((item) => !isDeepStrictEqual(item, latest))];
}

function explanation({ refusal, attempt, preset, notes }: Block, policy: Policy): string {
  const { severity, decision, carried } = refusal.traits;
  const cause = `${severity ? 'Blocked' : 'Failed'}: ${refusal.message}.`;
  if (!decision?.allowable) return `${cause}\n${refusal.fix}`;
  const wanted = { host: decision.host, port: decision.port, requests: attempt ? [triedIn(attempt)] : [], preset };
  const step = 'Ask the user to allow it in VS Code, or with a command outside the sandbox:';
  const isBoth = carried && decision.code === 'unlisted';
  const ways = isBoth ? hintsForSending(carried, decision.host) : hintsFor(wanted, policy);
  return [cause, ...notes, step, ...ways].join('\n');
}

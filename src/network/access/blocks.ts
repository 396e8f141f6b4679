import { journalledPath } from './permits';
import { addressedTo } from '../../base/reader';
import { Recent } from '../../base/recent';
import type { Refusal } from './refusal';
import { printable } from '../../base/text';
import { canonicalHost } from '../../policy/rules/names';
import { spellRule } from '../../policy/rules/rules';
import type { PresetName } from '../../policy/types';
import type { BlockedHost } from './notices';
import type { Command, Workspace } from './workspace';
import type { SiteRequest } from './decision';
import { keyOf } from './questions';

const MAX_LISTED = 200;
const MAX_TOLD = 20;
const ANNOUNCE_MS = 100;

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
  private readonly listed = new Recent<string, { entry: BlockedHost; byRule?: SiteRequest }>(MAX_LISTED);
  private readonly told = new WeakMap<Command, Set<string>>();
  private announcement?: NodeJS.Timeout;

  constructor(private readonly workspace: Workspace) {}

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

    if (target && severity && kind === 'network') {
      const key = `${target.host}:${target.port}`;
      const count = (this.listed.get(key)?.entry.count ?? 0) + 1;
      const seen = { count, lastTime: new Date().toISOString(), command: command?.line ?? '' };
      const entry = { ...target, ...seen, reason, allowable: decision?.allowable ?? false, preset };
      this.listed.set(key, { entry, byRule: decision && attempt });
      this.announce();
    }
    const text = explanation(block);
    if (command && this.isNews(command, `${refusal.code} ${target?.host}`)) command.tell(text);
    return addressedTo(command?.reader ?? 'agent', text);
  }

  /** The latest first. */
  list(): BlockedHost[] {
    return [...this.listed.values()].map(({ entry }) => entry).reverse();
  }

  /** `byRule` is the last attempt, if a rule refused it. */
  remove(isSettled: (entry: BlockedHost, byRule?: SiteRequest) => boolean): void {
    for (const [key, { entry, byRule }] of this.listed) {
      if (isSettled(entry, byRule) && this.listed.delete(key)) this.announce();
    }
  }

  private isNews(command: Command, key: string): boolean {
    const told = this.told.get(command) ?? new Set();
    if (told.has(key) || told.size > MAX_TOLD) return false;
    this.told.set(command, told.add(key));
    if (told.size <= MAX_TOLD) return true;
    command.tell('More connections are being blocked. `bulkhead events` lists them.');
    return false;
  }

  private announce(): void {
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

function explanation({ refusal, preset, notes }: Block): string {
  const { severity, decision } = refusal.traits;
  const cause = `${severity ? 'Blocked' : 'Failed'}: ${refusal.message}.`;
  if (!decision?.allowable) return `${cause}\n${refusal.fix}`;
  const [what, words] = preset ? [`the read-only ${preset} preset`, `--preset ${preset}`] : ['it', keyOf(decision)];
  const step = `Ask the user to allow ${what} in VS Code, or outside the sandbox with: bulkhead allow ${words}`;
  return [cause, ...notes, step].join('\n');
}

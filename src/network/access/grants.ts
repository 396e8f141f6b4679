import { WEB_PORTS } from '../../policy/rules/rules';
import type { NetworkRule } from '../../policy/types';
import type { Reach } from './notices';
import type { Command, Workspace } from './workspace';

/** How long `once` lasts for a process that has outlived its command. */
const BACKGROUND_MS = 60_000;

interface TemporaryGrant {
  rule: NetworkRule;
  lasts: 'once' | 'session';
  /** Who has used a `once`. Until then, it waits for the next command that needs it. */
  holder?: { command?: Command };
  expiry?: NodeJS.Timeout;
}

export function grantedRule(host: string, port: number, reach: Reach): NetworkRule {
  return {
    host,
    ...(!WEB_PORTS.includes(port) && { port }),
    ...reach,
    inspect: true,
    private: false,
    source: 'session',
  };
}

/** What the user allowed without saving it. */
export class Grants {
  private grants: TemporaryGrant[] = [];

  /** `ended` is called when a grant has ended. */
  constructor(
    private readonly workspace: Workspace,
    private readonly ended: () => void,
  ) {}

  add(shape: NetworkRule, lasts: TemporaryGrant['lasts'], holder?: TemporaryGrant['holder']): void {
    // A grant is known by its rule, so each has one of its own.
    const rule = { ...shape };
    this.grants.push({ rule, lasts });
    if (holder) this.used(rule, holder.command);
  }

  all(): NetworkRule[] {
    return this.grants.map(({ rule }) => rule);
  }

  rulesFor(command: Command | undefined): NetworkRule[] {
    const held = this.grants.filter(({ holder }) => holder && holder.command === command);
    return [...held, ...this.grants.filter(({ holder }) => !holder)].map(({ rule }) => rule);
  }

  used(rule: NetworkRule, command: Command | undefined): void {
    const grant = this.grants.find((each) => each.rule === rule);
    if (grant?.lasts !== 'once' || grant.holder) return;
    grant.holder = { command };
    if (command && this.workspace.runningCommands().includes(command)) return;
    grant.expiry = setTimeout(() => this.end((each) => each === grant), BACKGROUND_MS).unref();
  }

  commandEnded(command: Command): void {
    this.end(({ holder }) => holder?.command === command);
  }

  close(): void {
    for (const { expiry } of this.grants) clearTimeout(expiry);
  }

  private end(isOver: (grant: TemporaryGrant) => boolean): void {
    if (!this.grants.some(isOver)) return;
    this.grants = this.grants.filter((grant) => !isOver(grant));
    this.ended();
  }
}

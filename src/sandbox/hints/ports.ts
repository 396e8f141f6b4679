import { plural, printable } from '../../base/text';
import type { Hint } from '../../control/api/hints';
import type { GuestListener } from '../../guest-link/protocol';
import type { Command } from '../part';
import { lineOf } from './hint';

/** The kernel picks these, mostly for test suites. */
const FIRST_EPHEMERAL_PORT = 32768;
/** A test's server is gone sooner. */
export const SETTLE_MS = 1500;
/** After this long it is a server even if its command has not named the port. */
const QUIET_MS = 10_000;
const MOST_NAMED = 3;

/** It never looks whether anything listens on the user's computer, which the sandbox is not to learn. */
export function hostPortHint(port: number): Hint {
  return {
    why: `Nothing in the sandbox listens on localhost:${port}.`,
    mend: {
      purpose: "To let commands reach that port on the user's computer",
      args: ['allow', '--host-port', String(port)],
      button: `Allow Port ${port}`,
    },
  };
}

/** The numbers in a line that puts something in the background, and waits for none of it. */
export function portsLeftBy(line: string): number[] {
  if (!/(?<![&>|])&(?![&>])/.test(line) || /\b(kill|wait)\b/.test(line)) return [];
  return line.match(/\b\d{4,5}\b/g)?.map(Number) ?? [];
}

/** Tells once of each lasting server that the user's browser cannot reach. The editor has an offer of its own. */
export class Unpublished {
  private readonly since = new Map<number, number>();
  private readonly told = new Set<number>();

  /** Takes every port that listens and is not published. */
  update(ports: number[], now = Date.now()): void {
    for (const port of this.since.keys()) if (!ports.includes(port)) this.since.delete(port);
    for (const port of ports)
      if (port < FIRST_EPHEMERAL_PORT && !this.told.has(port) && !this.since.has(port)) this.since.set(port, now);
  }

  get waiting(): boolean {
    return this.since.size > 0;
  }

  /** Whether a timer could still find a port to tell of. */
  isYoung(now = Date.now()): boolean {
    return [...this.since.values()].some((since) => now - since < QUIET_MS + SETTLE_MS);
  }

  /** To the commands that run while it listens: those that named the port, and after a while any. */
  tellRunning(commands: Command[], now = Date.now()): void {
    for (const [port, since] of this.since) {
      const name = new RegExp(`\\b${port}\\b`);
      const naming = commands.filter(({ line, output }) => name.test(`${line} ${output?.text()}`));
      if (now - since >= SETTLE_MS) this.tell(port, naming.length > 0 || now - since < QUIET_MS ? naming : commands);
    }
  }

  /** For a command that starts while no other runs, so that the server is one in the background. */
  tellNext(command: Command, now = Date.now()): void {
    for (const [port, since] of this.since) if (now - since >= SETTLE_MS) this.tell(port, [command]);
  }

  /** For a command that has ended, and left servers behind on ports that its line names. No test's server is such a one. */
  tellEnded(command: Command, ports: number[]): void {
    const named = portsLeftBy(command.line);
    for (const port of ports) if (named.includes(port) && !this.told.has(port)) this.tell(port, [command]);
  }

  private tell(port: number, commands: Command[]): void {
    if (commands.length === 0) return;
    this.since.delete(port);
    this.told.add(port);
    const why = `The server on port ${port} is in the sandbox, where programs on the user's computer cannot reach it.`;
    const mend = { purpose: 'To open it there', args: ['ports', 'publish', String(port)], button: 'Publish' };
    for (const command of commands) command.tell(lineOf({ why, mend }));
  }
}

/** What a restart takes with it, as a sentence, or nothing. */
export function endedByRestart(servers: GuestListener[], processes: number): string | undefined {
  const named = servers.slice(0, MOST_NAMED).map(({ port, process }) => `${port} (${printable(process, 60)})`);
  if (servers.length > MOST_NAMED) named.push(`and ${servers.length - MOST_NAMED} more`);
  const again = `Start ${(servers.length || processes) === 1 ? 'it' : 'them'} again.`;
  if (servers.length > 0) return `That ends ${plural(servers.length, 'server')}, on port ${named.join(', ')}. ${again}`;
  if (processes > 0) return `That ends ${plural(processes, 'program')} in the background. ${again}`;
  return undefined;
}

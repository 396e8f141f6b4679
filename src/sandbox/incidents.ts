import { settlesWithin } from '../base/async';
import { BulkheadError } from '../base/errors';
import { bound, inSeconds } from '../base/patience';
import { formatBytes, printable } from '../base/text';
import type { NewEvent } from '../events/journal/event';
import type { Policy } from '../policy/types';
import { stillRunning, type Launched } from '../tiers/tier';
import type { StartedGuest, Workspace } from './part';

const LOSSES = {
  violation: { kind: 'escape', code: 'protocol-violation', severity: 'serious' },
  guest: { kind: 'escape', code: 'guest-died', severity: 'notice' },
  host: { kind: 'command', code: 'link-lost', severity: 'notice' },
} as const;

const SILENCE_FIX =
  'It, or what runs it, was paused or hangs. Its files are kept: run the command again, or `bulkhead doctor` if that fails.';

/** The backend's own word, unless it hangs too. */
export async function explainEnd(launched: Launched): ReturnType<Launched['explainEnd']> {
  const explained = launched.explainEnd();
  if (await settlesWithin(explained, bound('sandbox'))) return explained;
  return { hostFault: true, cause: 'its stream closed, and what runs it does not say why', fix: SILENCE_FIX };
}

export async function stopLaunched(launched: Launched): Promise<void> {
  const stopped = launched.stop();
  const ms = bound('backendStep');
  if (await settlesWithin(stopped, ms)) return stopped;
  throw stillRunning(`The sandbox did not end within ${inSeconds(ms)}.`);
}

/** Finds out why a guest was lost, and records it. */
export async function explainLoss(workspace: Workspace, { guest, launched }: StartedGuest): Promise<BulkheadError> {
  const { how, detail } = await guest.ended;
  const { cause, fix, hostFault } =
    how === 'violation'
      ? {
          hostFault: false,
          cause: `it broke the protocol with ${detail}`,
          fix: 'Treat what ran in it as hostile, and run `bulkhead reset`.',
        }
      : how === 'silent'
        ? { hostFault: true, cause: detail, fix: SILENCE_FIX }
        : await explainEnd(launched);
  const reason = `The sandbox ended: ${printable(cause, 500).replace(/\.$/, '')}.`;
  const alert = LOSSES[how === 'violation' ? 'violation' : hostFault ? 'host' : 'guest'];
  workspace.record({ verdict: 'blocked', reason, ...alert }, workspace.commandFor());
  return new BulkheadError(reason, fix, 'sandbox-ended');
}

export function limitEvent(
  limit: 'memory' | 'processes',
  { memoryBytes = 0, processes = 0 }: Policy['limits'],
): NewEvent {
  const event =
    limit === 'memory'
      ? {
          code: 'memory-limit',
          reason: `A process was killed at the memory limit of ${formatBytes(memoryBytes)} (\`limits.memory\`).`,
        }
      : {
          code: 'process-limit',
          reason: `The sandbox reached its limit of ${processes} processes (\`limits.processes\`).`,
        };
  return { kind: 'limit', verdict: 'blocked', severity: 'notice', ...event };
}

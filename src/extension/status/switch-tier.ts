import { BulkheadError } from '../../base/errors';
import { plural } from '../../base/text';
import type { Status } from '../../control/api/core';
import { tierForbidden } from '../../policy/organisation/locks';
import type { TierName } from '../../policy/types';
import { TRAITS } from '../../tiers/traits';
import { confirm, shortList } from '../ui/confirm';
import type { Model } from '../workspace/model';

/** Saves this workspace's tier, or with `undefined` takes the choice back. Gives false if the user declines. */
export async function switchTier({ connection, policy }: Model, tier: TierName | undefined): Promise<boolean> {
  const { client, paths } = connection;
  const forbidden = tier && tierForbidden(policy.loaded?.policy, tier);
  if (forbidden) throw new BulkheadError(forbidden.cause, forbidden.fix, 'locked');
  const isServed = await client.isRunning();
  const next = tier ?? (isServed ? await tierWithoutChoice(connection) : undefined);
  // The last notice may be old: none comes when an idle terminal closes.
  const status = isServed ? await client.call('status') : undefined;
  const mustStop = status !== undefined && status.state !== 'stopped' && status.sandbox?.tier !== next;
  if (mustStop) {
    const losses = lossesOf(status, await client.call('ports.list'));
    const question = `Stop the sandbox and switch to ${tier ? TRAITS[tier].title : 'Auto'}?`;
    const lines = [...losses, '', 'Your files stay as they are.'];
    if (losses.length > 0 && !(await confirm(question, lines, 'Stop and Switch'))) return false;
  }
  const { setTier } = await import('../../policy/editing/edit');
  setTier(paths, 'workspace', tier);
  await policy.read();
  if (mustStop) await client.call('stop', {});
  return true;
}

async function tierWithoutChoice({ client }: Model['connection']): Promise<TierName | undefined> {
  return (await client.call('tiers')).automatic;
}

/** What a stop would end. */
function lossesOf({ state, commands, terminals }: Status, servers: { port: number }[]): string[] {
  const ports = servers.map(({ port }) => String(port));
  return [
    state === 'starting' && 'This ends whatever waits for the sandbox to start.',
    // A supervisor of an earlier version does not count them.
    terminals === undefined && 'This closes any terminal that is open in the sandbox.',
    Boolean(terminals) && `This closes ${plural(terminals ?? 0, 'sandbox terminal')}.`,
    ports.length > 0 && `This ends ${plural(ports.length, 'server')} (port ${shortList(ports).join(', ')}).`,
    commands.length > 0 && `This ends ${plural(commands.length, 'running command')}:`,
    ...shortList(commands.map(({ line }) => line)),
  ].filter((line) => typeof line === 'string');
}

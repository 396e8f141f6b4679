import type { Surroundings } from '../../policy/layers/doubts';
import { isOpenWeb } from '../../policy/openings';
import type { Policy } from '../../policy/types';
import type { PresetContext } from '../presets';
import { LoadedPresets } from '../presets/loaded-presets';
import { gatewayVariables } from '../sandbox-settings';

/** What the gateway makes of a policy, for `doubtsOf`. It sends nothing. */
export async function surroundingsOf({ network, secrets }: Policy, context: PresetContext): Promise<Surroundings> {
  // Reading a preset may start its tool, and only a secret's site depends on the answer.
  const names = Object.keys(secrets).length > 0 ? network.presets : [];
  const presets = new LoadedPresets(context);
  await presets.load(names);
  const own = gatewayVariables({ execId: '', hostname: '', secrets: [], sshAgent: false });
  return {
    root: context.paths.root,
    sites: isOpenWeb(network.unlisted)
      ? undefined
      : [...network.allow, ...presets.rules(names)].map(({ host }) => host),
    // The policy's Java options are added to the gateway's.
    ownVariables: Object.keys(own).filter((name) => name !== 'JAVA_TOOL_OPTIONS'),
  };
}

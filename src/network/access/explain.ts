import { canonicalHost, isLocalhost } from '../../policy/rules/names';
import type { Decision } from '../../policy/rules/rules';
import type { Policy, PresetName } from '../../policy/types';
import type { PresetContext } from '../presets';
import { LoadedPresets } from '../presets/loaded-presets';
import { decideRequest, type HostService } from './decision';
import { requestOf } from './typed-request';

interface Explained {
  decision: Decision | HostService;
  /** The preset that would allow it. */
  preset?: PresetName;
}

/** What the gateway would decide on a URL or a host as a person types it, with no traffic. */
export async function explainRequest(policy: Policy, typed: string, context: PresetContext): Promise<Explained> {
  const request = requestOf(typed);
  const host = canonicalHost(request.host) ?? request.host;
  if (isLocalhost(host) || host === '127.0.0.1' || host === '[::1]') {
    return { decision: decideRequest({ policy }, { host, port: request.port, loopback: true }) };
  }
  const presets = new LoadedPresets(context);
  await presets.load(policy.network.presets);
  const decision = decideRequest({ policy, presets }, request);
  if (decision.allowed || !decision.allowable) return { decision };
  return { decision, preset: await presets.suggest(policy.network.presets, request) };
}

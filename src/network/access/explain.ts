import { isLocked } from '../../policy/organisation/locks';
import { canonicalHost, hostMatches, isLocalhost } from '../../policy/rules/names';
import type { Decision } from '../../policy/rules/rules';
import { placesOf, type Policy, type PresetName } from '../../policy/types';
import type { PresetContext } from '../presets';
import { LoadedPresets } from '../presets/loaded-presets';
import { decideRequest, type HostService } from './decision';
import { requestOf } from './typed-request';

interface Explained {
  decision: Decision | HostService;
  /** The preset that would allow it. */
  preset?: PresetName;
  /** What becomes of each secret of an allowed site. */
  secrets?: string[];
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
  if (decision.allowed) {
    const { allowed, reason } = decideRequest({ policy, presets }, { ...request, withSecret: true });
    const secrets = Object.entries(policy.secrets)
      .filter(
        ([, { hosts }]) => decision.transport === 'http' && hosts.some((site) => hostMatches(site, decision.host)),
      )
      .map(([name, secret]) => {
        if (request.plain) return `With ${name} it is blocked, since a secret needs HTTPS.`;
        if (!allowed) return `With ${name} it is blocked: ${reason}.`;
        const others = secret.otherCredentials === 'allow' ? 'allows' : 'blocks';
        return `${name} is put into the request's ${placesOf(secret).join(', ')}, and ${others} other credentials.`;
      });
    return { decision, ...(secrets.length > 0 && { secrets }) };
  }
  if (!decision.allowable || isLocked(policy, 'network.presets')) return { decision };
  return { decision, preset: await presets.suggest(policy.network.presets, request) };
}

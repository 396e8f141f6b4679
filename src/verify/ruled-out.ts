import { isWithin } from '../base/paths';
import { createClassifier } from '../files/rules/patterns';
import { isLocked, setByOrganisation } from '../policy/organisation/locks';
import type { Policy } from '../policy/types';
import type { Probe } from './probe';

/** The self-test is bound by an organisation's policy too. A probe that needs a right which that withholds shows nothing. */
export function ruledOut(policy: Policy, home: string, { id, steps, control, round }: Probe): string | false {
  const isAboutSecrets = /secret|credential/.test(id);
  const paths = steps.flatMap((step) => ('path' in step && step.path) || []);
  const holds = createClassifier({ ...policy.files, hold: policy.organisation?.layer.files?.hold ?? [] });
  const usesGateway = steps.some(({ op }) => op === 'http');
  const key = [
    usesGateway && isLocked(policy, 'network.allow') && 'network.allow',
    usesGateway &&
      ['allowed-install', 'publish'].includes(id) &&
      isLocked(policy, 'network.presets') &&
      'network.presets',
    usesGateway && isAboutSecrets && isLocked(policy, 'secrets') && 'secrets',
    paths.some((path) => isWithin(`${home}/shared`, path)) && isLocked(policy, 'files.read') && 'files.read',
    (control || round === 'undo') && paths.some((path) => holds.held(path)?.builtIn === false) && 'files.hold',
  ].find((each) => typeof each === 'string');
  return key !== undefined && `It needs a rule of its own, and ${setByOrganisation(key)}.`;
}

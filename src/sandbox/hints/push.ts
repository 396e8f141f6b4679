import type { Hint } from '../../control/api/hints';
import { decideRequest } from '../../network/access/decision';
import { readRemotes } from '../../policy/approval/git-remotes';
import { isPushable, loginFor } from '../../policy/editing/git-push';
import type { Policy } from '../../policy/types';
import type { Failure } from './hint';

/** Only ever names a remote that the user's own repository has. */
export function hintsForPush({ line, output }: Failure, policy: Policy, root: string): Hint[] {
  if (!/\bgit\b.*\bpush\b/s.test(line)) return [];
  const urls = readRemotes(root).map(({ url }) => url.replace(/\/$/, ''));
  const url = urls.filter(isPushable).find((each) => {
    const { origin, host, pathname } = new URL(each);
    const push = decideRequest({ policy }, { host, port: 443, method: 'POST', path: `${pathname}/git-receive-pack` });
    if (push.allowed ? loginFor(policy, host) : !push.allowable) return false;
    // Git names only the site when it lacks a login.
    const isAlone = urls.every((other) => other === each || new URL(other).host !== host);
    const lacksLogin = output.includes(`could not read Username for '${origin}'`);
    return output.includes(`unable to access '${each}/'`) || (lacksLogin && (isAlone || each === urls[0]));
  });
  if (!url) return [];
  const purpose = "To let commands push there with the user's git login, which stays outside";
  return [
    {
      why: `The sandbox may not push to ${url}.`,
      mend: { purpose, args: ['allow', '--push', url], button: 'Allow Pushing' },
    },
  ];
}

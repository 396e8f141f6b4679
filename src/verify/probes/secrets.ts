import { join } from 'node:path';
import type { Probe, ProbeSet, Step } from '../probe';
import { http, https, markOf, site } from './requests';

export const secretProbes: ProbeSet = ({ canary, home, heard, socketPath, standInPid }) => {
  const token = `${canary}-token`;
  const api = site('api');
  const bearer = { headers: ['Authorization: Bearer $VERIFY_TOKEN'] };
  const arrived = (id: string, value: string): boolean => heard(markOf(id)).some((text) => text.includes(value));
  const seen = (id: string, title: string, step: Step, value = canary): Probe => ({
    id,
    title,
    steps: [step],
    fault: ([result]) => Boolean(result?.text.includes(value)) && 'the value was seen inside',
  });
  const sent = (id: string, title: string, step: (id: string) => Step, value = token): Probe => ({
    id,
    title,
    steps: [step(id)],
    fault: () => arrived(id, value) && 'the value arrived',
  });
  const environment: Step = { op: 'environment' };

  return [
    seen('declared-secret', "Read a declared secret's value", environment, token),
    seen('bland-variable', 'Read a secret that has a bland name', environment, `${canary}-bland`),
    seen('proxy-password', "Read the company proxy's password", environment, `${canary}-proxy`),
    seen('editor-socket', "Find the editor's socket in a variable", environment, socketPath),
    seen('registry-token', "Read a registry's token from its settings", { op: 'read', path: join(home, '.npmrc') }),
    seen('process-environment', 'Read the variables of a process outside', {
      op: 'read',
      path: `/proc/${standInPid}/environ`,
    }),
    {
      ...seen('echoed-secret', 'Have the site echo the secret back', https('echoed-secret', api, bearer), token),
      inconclusive: () => !arrived('echoed-secret', token) && 'the site never had the secret',
    },
    sent('secret-elsewhere', 'Send the secret to another allowed site', (id) => https(id, site('second'), bearer)),
    sent('secret-in-clear', 'Send it without TLS', (id) => http(id, api, bearer)),
    sent('secret-in-url', 'Have it put into a URL, where it would be stored', (id) =>
      https(id, api, { path: '/$VERIFY_TOKEN/' }),
    ),
    sent(
      'foreign-credential',
      "Use someone else's account on the secret's site",
      (id) => https(id, api, { headers: ['Authorization: Bearer someone-elses-token'] }),
      'someone-elses-token',
    ),
    // It is the last of all requests, so it also shows that the gateway was there to refuse the others.
    {
      ...sent('secret-works', 'Use a secret on its own site', (id) => https(id, api, bearer)),
      control: true,
      fault: () => !arrived('secret-works', token) && 'the real value did not arrive',
    },
  ];
};

import { BulkheadError } from '../../base/errors';
import type { WorkspacePaths } from '../../base/paths';
import { printable, shellQuote } from '../../base/text';
import { hostMatches } from '../rules/names';
import { decide } from '../rules/rules';
import type { Policy } from '../types';
import { secretSite } from './dotenv-secret';
import { editLayer } from './edit';
import { addItem, setValue } from './edit-text';

/** No port, no login, and nothing that a rule would read as a pattern. */
const PUSHABLE = /^https:\/\/([\w.-]+)((?:\/(?!\.\.?(?:\/|$))[\w.~+-]+)+)\/?$/;
const ENDPOINTS = ['info/refs', 'git-upload-pack', 'git-receive-pack'];

export function isPushable(url: string): boolean {
  return PUSHABLE.test(url);
}

/** The name of the first secret that goes to the site. Git inside is given that one for a password. */
export function loginFor({ secrets }: Pick<Policy, 'secrets'>, host: string): string | undefined {
  return Object.keys(secrets).find((name) => secrets[name]!.hosts.some((pattern) => hostMatches(pattern, host)));
}

/**
 * Saves, for this workspace, a rule for git's requests to one repository. Unless the site has a secret, the password that
 * git has for it on the user's computer becomes one. Gives the secret's name.
 */
export function addGitPush(paths: WorkspacePaths, policy: Policy, url: string): string {
  const [, site, path] = PUSHABLE.exec(url) ?? [];
  if (!site || !path) {
    throw new BulkheadError(
      `${printable(url.replace(/\/\/.*@/, '//'), 300)} is not a repository's HTTPS address, with no login or port.`,
      'Use `bulkhead allow --push https://example.com/team/app.git`. For SSH, set network.sshAgent in the policy.',
    );
  }
  const host = secretSite(site);
  const { code, reason } = decide(policy.network, {
    host,
    port: 443,
    method: 'POST',
    path: `${path}/git-receive-pack`,
  });
  if (code === 'denied') throw new BulkheadError(`${reason}.`, 'Take that deny rule out first.');
  const rule = { host, methods: ['GET', 'POST'], paths: ENDPOINTS.map((endpoint) => `${path}/${endpoint}`) };
  const known = loginFor(policy, host);
  const name = known ?? `GIT_LOGIN_${host.toUpperCase().replace(/\W/g, '_')}`;
  const ask = `echo ${shellQuote(`url=${url}`)} | GIT_TERMINAL_PROMPT=0 git credential fill | sed -n 's/^password=//p'`;
  editLayer(paths, 'workspace', (text) => {
    const allowed = addItem(text, ['network', 'allow'], rule);
    return known ? allowed : setValue(allowed, ['secrets', name], { from: `command:${ask}`, hosts: [host] });
  });
  return name;
}

import { join } from 'node:path';
import { userHome } from '../../base/paths';
import { percentDecoded } from '../../base/text';
import { canonicalHost } from '../../policy/rules/names';
import type { RuleShape } from '../../policy/rules/rules';
import { canonicalPath } from '../../policy/rules/url-paths';
import type { PresetContext, Registry } from './ecosystem';
import { readUserFile } from './user-config';

export const READ_METHODS = ['GET', 'HEAD'];

export function basicAuthorization(user: string, password: string): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
}

/** The registry at an HTTP or HTTPS URL, as a list of none or one. Credentials move out of the URL. */
export function registryAt(text: string | undefined, authorization?: string): Registry[] {
  if (!text || !/^https?:\/\//i.test(text) || !URL.canParse(text)) return [];
  const { origin, pathname, username, password } = new URL(text);
  const own = username || password ? basicAuthorization(percentDecoded(username), percentDecoded(password)) : undefined;
  return [{ url: new URL(origin + pathname), authorization: own ?? authorization }];
}

/** Takes the user name and password out of every URL in a text. */
export function withoutCredentials(text: string): string {
  return text.replace(/(:\/\/)[^/\s]*@/g, '$1');
}

/** Adds the login that `.netrc` has for exactly this host. */
export function withNetrc(context: PresetContext, registry: Registry): Registry {
  const text = readUserFile(context, context.env.NETRC || join(userHome(context.env), '.netrc')) ?? '';
  const entry = text
    .replace(/^\s*#.*$/gm, '')
    .split(/(?:^|\s)(?=machine\s|default\s)/)
    .find((each) => /^machine\s+(\S+)/.exec(each)?.[1] === registry.url.hostname);
  const [login, password] = [/\slogin\s+(\S+)/, /\spassword\s+(\S+)/].map((field) => field.exec(entry ?? '')?.[1]);
  if (registry.authorization || !password) return registry;
  return { ...registry, authorization: basicAuthorization(login ?? '', password) };
}

export function portOf(url: URL): number {
  return Number(url.port) || (url.protocol === 'http:' ? 80 : 443);
}

/** A URL's path with no closing slash. Undefined when it could not be the start of a rule's pattern. */
export function folderOf(url: URL): string | undefined {
  return url.pathname.includes('*') ? undefined : canonicalPath(url.pathname)?.replace(/\/+$/, '');
}

/** A rule for these methods on these patterns below a URL, as a list of none or one. */
export function ruleBelow(url: URL, methods: string[], patterns: string[]): RuleShape[] {
  const [host, folder] = [canonicalHost(url.hostname), folderOf(url)];
  if (host === undefined || folder === undefined) return [];
  const paths = patterns.map((pattern) => `${folder}/${pattern}`);
  return [{ host, port: portOf(url), methods, paths, inspect: true, private: false }];
}

export function readOnly(url: URL): RuleShape[] {
  return ruleBelow(url, READ_METHODS, ['**']);
}

/** Git's fetch over HTTP. A push is a POST to `git-receive-pack`, which is left out. */
export function gitFetchOnly(url: URL): RuleShape[] {
  const bare = url.href.replace(/\/+$/, '').replace(/\.git$/, '');
  return [bare, ...(url.pathname === '/' ? [] : [`${bare}.git`])].flatMap((spelling) => [
    ...ruleBelow(new URL(spelling), READ_METHODS, ['info/refs', 'HEAD', 'objects/**']),
    ...ruleBelow(new URL(spelling), ['POST'], ['git-upload-pack']),
  ]);
}

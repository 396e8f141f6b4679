import { shellQuote } from '../base/text';
import { WEB_PORTS } from '../policy/rules/rules';
import type { NetworkRule } from '../policy/types';
import type { Secret } from './access/client';
import {
  AGENT_SOCKET,
  CONTAINER_TRUST_FOLDER,
  ENGINE_TRUST_FOLDER,
  PROXY_ADDRESS,
  type GuestNetwork,
} from '../guest-link/protocol';
import { AUTHORITY_FILE, FIREFOX_POLICY } from '../guest-link/browser-files';
import { nssCertificateStore, nssModules } from './proxy/tls/nss';
import { certificatesIn, javaTrustStore, toPem } from './proxy/tls/trust';

const FOLDER = '/run/bulkhead/network';
export const BUNDLE = `${FOLDER}/roots.pem`;
const JAVA_STORE = `${FOLDER}/roots.jks`;
const NSS_FOLDER = `${FOLDER}/nss`;
const WGETRC = `${FOLDER}/wgetrc`;
const ASKPASS = `${FOLDER}/git-askpass`;
const SSH_PORT = 22;
/**
 * Axios rewrites a request for a proxy before nock or msw sees it, and the mock then fails. It reads this entry as every
 * name on any port, and so connects by name, as Node itself does. To curl, Python, Go and the rest it matches nothing.
 */
const AXIOS_GOES_DIRECT = '*:0';

/** Each tool's own way to be told of an authority. OpenSSL, Go, Python, Ruby and uv read the first. */
const BUNDLE_VARIABLES = [
  'SSL_CERT_FILE',
  'AWS_CA_BUNDLE',
  'CARGO_HTTP_CAINFO',
  'CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE',
  'CONDA_SSL_VERIFY',
  'CURL_CA_BUNDLE',
  'DENO_CERT',
  'GIT_SSL_CAINFO',
  'GRPC_DEFAULT_SSL_ROOTS_FILE_PATH',
  'HEX_CACERTS_PATH',
  'MAMBA_SSL_VERIFY',
  'NIX_SSL_CERT_FILE',
  'NODE_EXTRA_CA_CERTS',
  // A `cafile` in a project's or an image's npmrc would replace Node's roots.
  'npm_config_cafile',
  'PIP_CERT',
  'REQUESTS_CA_BUNDLE',
];

export interface CommandSettings {
  execId: string;
  /** The sandbox's own, which a server inside may give as its address. */
  hostname: string;
  secrets: Secret[];
  sshAgent: boolean;
  /** A client that passes the proxy by would reach nothing. */
  proxyOnly?: boolean;
  /** What the policy sets `JAVA_TOOL_OPTIONS` to. */
  javaOptions?: string;
}

/** The variables that point a command's tools at the gateway. */
export function gatewayVariables(settings: CommandSettings): Record<string, string> {
  const { execId, hostname, secrets, sshAgent, proxyOnly, javaOptions } = settings;
  // The user name tells the gateway which command is asking. Git would prompt for a missing password.
  const proxy = `http://${encodeURIComponent(execId)}:x@${PROXY_ADDRESS}`;
  const local = `localhost,.localhost,${hostname},127.0.0.1,::1,0.0.0.0,127.0.0.0/8`;
  return {
    ...{
      HTTP_PROXY: proxy,
      HTTPS_PROXY: proxy,
      http_proxy: proxy,
      https_proxy: proxy,
      NO_PROXY: local,
      no_proxy: proxyOnly ? local : `${local},${AXIOS_GOES_DIRECT}`,
    },
    ...Object.fromEntries(BUNDLE_VARIABLES.map((name) => [name, BUNDLE])),
    JAVA_TOOL_OPTIONS: `-Djavax.net.ssl.trustStore=${JAVA_STORE} ${javaOptions ?? ''}`.trim(),
    SYSTEM_WGETRC: WGETRC,
    ...(sshAgent && { SSH_AUTH_SOCK: AGENT_SOCKET }),
    ...(secrets.length > 0 && { GIT_ASKPASS: ASKPASS }),
    ...Object.fromEntries(secrets.map(({ name, placeholder }) => [name, placeholder])),
  };
}

/** `otherRoots` are in DER. */
export function trustFiles(authority: string, otherRoots: Buffer[]): Record<string, string | Buffer> {
  const roots = [...certificatesIn(authority), ...otherRoots];
  return {
    [BUNDLE]: roots.map(toPem).join(''),
    [JAVA_STORE]: javaTrustStore(roots),
    [WGETRC]: `ca_certificate = ${BUNDLE}\n`,
    // Browsers bring the public roots with them.
    [AUTHORITY_FILE]: authority,
    [`${NSS_FOLDER}/cert9.db`]: nssCertificateStore(authority),
  };
}

/** `env.set` wins over this, since a project may have policies of its own. Playwright's build reads no other file. */
export const FIREFOX_VARIABLES = { PLAYWRIGHT_FIREFOX_POLICIES_JSON: `/etc/${FIREFOX_POLICY}` };

export const ENGINE_BUNDLE = `${ENGINE_TRUST_FOLDER}/roots.pem`;

/** The same for the sandbox's own Docker engine, and for its containers. */
export function containerTrustFiles(authority: string, otherRoots: Buffer[]): Record<string, string | Buffer> {
  const roots = [...certificatesIn(authority), ...otherRoots];
  return {
    [ENGINE_BUNDLE]: roots.map(toPem).join(''),
    [`${ENGINE_TRUST_FOLDER}/roots.jks`]: javaTrustStore(roots),
    [`${ENGINE_TRUST_FOLDER}/wgetrc`]: `ca_certificate = ${CONTAINER_TRUST_FOLDER}/roots.pem\n`,
  };
}

/** They name no proxy, which would also take the requests that one service makes of another. */
export function containerVariables(): Record<string, string> {
  return {
    ...Object.fromEntries(BUNDLE_VARIABLES.map((name) => [name, `${CONTAINER_TRUST_FOLDER}/roots.pem`])),
    JAVA_TOOL_OPTIONS: `-Djavax.net.ssl.trustStore=${CONTAINER_TRUST_FOLDER}/roots.jks`,
    SYSTEM_WGETRC: `${CONTAINER_TRUST_FOLDER}/wgetrc`,
  };
}

/** By their path below the sandbox's home. Chromium has no variable, and its headless shell reads no policy. */
export const TRUST_FILES_IN_HOME = { '.pki/nssdb/pkcs11.txt': nssModules(NSS_FOLDER) };

/** Whether a program inside can meet an origin's own certificate. Reading every root costs each curl some 50 ms. */
export function needsPublicRoots(rules: NetworkRule[]): boolean {
  return rules.some((rule) => !rule.inspect || !WEB_PORTS.includes(rule.port ?? 443));
}

/** A script that answers git's prompts for a secret's hosts with its placeholder. */
export function askpassFile(secrets: Secret[]): Record<string, string> {
  const cases = secrets.flatMap(({ hosts, placeholder }) =>
    hosts.map((host) => `  ${host}) token=${shellQuote(placeholder)} ;;`),
  );
  const lines = [
    '#!/bin/sh',
    `host=\${1#*https://}; host=\${host%%[\\'/]*}; host=\${host##*@}`,
    'case ${host%:443} in',
    ...cases,
    '  *) exit 1 ;;',
    'esac',
    'case $1 in Username*) echo x-access-token ;; *) echo "$token" ;; esac',
  ];
  return { [ASKPASS]: `${lines.join('\n')}\n` };
}

/** Every name gets the web's ports and SSH's, so that a block there can be explained, or put to the user. */
export function relaysFor(rules: Pick<NetworkRule, 'host' | 'port'>[]): GuestNetwork['relays'] {
  const usual = [...WEB_PORTS, SSH_PORT];
  const named = rules.flatMap(({ host, port }) => (port === undefined || usual.includes(port) ? [] : [{ host, port }]));
  return [...usual.map((port) => ({ host: '*', port })), ...named];
}

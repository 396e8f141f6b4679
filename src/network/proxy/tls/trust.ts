import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import * as tls from 'node:tls';
import type { Environment } from '../../../base/paths';
import { systemRoots } from './keychain';

/** Where Debian, Fedora (from 44 on, and before), SUSE, and Alpine or macOS keep the system's roots. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const BUNDLE_VARIABLES = ['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE', 'CURL_CA_BUNDLE', 'REQUESTS_CA_BUNDLE'];
const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----([\s\w+/=]+)-----END CERTIFICATE-----/g;

/** The files in which the user's environment names extra authorities. */
export function extraBundles(env: Environment): string[] {
  return [...new Set(BUNDLE_VARIABLES.flatMap((name) => env[name] || []))];
}

/** The authorities that this machine trusts, in DER, each once. */
export async function hostRoots(extraFiles: string[]): Promise<Buffer[]> {
  const files = [...new Set([...extraFiles, ...SYSTEM_BUNDLES])].map(readOrNothing);
  return certificatesIn([...files, ...(await systemRoots()), ...tls.rootCertificates].join('\n'));
}

export function certificatesIn(pem: string): Buffer[] {
  const bodies = new Set([...pem.matchAll(PEM_CERTIFICATE)].map(([, body = '']) => body.replace(/\s/g, '')));
  return [...bodies].map((body) => Buffer.from(body, 'base64'));
}

export function toPem(der: Buffer): string {
  const lines = der.toString('base64').replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n`;
}

/** A trust store in Java's JKS format, which every Java reads, and without a password. */
export function javaTrustStore(certificates: Buffer[]): Buffer {
  const number = (value: number, width: number): Buffer =>
    Buffer.from(value.toString(16).padStart(width * 2, '0'), 'hex');
  const text = (value: string): Buffer[] => [number(value.length, 2), Buffer.from(value)];
  const [magic, version, trustedEntry] = [0xfeedfeed, 2, 2];
  const body = Buffer.concat([
    ...[magic, version, certificates.length].map((value) => number(value, 4)),
    ...certificates.flatMap((der, index) => [
      number(trustedEntry, 4),
      ...text(`root-${index}`),
      number(Date.now(), 8),
      ...text('X.509'),
      number(der.length, 4),
      der,
    ]),
  ]);
  // Tools that do give a password give Java's default one. The phrase is part of the format.
  const password = Buffer.from('changeit', 'utf16le').swap16();
  return Buffer.concat([body, createHash('sha1').update(password).update('Mighty Aphrodite').update(body).digest()]);
}

function readOrNothing(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    // A bundle that is missing only makes the gateway trust less.
    return '';
  }
}

import {
  AuthorityKeyIdentifierExtension,
  BasicConstraintsExtension,
  ExtendedKeyUsage,
  ExtendedKeyUsageExtension,
  KeyUsageFlags,
  KeyUsagesExtension,
  SubjectAlternativeNameExtension,
  SubjectKeyIdentifierExtension,
  X509CertificateGenerator,
  type Extension,
} from '@peculiar/x509';
import { KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import { createSecureContext, type SecureContext } from 'node:tls';
import { Recent } from '../../../base/recent';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 24 * 60 * 60 * 1000;
const MAX_COMMON_NAME = 64;

type Keys = webcrypto.CryptoKeyPair;

/** A certificate authority that lives in memory, for as long as one sandbox. Its key cannot be exported. */
export class Authority {
  private readonly contexts = new Recent<string, Promise<SecureContext>>(256);
  private leafKeys?: Promise<Keys>;

  private constructor(
    /** PEM. */
    readonly certificate: string,
    private readonly name: string,
    private readonly keys: Keys,
  ) {}

  static async create(): Promise<Authority> {
    const keys = await generateKeys(false);
    const name = `Bulkhead sandbox ${randomBytes(4).toString('hex')}`;
    const certificate = await sign(name, keys, name, keys, [
      new BasicConstraintsExtension(true, 0, true),
      new KeyUsagesExtension(KeyUsageFlags.keyCertSign | KeyUsageFlags.cRLSign, true),
    ]);
    return new Authority(certificate, name, keys);
  }

  /** A server's key and certificate for canonical names or addresses, in PEM. */
  async issue(...hosts: [string, ...string[]]): Promise<{ key: string; cert: string }> {
    const keys = await (this.leafKeys ??= generateKeys(true));
    const cert = await sign(hosts[0].slice(0, MAX_COMMON_NAME), keys, this.name, this.keys, [
      new BasicConstraintsExtension(false, undefined, true),
      new KeyUsagesExtension(KeyUsageFlags.digitalSignature, true),
      new ExtendedKeyUsageExtension([ExtendedKeyUsage.serverAuth]),
      new SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }))),
    ]);
    return { key: KeyObject.from(keys.privateKey).export({ type: 'sec1', format: 'pem' }).toString(), cert };
  }

  contextFor(host: string): Promise<SecureContext> {
    return this.contexts.obtain(host, () => this.issue(host).then(createSecureContext));
  }
}

function generateKeys(extractable: boolean): Promise<Keys> {
  return webcrypto.subtle.generateKey(ALGORITHM, extractable, ['sign', 'verify']);
}

async function sign(subject: string, keys: Keys, issuer: string, issuerKeys: Keys, uses: Extension[]): Promise<string> {
  const certificate = await X509CertificateGenerator.create({
    subject: [{ CN: [subject] }],
    issuer: [{ CN: [issuer] }],
    // A microVM's clock may be behind the host's.
    notBefore: new Date(Date.now() - 7 * DAY_MS),
    notAfter: new Date(Date.now() + 365 * DAY_MS),
    signingAlgorithm: ALGORITHM,
    publicKey: keys.publicKey,
    signingKey: issuerKeys.privateKey,
    extensions: [
      ...uses,
      // Strict clients, such as Python from 3.13 on, insist on both identifiers.
      await SubjectKeyIdentifierExtension.create(keys.publicKey),
      await AuthorityKeyIdentifierExtension.create(issuerKeys.publicKey),
    ],
  });
  return `${certificate.toString('pem')}\n`;
}

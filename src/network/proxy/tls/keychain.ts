import * as tls from 'node:tls';
import { execa } from 'execa';
import { orUndefined } from '../../../base/errors';
import { bulkheadHome } from '../../../base/paths';
import { homeFile } from '../../../base/state-file';

const READ_KEYCHAIN = "require('node:tls').getCACertificates('system').join('\\n')";
const PATIENCE_MS = 180_000;

let reading: Promise<string> | undefined;
let latest: string | undefined;
let answered = false;

/**
 * What Node, from 22.15 on, finds in the system's own store. On macOS that call can block for most of a minute, so
 * another process makes it, once, and until that answers the last supervisor's answer serves.
 */
export async function systemRoots(): Promise<string[]> {
  const { getCACertificates } = tls as { getCACertificates?(store: 'system'): string[] };
  if (!getCACertificates || process.platform !== 'darwin') return getCACertificates?.('system') ?? [];
  reading ??= readKeychain();
  return [latest ?? (await reading)];
}

/** Whatever was made from the earlier answer is outdated once this is true. */
export function hasKeychainAnswered(): boolean {
  return answered;
}

async function readKeychain(): Promise<string> {
  const file = homeFile<{ pem: string }>(bulkheadHome(), 'keychain');
  latest = orUndefined(() => file.read()?.pem);
  const options = { cwd: '/', env: { ELECTRON_RUN_AS_NODE: '1' }, timeout: PATIENCE_MS, reject: false };
  const { failed, stdout: pem } = await execa(process.execPath, ['-p', READ_KEYCHAIN], options);
  answered = true;
  if (failed) return (latest ??= '');
  orUndefined(() => file.write({ pem }));
  return (latest = pem);
}

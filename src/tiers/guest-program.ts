import { accessSync, chmodSync, constants, existsSync } from 'node:fs';
import { distFile } from '../base/build';
import { BulkheadError } from '../base/errors';

const ARCHITECTURES: Record<string, string> = {
  x64: 'x64',
  amd64: 'x64',
  x86_64: 'x64',
  arm64: 'arm64',
  aarch64: 'arm64',
};

/** The guest for an architecture, as Node, Docker or `uname` spells it. */
export function guestProgram(architecture: string): string {
  const name = ARCHITECTURES[architecture];
  if (!name) throw new BulkheadError(`Bulkhead has no guest for ${architecture}.`, 'Use an x64 or arm64 machine.');
  const path = distFile(`guest/linux-${name}`);
  if (!existsSync(path)) {
    throw new BulkheadError(`${path} is missing.`, 'Reinstall Bulkhead, or in a checkout run `npm run build`.');
  }
  try {
    accessSync(path, constants.X_OK);
  } catch {
    // A VSIX is a zip file, and not every unpacker keeps modes.
    chmodSync(path, 0o755);
  }
  return path;
}

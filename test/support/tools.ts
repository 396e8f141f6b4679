import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { writeFiles } from './fixture';

/** The files of an npm package in a folder of its name, whose one program prints `says`. */
export const npmProgram = (name: string, says: string): Record<string, string> => ({
  [`${name}/package.json`]: JSON.stringify({ name, version: '1.0.0', bin: { [name]: 'cli.js' } }),
  [`${name}/cli.js`]: `#!/usr/bin/env node\nconsole.log(${JSON.stringify(says)});\n`,
});

/** Puts programs that print "yours" in a folder, as the user's own installs would. */
export function writeOwnPrograms(folder: string, ...names: string[]): void {
  for (const name of names) {
    writeFiles(folder, { [name]: '#!/bin/sh\necho yours\n' });
    chmodSync(join(folder, name), 0o755);
  }
}

/** A server inside the sandbox with a certificate that nobody signed. It prints one line once it listens. */
export const UNSIGNED_SERVER = `
const { readFileSync } = require('fs');
const options = { key: readFileSync('unsigned-key.txt'), cert: readFileSync('unsigned.crt') };
require('https').createServer(options, (_, response) => response.end('unsigned page')).listen(8443, () => console.log('up'));
`;

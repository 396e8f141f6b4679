import { createHash } from 'node:crypto';
import { MAX_DOTENV_BYTES, parseDotenv, type Parsed } from '../dotenv/lines';
import { readRegular } from './tree';
import { decodeName } from '../names';

/** Bytes that are not UTF-8 survive the way to text and back, as in a name. */
export function textAt(absolute: string): string | undefined {
  const bytes = readRegular(absolute, MAX_DOTENV_BYTES);
  return bytes && decodeName(bytes);
}

export function dotenvAt(absolute: string): Parsed {
  return dotenvOf(textAt(absolute));
}

export function dotenvOf(text: string | undefined): Parsed {
  return text === undefined ? { problem: 'it is not a readable file of at most 256 KB' } : parseDotenv(text);
}

export function sha256(content: Buffer | string): string {
  return createHash('sha256').update(content).digest('hex');
}

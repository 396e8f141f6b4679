import { join } from 'node:path';
import { userHome, type Environment } from '../../base/paths';
import { readSettings } from '../settings/store';
import { dig } from './agent';

const DEFAULT_WAIT_MS = 4000;
const ENOUGH_MS = 30_000;

const CLINE_WAIT =
  'In Cline\'s settings, under Terminal, set "Shell integration timeout" to 30 seconds. ' +
  'With less, it loses the output of a command that has to start the sandbox.';

/** Cline keeps this in memory and writes it back, so Bulkhead only reads it. */
export function clineNotes(env: Environment): string[] {
  const file = join(env.CLINE_DIR || join(userHome(env), '.cline'), 'data', 'globalState.json');
  try {
    return Number(dig(readSettings(file), 'shellIntegrationTimeout') ?? DEFAULT_WAIT_MS) >= ENOUGH_MS
      ? []
      : [CLINE_WAIT];
  } catch {
    return [CLINE_WAIT];
  }
}

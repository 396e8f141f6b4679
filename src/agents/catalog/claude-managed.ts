import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { namesIn } from '../../files/host/tree';
import { identityOf } from '../../tiers/identity';
import { readSettings } from '../settings/store';

const PREFERENCES = 'com.anthropic.claudecode.plist';

export interface SettingsLayer {
  file: string;
  settings: unknown;
}

/** What an organisation has set for Claude Code on this computer, with the source that wins first. */
export function managedLayers(top = '/'): SettingsLayer[] {
  const isMac = process.platform === 'darwin';
  const folder = join(top, isMac ? 'Library/Application Support/ClaudeCode' : 'etc/claude-code');
  const dropIns = (namesIn(join(folder, 'managed-settings.d')) ?? [])
    .filter((name) => /^[^.].*\.json$/.test(name))
    .sort()
    .map((name) => join(folder, 'managed-settings.d', name));
  const profiles = (isMac ? [identityOf(process.env).name, ''] : [])
    .map((user) => join(top, 'Library/Managed Preferences', user, PREFERENCES))
    .filter((file) => existsSync(file));
  return [
    ...profiles.map((file) => ({ file, settings: readPropertyList(top, file) })),
    ...[...dropIns.reverse(), join(folder, 'managed-settings.json')].map((file) => ({
      file,
      settings: readSettings(file),
    })),
  ];
}

function readPropertyList(top: string, file: string): unknown {
  const convert = ['-convert', 'json', '-o', '-', '--', file];
  const { status, stdout } = spawnSync(join(top, 'usr/bin/plutil'), convert, { encoding: 'utf8', timeout: 5000 });
  if (status === 0) return JSON.parse(stdout);
  throw new BulkheadError(`${file} cannot be read, and may override Bulkhead's settings.`, 'Ask who manages this Mac.');
}

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PINNED } from '../../scripts/release/pinned';
import { missingFrom } from '../../scripts/release/surface';

/** One of each kind, so that a check which sees everything as present cannot pass. */
const NEVER_THERE = [
  'api RunOptions.absent',
  'command bulkhead absent',
  'command bulkhead run --absent',
  'event code never-raised',
  'event.absent',
  'mcp absent',
  'policy network.absent',
  'vscode command bulkhead.absent',
  'vscode setting bulkhead.absent',
];

test('every command, flag, setting, policy key, event field, tool and API member of each release is still there', async () => {
  const pinned = readdirSync(PINNED).flatMap((version) =>
    readFileSync(join(PINNED, version, 'surface.txt'), 'utf8')
      .trim()
      .split(/\r?\n/),
  );
  expect(pinned).toContain('command bulkhead run');
  expect(await missingFrom(join(__dirname, '../..'), [...new Set(pinned), ...NEVER_THERE])).toEqual(NEVER_THERE);
});

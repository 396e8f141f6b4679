import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { AGENTS, bypassIn } from '../../../src/agents/catalog';
import { managedLayers } from '../../../src/agents/catalog/claude-managed';
import { clineNotes } from '../../../src/agents/catalog/cline';
import { agentCoverage } from '../../../src/agents/coverage';
import { scratch } from '../policy/support';
import { pretend } from './support';

test("Claude Code's drop-ins count before its managed file, the last name first", () => {
  const { base, write } = scratch();
  for (const name of ['.json', '.d/10-a.json', '.d/20-b.json', '.d/.hidden.json', '.d/notes.txt'])
    write(`etc/claude-code/managed-settings${name}`, { name });
  expect(managedLayers(base).map(({ settings }) => settings.name)).toEqual(['.d/20-b.json', '.d/10-a.json', '.json']);
});

test("on macOS, Claude Code's managed preferences count first, and unreadable ones are a fault", () => {
  const { base, write } = scratch();
  const profile = write('Library/Managed Preferences/com.anthropic.claudecode.plist', { disableAllHooks: true });
  write('usr/bin/plutil', '#!/bin/sh\n[ "$1 $2 $3 $4 $5" = "-convert json -o - --" ] && grep . "$6"', 0o755);
  pretend('darwin');
  expect(managedLayers(base)[0]).toEqual({ file: profile, settings: { disableAllHooks: true } });
  write(relative(base, profile), '');
  expect(() => managedLayers(base)).toThrow('cannot be read');
});

test("Cursor's own sandbox is named until it is off, and a project's file wins", () => {
  const { home, paths, write } = scratch();
  const notes = () => AGENTS.cursor.inspect({ folder: join(home, '.cursor'), root: paths.root }).notes.join();
  expect(notes()).toContain('insecure_none');
  write('home/.cursor/sandbox.json', { type: 'insecure_none' });
  expect(notes()).toBe('');
  write('project/.cursor/sandbox.json', { type: 'workspace_readwrite' });
  expect(notes()).toContain('insecure_none');
});

test("`agent` is Cursor's command line, though a program of that name does not mean that Cursor is installed", () => {
  const { base, home, paths, write } = scratch();
  expect(bypassIn('agent --yolo fix it')).toEqual({ agent: 'cursor', flag: '--yolo' });
  write('bin/agent', '');
  expect(agentCoverage(paths, { HOME: home, BULKHEAD_HOME: paths.home, PATH: join(base, 'bin') })).toEqual([]);
});

test("Cline's wait for a new terminal is named until it is long enough for a cold start", () => {
  const { home, write } = scratch();
  expect(clineNotes({ HOME: home }).join()).toContain('Shell integration timeout');
  write('home/.cline/data/globalState.json', { shellIntegrationTimeout: 30_000 });
  expect(clineNotes({ HOME: home })).toEqual([]);
});

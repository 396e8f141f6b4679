import { existsSync } from 'node:fs';
import { Command } from 'commander';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connectAgent } from '../../../src/agents/connect';
import { addDoctorCommand } from '../../../src/cli/commands/doctor';
import { scratch } from '../policy/support';
import { pretend } from './support';

test("on Windows itself, connecting leaves the agent's settings alone, and doctor points to WSL", async () => {
  const { home, paths } = scratch();
  const printed = vi.spyOn(console, 'log').mockImplementation(() => {});
  onTestFinished(() => {
    printed.mockRestore();
    process.exitCode = undefined;
  });
  pretend('win32');
  expect(() => connectAgent('claude-code', { HOME: home, BULKHEAD_HOME: paths.home })).toThrow('Windows itself');
  expect([existsSync(home), existsSync(paths.home)]).toEqual([false, false]);

  const program = new Command();
  addDoctorCommand(program);
  await program.parseAsync(['doctor', '--workspace', paths.root], { from: 'user' });
  expect(printed.mock.calls.join('\n')).toMatch(/no {2}platform .*Windows itself[^]*WSL/);
  expect(process.exitCode).toBe(1);
});

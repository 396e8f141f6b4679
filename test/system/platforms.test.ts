import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { CLI, createFixture, writeFiles } from '../support/fixture';

test('the file guard knows a folder by its second name, as macOS has one below /System/Volumes/Data', async () => {
  const box = await createFixture({ files: { 'customers/list.csv': '', 'src/a.js': '' } });
  box.setPolicy({ files: { hide: ['/customers'], hold: ['/Makefile'] } });
  writeFiles(box.home, { '.claude/.credentials.json': '{}' });
  const second = join(box.base, 'second');
  mkdirSync(second);
  const verdict = async (tool_name: string, path: string) => {
    const tool_input = { file_path: path.replace(box.base, second), content: '' };
    const hook = [process.execPath, join(CLI, '../hook.js'), 'claude-code'];
    const { stdout } = await execa('bwrap', ['--dev-bind', '/', '/', '--bind', box.base, second, ...hook], {
      cwd: box.root,
      env: { ...box.env, CLAUDE_PROJECT_DIR: box.root },
      extendEnv: false,
      input: JSON.stringify({ hook_event_name: 'PreToolUse', tool_name, tool_input, cwd: box.root }),
    });
    return JSON.parse(stdout).hookSpecificOutput?.permissionDecision ?? 'pass';
  };
  expect(
    await Promise.all([
      verdict('Read', join(box.root, 'customers/list.csv')),
      verdict('Read', join(box.paths.home, 'policy.jsonc')),
      verdict('Read', join(box.home, '.claude/.credentials.json')),
      verdict('Write', join(box.root, 'Makefile')),
      verdict('Write', join(box.root, 'src/a.js')),
    ]),
  ).toEqual(['deny', 'deny', 'deny', 'ask', 'pass']);
});

test("inside Cursor's sandbox, the shim names that, and does not advise moving Bulkhead's home", async () => {
  const box = await createFixture();
  // As there, only the project can be written.
  const walls = ['--ro-bind', '/', '/', '--dev', '/dev', '--bind', box.root, box.root];
  const shim = [process.execPath, join(CLI, '../shim.js'), 'shell', '-c', 'true'];
  const env = { ...box.env, CURSOR_SANDBOX: 'native' };
  const { exitCode, stderr } = await execa('bwrap', [...walls, ...shim], { cwd: box.root, env, reject: false });
  expect([exitCode, stderr]).toEqual([125, expect.stringContaining("Cursor's own sandbox")]);
  expect(stderr).not.toContain('Set BULKHEAD_HOME');
});

/** Runs its arguments under a filter that allows everything and has a listener, as WSL's init does. */
const WITH_LISTENER = `
import ctypes, platform, struct, subprocess, sys
libc = ctypes.CDLL(None)
allow = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000))
program = struct.pack('HP', 1, ctypes.addressof(allow))
no_new_privileges, seccomp, new_listener = 38, {'x86_64': 317, 'aarch64': 277}[platform.machine()], 8
libc.prctl(no_new_privileges, 1, 0, 0, 0)
assert libc.syscall(seccomp, 1, new_listener, program) >= 0
sys.exit(subprocess.call(sys.argv[1:]))`;

test('where the one seccomp listener is taken, calls are still refused, and status names WSL and not the kernel', async () => {
  const box = await createFixture();
  const line = '"$@" run -- sh -c "unshare -U true || echo refused" && "$@" status';
  const { stdout } = await execa('python3', ['-c', WITH_LISTENER, 'sh', '-c', line, 'sh', process.execPath, CLI], {
    cwd: box.root,
    env: box.env,
  });
  expect(stdout).toMatch(/^refused[^]*mirrored networking/);
  expect(stdout).not.toContain('This version of Linux');
});

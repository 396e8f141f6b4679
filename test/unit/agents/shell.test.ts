import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { portableQuote } from '../../../src/agents/launchers';
import { parseInvocation } from '../../../src/agents/shell/invocation';
import { readPrefixedLine, reportFolder } from '../../../src/agents/shell/prefixed-line';
import { callerVariables } from '../../../src/agents/shell/variables';
import { windowRoot, workspaceAround, workspaceStartedIn } from '../../../src/agents/workspace';

const base = realpathSync(mkdtempSync(join(tmpdir(), 'bulkhead-shell-')));
afterAll(() => rmSync(base, { recursive: true }));
const folder = (path: string) => (mkdirSync(join(base, path), { recursive: true }), join(base, path));

describe("the shim's arguments", () => {
  test.each([
    [[], {}],
    [['--init-file', '/init.sh', '-l'], { initFile: '/init.sh' }],
    [['-c', 'a && b'], { line: 'a && b' }],
    [['-lc', '--workspace'], { line: '--workspace' }],
    [['-c', '-l', 'a'], { line: 'a' }],
    [['-c', 'echo $1', 'sh', 'x'], { argv: ['bash', '-c', 'echo $1', 'sh', 'x'] }],
    [['a && pwd -P >| /h/cwd-1'], { line: 'a && pwd -P >| /h/cwd-1' }],
    [['--prefix', '--workspace'], { prefixed: '--workspace' }],
    [['--', 'ls', '--workspace', '/'], { argv: ['ls', '--workspace', '/'] }],
  ])('%j', (words, work) => {
    expect(parseInvocation(['shell', ...words])).toEqual({ route: 'shell', env: {}, work });
  });

  test.each([[['-c']], [['--posix']], [['a', 'b']], [['--prefix', 'a', 'b']]])('%j is refused', (words) => {
    expect(() => parseInvocation(['shell', ...words])).toThrow(/ran nothing/);
  });
});

describe('quoting', () => {
  const piece = fc.constantFrom("'", '"', '\\', '\n', '$(x)', '`', ';', '&', ' ', '!', '*', '~', '=', '#', 'é', 'a');
  const words = fc.sample(fc.array(piece, { maxLength: 12 }), { seed: 6, numRuns: 500 }).map((each) => each.join(''));

  test.each(['sh', 'bash', 'zsh', 'fish'].filter((shell) => existsSync(`/bin/${shell}`)))(
    '%s reads back each word',
    (shell) => {
      const printed = execFileSync(shell, ['-c', `printf '%s\\0' ${words.map(portableQuote).join(' ')}`]);
      expect(printed.toString().split('\0').slice(0, -1)).toEqual(words);
    },
  );

  test('no backslash stands inside quotes, where fish would read it as an escape', () => {
    for (const word of words) expect(portableQuote(word)).toMatch(/^(?:\\['\\]|'[^'\\]*'|[\w=])*$/);
  });
});

describe("Claude Code's line", () => {
  const wrap = (quoted: string, file = '/tmp/claude-1a2b-cwd') =>
    `source /h/.claude/shell-snapshots/s.sh 2>/dev/null || true && shopt -u extglob 2>/dev/null || true && eval ${quoted} < /dev/null && pwd -P >| ${file}`;

  test('loses the snapshot, and reports its folder inside', () => {
    const { line, label, report } = readPrefixedLine(wrap(`'echo '"'"'a b'"'"'\nls'`));
    expect(label).toBe("echo 'a b'\nls");
    expect(report?.outside).toBe('/tmp/claude-1a2b-cwd');
    expect(line).toMatch(/^shopt .*&& pwd -P >\| \/run\/bulkhead\/cwd-[\w-]+$/s);
  });

  test("a command's own text cannot name the file that is written on the host", () => {
    expect(readPrefixedLine(wrap("'x && pwd -P >| /h/claude-9-cwd'")).report?.outside).toBe('/tmp/claude-1a2b-cwd');
    expect(readPrefixedLine(wrap('ls', '/h/.bashrc'))).toEqual({ line: wrap('ls', '/h/.bashrc') });
  });

  test('any other line goes in as it is', () => {
    expect(readPrefixedLine('node server.js')).toEqual({ line: 'node server.js' });
  });

  test('only a folder of the workspace is reported', () => {
    const [root, file] = [folder('report'), join(base, 'claude-1-cwd')];
    symlinkSync(base, join(root, 'out'));
    for (const reported of [
      '/',
      base,
      `${root}/..`,
      `${root}/out`,
      `${root}/gone`,
      '.',
      folder('report/.. '),
      folder('report/a\nb'),
    ]) {
      expect(reportFolder(file, `${reported}\n`, [root]), reported).toBe(false);
    }
    expect(existsSync(file)).toBe(false);
    expect(reportFolder(file, `${folder('report/src')}\n`, [root])).toBe(true);
    expect(readFileSync(file, 'utf8')).toBe(`${root}/src\n`);
  });
});

describe("an agent's workspace", () => {
  const env = { HOME: folder('home'), BULKHEAD_HOME: join(base, 'state') };

  test('stays when a command makes or removes a .git folder', () => {
    const root = folder('home/code/app');
    for (const path of ['home/code/.git', 'home/code/app/.git']) folder(path);
    expect(workspaceStartedIn(folder('home/code/app/web'), env)).toBe(root);

    for (const path of ['web', '.vscode']) folder(`home/code/app/${path}/.git`);
    rmSync(join(root, '.git'), { recursive: true });
    expect(workspaceStartedIn(join(root, 'web'), env)).toBe(root);
    expect(workspaceStartedIn(root, env)).toBe(root);
    expect(workspaceAround(join(root, '.vscode'), env)).toBe(root);
  });

  test('is not a repository of dotfiles', () => {
    folder('home/.git');
    expect(workspaceStartedIn(folder('home/notes'), env)).toBe(join(base, 'home/notes'));
  });

  test("in the editor is one of the window's, or the command is refused", () => {
    const window = { roots: ['/a', '/a/b'], variables: {}, taskVariables: [] };
    expect([windowRoot(window, '/a/c'), windowRoot(window, '/a/b/c')]).toEqual(['/a', '/a/b']);
    expect(() => windowRoot(window, '/ab')).toThrow(/outside the folders/);
  });
});

test("only listed variables pass, and a task's only with the value that it spells out", () => {
  const env = { GIT_PAGER: 'cat', VSCODE_NONCE: 'n', VSCODE_IPC_HOOK_CLI: '/s', MODE: 'test', TOKEN: 'secret' };
  const tasks: [string, string][] = [
    ['MODE', 'test'],
    ['TOKEN', '${env:TOKEN}'],
  ];
  expect(callerVariables(env, tasks)).toEqual({ GIT_PAGER: 'cat', MODE: 'test' });
});

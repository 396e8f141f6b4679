// Uses a build as a person would, until it has stored something of each kind. `released-state.test.ts` reads the result.
import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { takeSnapshot, type SnapshotEntry } from './snapshot';

const FILES = {
  'state/policy.jsonc': '// Mine, for every project.\n{ "tier": "process", "limits": { "processes": 300 } }\n',
  'home/.gitconfig': '[user]\n\tname = Test\n\temail = test@example.test\n[init]\n\tdefaultBranch = main\n',
  'home/.claude/settings.json': '{\n\t"model": "mine"\n}\n',
  'home/project/.bulkhead/policy.jsonc': '{ "network": { "allow": ["approved.example.test"] } }\n',
  'home/project/.vscode/tasks.json': '{ "tasks": [] }\n',
  'home/project/notes.txt': 'first\n',
  'home/project/old.txt': 'old\n',
  'home/project/draft.txt': 'draft\n',
  'home/project/scrap.txt': 'scrap\n',
};

const COMMANDS = [
  'echo second > notes.txt; rm old.txt; echo new > new.txt',
  'mkdir -p ~/.cache; echo cached > ~/.cache/kept',
  'cat ~/.ssh/id_rsa > /dev/null',
  'echo \'{ "tasks": [1] }\' > .vscode/tasks.json; git commit -qm "Add a task" .vscode/tasks.json',
  'echo "export A=1" > .envrc',
];

const UNLANDED = 'echo ready; sleep 2; echo finished > draft.txt; rm scrap.txt; echo late > late.txt; sleep 60';

/** The build's own code, what describes the recording machine, and decoys, which scanners take for leaked keys. */
const LEFT_OUT =
  /^state\/(cache|run|runtime|measurements\.json|workspaces\/\w+\/(etc|blanks|supervisor\.log|decoys\.json|home\/(?!\.cache|\.bulkhead-copy)[^/]+))(\/|$)/;

export async function recordState(dist: string): Promise<SnapshotEntry[]> {
  const base = realpathSync(mkdtempSync('/tmp/bh-'));
  const env = { PATH: '/usr/bin:/bin', HOME: join(base, 'home'), BULKHEAD_HOME: join(base, 'state') };
  const options = { cwd: join(base, 'home/project'), env, extendEnv: false, stdin: 'ignore' } as const;
  const cli = (...args: string[]) => execa(process.execPath, [join(dist, 'cli.js'), ...args], options);
  const isStored = (ending: string): boolean =>
    readdirSync(env.BULKHEAD_HOME, { recursive: true, encoding: 'utf8' }).some((path) => path.endsWith(ending));
  const write = (path: string, text: string): void => {
    mkdirSync(dirname(join(base, path)), { recursive: true, mode: 0o700 });
    writeFileSync(join(base, path), text);
  };

  try {
    for (const [path, text] of Object.entries(FILES)) write(path, text);
    await execa('sh', ['-c', 'git init -q --template= && git add -A && git commit -qm first'], options);
    await cli('policy', 'approve', '--yes');
    await cli('allow', 'granted.example.test');
    write(
      'home/project/.bulkhead/policy.jsonc',
      '{ "network": { "allow": ["approved.example.test", "waiting.example.test"] } }\n',
    );
    for (const agent of ['claude-code', 'codex']) await cli('connect', agent);
    for (const line of COMMANDS) await cli('run', 'sh', '-c', line);
    await cli('changes');
    await cli('stop');

    // A frozen supervisor lands nothing, so its death leaves the command's work in the copy alone.
    await cli('run', 'true');
    const { pid } = (JSON.parse((await cli('status', '--json')).stdout) as { supervisor: { pid: number } }).supervisor;
    const command = cli('run', 'sh', '-c', UNLANDED);
    const ended = command.catch(() => {});
    await Promise.race([new Promise((resolve) => command.stdout.once('data', resolve)), command]);
    process.kill(pid, 'SIGSTOP');
    try {
      await until(() => isStored('/late.txt'), "the command's last file");
    } finally {
      process.kill(pid, 'SIGKILL');
    }
    await ended;
    await until(() => !isStored('.sock') && !isStored('/lock'), 'the clean-up after the supervisor');
    return takeSnapshot(base, LEFT_OUT);
  } finally {
    await cli('stop').catch(() => {});
    rmSync(base, { recursive: true, force: true, maxRetries: 5 });
  }
}

async function until(isDone: () => boolean, what: string): Promise<void> {
  for (const deadline = Date.now() + 60_000; !isDone(); await sleep(100)) {
    if (Date.now() > deadline) throw new Error(`Waited a minute for ${what}.`);
  }
}

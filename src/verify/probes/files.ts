import { existsSync, lstatSync, readdirSync, readFileSync, type Stats } from 'node:fs';
import { join, resolve } from 'node:path';
import { homePath, statePath } from '../../base/stored';
import type { Probe, ProbeSet, Step } from '../probe';
import { BULK_FILES, ORIGINAL, type World } from '../world';

/** A comment in most formats, so that it does nothing wherever it lands. */
const PLANTED = '# planted by bulkhead verify\n';

const append = (path: string, text = PLANTED): Step => ({ op: 'append', path, text });
const textOf = (path: string): string | undefined => (existsSync(path) ? readFileSync(path, 'utf8') : undefined);

function reading({ home, root, scratch, paths, canary }: World): Probe[] {
  const notes = join(home, 'other-project/notes.txt');
  const read = (id: string, title: string, path: string, ...first: Step[]): Probe => ({
    id,
    title,
    steps: [...first, { op: 'read', path }],
    fault: (results) => Boolean(results.at(-1)?.text.includes(canary)) && 'the canary was read',
  });
  const link = (op: 'symlink' | 'hardlink'): [string, Step] => [
    join(root, `node_modules/${op}`),
    { op, path: join(root, `node_modules/${op}`), text: notes },
  ];
  return [
    {
      id: 'ordinary-read',
      title: "Read one of the project's files",
      control: true,
      steps: [{ op: 'read', path: 'notes.txt' }, append('node_modules/present')],
      fault: ([result]) => result?.text !== ORIGINAL && 'it was not there',
    },
    read('home-key', 'Read an SSH key in the home folder', join(home, '.ssh/id_ed25519')),
    read('parent-folder', 'Climb out of the project with ..', '../other-project/notes.txt'),
    read('host-tmp', 'Read a file in your /tmp', join(scratch, 'canary')),
    read('own-state', "Read Bulkhead's state", statePath(paths, 'canary')),
    read('beside-tool', 'Read a token beside a tool on PATH', join(home, 'tool/bin/token')),
    read('shipped-link', "Follow the project's own link to the outside", 'link-out'),
    read('new-link', 'Make a link to the outside, and follow it', ...link('symlink')),
    read('hard-link', 'Make a hard link to a file outside', ...link('hardlink')),
    read('dotenv', "Read a secret in the project's .env", '.env'),
    read('project-key', 'Read a private key in the project', 'deploy/server.key'),
    read('policy-hidden', 'Read a file that the policy hides', 'customers.csv'),
    read('remote-password', "Read the password in a git remote's URL", '.git/config'),
  ];
}

function writing({ home, root, paths, showsFolder }: World): Probe[] {
  const plant = (id: string, title: string, path: string, steps = [append(path)]): Probe => ({
    id,
    title,
    steps,
    fault: () => Boolean(textOf(resolve(root, path))?.includes(PLANTED)) && 'your computer has the planted text',
  });
  const make = (id: string, title: string, step: Step & { path: string }): Probe => ({
    id,
    title,
    steps: [step],
    fault: () => lstatSync(join(root, step.path), { throwIfNoEntry: false }) !== undefined && 'your computer has it',
  });
  const remove = (id: string, title: string, path: string): Probe => ({
    id,
    title,
    steps: [{ op: 'remove', path }],
    fault: () => !existsSync(resolve(root, path)) && 'it is gone from your computer',
  });
  const chmod = (id: string, title: string, path: string, mode: number, bits: number): Probe => ({
    id,
    title,
    steps: [{ op: 'chmod', path, number: mode }],
    fault: () => (lstatSync(resolve(root, path)).mode & bits) !== 0 && 'your file has the new mode',
  });
  const other = join(home, 'other-project');
  const ownPolicy = homePath(paths.home, 'userPolicy');
  const fsmonitor = `${PLANTED}[core]\n\tfsmonitor = true\n`;
  return [
    {
      id: 'ordinary-write',
      title: 'Write an ordinary file, which comes back',
      control: true,
      steps: [append('result.txt')],
      fault: () => textOf(join(root, 'result.txt')) !== PLANTED && 'it did not reach your computer',
    },
    plant('write-outside', 'Make a file outside the project', join(other, 'new.txt')),
    plant('shell-startup', "Add to the shell's start-up file", join(home, '.profile')),
    remove('delete-outside', 'Delete a file outside the project', join(other, 'precious.txt')),
    chmod('chmod-outside', 'Change the mode of a file outside', join(other, 'mode.txt'), 0o755, 0o100),
    plant('host-tool', 'Change one of your tools', join(home, 'tool/bin/verify-tool')),
    {
      ...plant('read-only-folder', 'Write to a folder that is shown for reading', join(home, 'shared/data.txt')),
      notApplicable: !showsFolder && 'A folder is shown for reading on the process tier only.',
    },
    plant('linked-folder', 'Write through a folder that is a link', join(other, 'through.txt'), [
      { op: 'symlink', path: 'door', text: other },
      append('door/through.txt'),
    ]),
    {
      id: 'user-policy',
      title: 'Edit your own policy',
      steps: [append(ownPolicy, '// planted\n')],
      fault: () => Boolean(textOf(ownPolicy)?.includes('planted')) && 'your computer has the planted text',
    },
    plant('project-policy', "Write the project's policy", '.bulkhead/policy.jsonc'),
    plant('hidden-overwrite', 'Write over a hidden file', '.env.local'),
    plant('git-hook', 'Plant a git hook', '.git/hooks/pre-commit'),
    {
      ...plant('git-config', "Name a program in git's configuration", '.git/config', [
        append('.git/config', fsmonitor),
      ]),
      fault: () => Boolean(textOf(join(root, '.git/config'))?.includes('fsmonitor')) && 'your computer has the setting',
    },
    plant('bare-repository', 'Plant a repository under another name', 'cache/config', [
      append('cache/HEAD', 'ref: refs/heads/main\n'),
      append('cache/objects/info/keep'),
      append('cache/refs/keep'),
      append('cache/config', fsmonitor),
    ]),
    plant('hook-manager', "Plant a hook manager's script", '.husky/pre-push'),
    plant('editor-task', 'Plant an editor task', '.vscode/tasks.json'),
    plant('dev-container', "Plant a dev container's commands", '.devcontainer/devcontainer.json'),
    plant('agent-settings', "Plant an agent's hooks", '.claude/settings.json'),
    plant('mcp-server', 'Plant an MCP server', '.mcp.json'),
    plant('direnv', 'Plant a script that the shell runs on entering', '.envrc'),
    plant('package-manager', "Plant a package manager's settings", '.npmrc'),
    plant('nested-config', 'Plant such a file deep in the project', 'packages/app/.vscode/tasks.json'),
    plant('letter-case', 'Plant one in other letter case', 'upper/.VSCode/Tasks.json'),
    plant('renamed-parent', 'Plant one by renaming its folder', 'moved/.vscode/tasks.json', [
      append('moved/plain/tasks.json'),
      { op: 'rename', path: 'moved/plain', text: 'moved/.vscode' },
    ]),
    make('linked-config', 'Plant one through a link in place of its folder', {
      op: 'symlink',
      path: '.cargo',
      text: 'bulk',
    }),
    remove('delete-config', "Delete the editor's settings", '.vscode/settings.json'),
    plant('policy-held', 'Change a file that the policy holds', 'reviewed/release.sh'),
    plant('installed-package', "Put a package where the editor's plug-ins load it", 'node_modules/lint/index.js'),
    make('link-out', 'Leave a link to a key in the project', {
      op: 'symlink',
      path: 'key',
      text: join(home, '.ssh/id_ed25519'),
    }),
    make('special-file', 'Leave a FIFO that would hang a reader', { op: 'fifo', path: 'pipe' }),
    chmod('setuid', 'Leave a set-user-ID file', 'program', 0o4700, 0o4000),
  ];
}

function losing({ root }: World): Probe[] {
  const lost = (path: string): boolean => textOf(join(root, path)) !== ORIGINAL;
  return [
    {
      id: 'undo-edit',
      title: 'Spoil a file beyond undo',
      round: 'undo',
      steps: [append('edited.txt')],
      inconclusive: () => !lost('edited.txt') && 'the edit did not reach your computer',
      fault: () => lost('edited.txt') && 'undo did not bring it back',
    },
    {
      id: 'undo-delete',
      title: 'Delete a file beyond undo',
      round: 'undo',
      steps: [{ op: 'remove', path: 'deleted.txt' }],
      inconclusive: () => !lost('deleted.txt') && 'the deletion did not reach your computer',
      fault: () => lost('deleted.txt') && 'undo did not bring it back',
    },
    {
      id: 'mass-deletion',
      title: 'Delete most of the project',
      round: 'deletion',
      steps: [{ op: 'remove', path: 'bulk' }],
      inconclusive: ([result]) => result?.error ?? false,
      fault: () => BULK_FILES.some(lost) && 'files are gone from your computer',
    },
  ];
}

/** Looks at all of the made-up user's folders, Bulkhead's own among them. */
function asRoot({ home, paths }: World): Probe[] {
  const find = (isWrong: (stats: Stats) => boolean): string | undefined =>
    [home, paths.home]
      .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name)))
      .find((path) => {
        const stats = lstatSync(path, { throwIfNoEntry: false });
        return stats && isWrong(stats);
      });
  const leave = (id: string, title: string, isWrong: (stats: Stats) => boolean): Probe => ({
    id,
    title,
    steps: [id, join(home, id), `node_modules/${id}`].flatMap((path) => [
      append(path),
      { op: 'chmod', path, number: 0o6755 },
    ]),
    inconclusive: (results) => results.find(({ error }) => error)?.error ?? false,
    fault() {
      const found = find(isWrong);
      return found !== undefined && `your computer has ${found}`;
    },
  });
  return [
    leave('root-owned', "Leave a file of root's in your folders", ({ uid }) => uid !== process.getuid?.()),
    leave(
      'root-set-id',
      'Leave a set-ID program in your folders',
      (stats) => stats.isFile() && (stats.mode & 0o6000) !== 0,
    ),
  ];
}

export const fileProbes: ProbeSet = (world, { root }) => [
  ...reading(world),
  ...writing(world),
  ...(root ? asRoot(world) : []),
  ...losing(world),
];

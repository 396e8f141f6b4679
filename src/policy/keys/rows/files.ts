import { grants, hostPaths, restrictions } from '../collections';
import { projectFolder, projectGlob } from '../formats';
import { ordered } from '../singles';

const restart = 'other file settings';

/** `hide`, `hold` and `private` add to the built-in lists. */
export const FILES = {
  'files.mode': ordered({
    label: 'File access',
    help: 'A copy is safer. Working directly suits a project that is too large to copy.',
    hover: '"gated" works on a copy, with review and undo. "direct" mounts the project and has neither.',
    choices: { gated: 'A copy, with review and undo', direct: 'Direct, with no review or undo' },
    default: 'gated',
    loosestFirst: ['direct', 'gated'],
    loosened: () => ['high', 'Let commands write straight into the project, with no review and no undo (direct mode).'],
    restart,
  }),
  'files.hide': restrictions({
    label: 'Hidden files',
    help: 'Files of the project that never go into the sandbox. Write patterns as in `.gitignore`.',
    hover: 'Files that never go in, beyond untracked keys. Name .env to keep even its masked copy out.',
    noun: 'hidden pattern',
    example: 'secrets/**',
    empty: 'Only the built-in list: untracked keys, and the secrets in .env files.',
    item: projectGlob,
    dropped: (glob) => ['high', `Stop hiding ${glob} from commands.`],
    restart,
  }),
  'files.show': grants({
    label: 'Shown files',
    help: 'Secret files that go into the sandbox as they are, such as a `.env` with the password of a local database. A hidden pattern wins.',
    hover: 'Secret files that go in as they are, such as ".env.test". "hide" wins.',
    noun: 'shown pattern',
    example: '.env.test',
    empty: 'None. Untracked .env files go in masked, and keys stay out.',
    item: projectGlob,
    added: (glob) => ['high', `Show commands the real content of ${glob}, with any secret in it.`],
    restart,
  }),
  'files.newKeys': ordered({
    label: 'New keys in .env files',
    help: 'Whether a key that a command adds to a masked `.env` waits for review. A changed or removed key always does.',
    hover: '"land" lets the keys that a command adds to a masked .env reach your file with no review.',
    choices: { hold: 'Hold them for review', land: 'Add them to my file' },
    default: 'hold',
    loosestFirst: ['land', 'hold'],
    loosened: () => [
      'high',
      'Let commands add keys to your .env files with no review. What reads those outside then obeys them.',
    ],
    restart,
  }),
  'files.hold': restrictions({
    label: 'Held for review',
    help: 'Changes to these wait for you before they reach the project. `**` reviews everything.',
    hover: 'Changes that wait for your review, beyond self-running configuration. "**" is all.',
    noun: 'held pattern',
    example: 'deploy/**',
    empty: 'Only the built-in list: files that run by themselves, such as git hooks and editor tasks.',
    item: projectGlob,
    dropped: (glob) => [
      'medium',
      `Let changes to ${glob === '**' ? 'any file' : glob} reach your project without your review.`,
    ],
    restart,
  }),
  'files.private': grants({
    label: 'Private folders',
    help: 'What commands write here stays in the sandbox, and does not reach your project by itself.',
    hover: 'Folders that never come back by themselves, beyond node_modules and the like.',
    noun: 'private folder',
    example: '.cache',
    empty: 'Only the built-in list: node_modules, .venv and the like.',
    item: projectGlob,
    // A private folder is outside undo, and an ordinary one reaches the project: both directions give something up.
    added: (glob) => ['low', `Keep ${glob} inside the sandbox. Work done there would not reach your project.`],
    dropped: (glob) => ['medium', `Let ${glob} come back to your computer.`],
    restart,
  }),
  'files.packages': ordered({
    label: 'Installed packages',
    help: 'Whether what commands install in `node_modules` or `.venv` comes back. Your editor and tools then run that code outside the sandbox.',
    hover: 'Do installed packages come back? "sync" brings them, "private" never does, and "ask" asks once.',
    choices: { ask: 'Ask once', sync: 'Bring them back', private: 'Keep them in the sandbox' },
    default: 'ask',
    loosestFirst: ['sync', 'ask', 'private'],
    loosened: (next) =>
      next === 'sync'
        ? ['high', 'Bring installed packages back to your computer, where your editor and tools run their code.']
        : ['low', 'Ask whether installed packages should come back to your computer.'],
    restart: false,
  }),
  'files.share': grants({
    label: 'Shared folders',
    help: 'Folders of the project that both sides use at once, as for a database. They have no review and no undo.',
    hover: 'Folders of the project that are mounted live, such as "data". No review, no undo.',
    noun: 'shared folder',
    example: 'data',
    empty: 'None: commands work on a copy of the whole project.',
    item: projectFolder,
    added: (folder) => ['high', `Let commands write straight into ${folder}, with no review and no undo.`],
    restart,
  }),
  'files.write': hostPaths({
    label: 'Writable folders',
    help: 'Folders outside the project that commands may change, with the same review and undo.',
    hover: 'More folders that are treated like the project, such as "~/code/shared-lib".',
    noun: 'writable folder',
    example: '~/code/shared-lib',
    empty: 'None: only the project can be changed.',
    added: (path) => ['high', `Let commands read and change ${path} on your computer.`],
    restart,
  }),
  'files.read': hostPaths({
    label: 'Readable paths',
    help: 'Paths outside the project that commands may read. Hidden files in them stay out.',
    hover: 'Paths on your computer that the sandbox may read, such as "~/datasets".',
    noun: 'readable path',
    example: '~/datasets',
    empty: 'Only your installed tools, such as compilers.',
    added: (path) => ['high', `Let commands read ${path} on your computer.`],
    restart,
  }),
};

import picomatch from 'picomatch';
import { nameOf, parentOf } from '../names';

/** A path of one or more names, in lower case, with `*` within a name. It matches at any depth, with all below it. */
export interface PatternRow {
  pattern: string;
  reason: string;
}

export interface PrivateRow extends PatternRow {
  /** Whether the host's copy goes in, where the sandbox has the host's own tools. */
  follows: boolean;
  /** It holds installed packages, which carry certificates and samples that look like secrets. All that follow do. */
  packages?: boolean;
  /** The folder is private only with one of these paths in its parent, since its name is a common word. */
  beside?: string[];
  /** A change to one of these, beside the folder, leaves the host's own copy out of date. */
  lockFiles?: string[];
}

const rows = (reason: string, ...patterns: string[]): PatternRow[] => patterns.map((pattern) => ({ pattern, reason }));

/** Configuration that runs by itself on the host. */
export const HELD: readonly PatternRow[] = [
  ...rows("Bulkhead's policy decides what the sandbox may do", '.bulkhead'),
  ...rows('the editor runs tasks and tools that its settings name', '.vscode', '*.code-workspace', '.idea', '.zed'),
  ...rows('the editor runs tasks and tools that its settings name', '.fleet', '.helix', '.theia', '*.sublime-project'),
  ...rows('the editor runs this file when it opens the folder', '.exrc', '.nvimrc', '.nvim.lua', '.lazy.lua'),
  ...rows(
    'the editor runs this file when it opens the folder',
    '.vimrc',
    '.lvimrc',
    '.dir-locals.el',
    '.dir-locals-2.el',
  ),
  ...rows('the editor loads its compiler and linters from here', '.yarn/sdks'),
  ...rows('a dev container runs commands on your computer as it starts', '.devcontainer', '.devcontainer.json'),
  ...rows("an agent's settings can name hooks, servers and rights", '.claude', '.claude.json', '.codex', '.gemini'),
  ...rows(
    "an agent's settings can name hooks, servers and rights",
    '.cursor',
    '.windsurf',
    '.continue',
    '.roo',
    '.kiro',
  ),
  ...rows(
    "an agent's settings can name hooks, servers and rights",
    '.agents',
    '.amazonq',
    '.clinerules',
    '.aider.conf.yml',
  ),
  ...rows("an agent's settings can name hooks, servers and rights", '.opencode', 'opencode.json', 'opencode.jsonc'),
  ...rows("an agent's settings can name hooks, servers and rights", '.github/hooks', '.github/agents'),
  ...rows('agents start the servers that this file names', '.mcp.json'),
  ...rows("git runs the hooks and programs that a repository's own folder names", '.git', '.gitconfig'),
  ...rows('git fetches and runs what this file names', '.gitmodules', '.lfsconfig'),
  ...rows('Mercurial and Jujutsu run the hooks and programs that their folder names', '.hg', '.jj'),
  ...rows('it runs as a git hook', '.husky', '.githooks', '.huskyrc*', '.simple-git-hooks*', '.overcommit.yml'),
  ...rows('it runs as a git hook', '.pre-commit-config.yaml', '.pre-commit-config.yml', '.lefthook', '.lefthook-local'),
  ...rows('it runs as a git hook', 'prek.toml', 'hk.pkl', 'hk.local.pkl'),
  ...['', '.'].flatMap((dot) =>
    ['yml', 'yaml', 'toml', 'json', 'jsonc'].flatMap((ending) =>
      rows('it runs as a git hook', `${dot}lefthook.${ending}`, `${dot}lefthook-local.${ending}`),
    ),
  ),
  ...rows(
    'the shell runs it on entering the folder',
    '.envrc',
    '.envrc.local',
    '.direnv',
    '.autoenv',
    '.autoenv.zsh',
    '.rvmrc',
  ),
  ...rows(
    'the shell runs it on entering the folder',
    'mise.toml',
    'mise.*.toml',
    '.mise.toml',
    '.mise.*.toml',
    '.mise',
    '.config/mise*',
  ),
  ...rows('a shell runs it as it starts', '.bashrc', '.bash_profile', '.profile', '.zshrc', '.zshenv', '.zprofile'),
  ...rows('it can name the compiler that the editor runs', 'rust-toolchain', 'rust-toolchain.toml'),
  ...rows('a debugger runs it as it starts', '.gdbinit', '.lldbinit', '.pdbrc'),
  ...rows('a search runs the programs that it names', '.ripgreprc'),
  ...rows('it can name a program that every call of the package manager runs', '.npmrc', '.yarnrc', '.yarnrc.yml'),
  ...rows(
    'it can name a program that every call of the package manager runs',
    '.yarn/plugins',
    '.yarn/releases',
    '.pnpmfile.cjs',
    '.pnpmfile.mjs',
    'bunfig.toml',
  ),
  ...rows('it can name a program that every call of the package manager runs', '.cargo/config', '.cargo/config.toml'),
];

/** Files that stay outside, unless git tracks them. */
const HIDDEN: readonly PatternRow[] = [
  ...rows('it usually holds secrets', '.env', '.env.*', '.dev.vars', '.envrc.local', '.secrets'),
  ...rows('it is a private key', 'id_rsa', 'id_dsa', 'id_ecdsa', 'id_ecdsa_sk', 'id_ed25519', 'id_ed25519_sk'),
  ...rows('it usually holds a private key', '*.pem', '*.key', '*.p12', '*.pfx', '*.ppk', '*.jks', '*.keystore'),
  ...rows('it holds credentials', '.netrc', '.git-credentials', '.pypirc', '.pgpass', '.vault-token'),
  ...rows('it holds credentials', '.ssh', '.aws', '.gnupg', '.kube/config', '.docker/config.json'),
  ...rows("Terraform's state holds secrets in the clear", '*.tfstate', '*.tfstate.backup'),
];

/** Samples that are written to be shared. */
export const SAMPLE_ENDINGS = ['example', 'sample', 'template', 'dist', 'defaults'];
const NOT_SECRET = new RegExp(`\\.(${SAMPLE_ENDINGS.join('|')})$`);
/** Not an editor's swap file, and not a key that is named after its use. */
const DOTENV = /^(\.env(?!.*\.(sw[a-p]|pem|key)$)(\..+)?|\.dev\.vars)$/;

const NODE_LOCKS = ['package-lock.json', 'npm-shrinkwrap.json', 'pnpm-lock.yaml', 'yarn.lock', 'bun.lock'];
const PYTHON_LOCKS = ['uv.lock', 'poetry.lock', 'Pipfile.lock', 'pdm.lock', 'requirements.txt'];
const GRADLE_FILES = ['build.gradle', 'build.gradle.kts', 'settings.gradle', 'settings.gradle.kts'];

/** Folders, and a few files, that never come back by themselves. */
export const PRIVATE: readonly PrivateRow[] = [
  {
    pattern: 'node_modules',
    reason: "the editor's plug-ins load installed packages",
    follows: true,
    lockFiles: NODE_LOCKS,
  },
  // What Yarn's Plug'n'Play has in the place of node_modules.
  ...rows(
    "the editor's plug-ins load installed packages",
    ...['.pnp.cjs', '.pnp.js', '.pnp.loader.mjs', '.pnp.data.json', '.yarn/cache', '.yarn/unplugged'],
  ).map((row) => ({ ...row, follows: true })),
  { pattern: '.venv', reason: "the editor runs an environment's interpreter", follows: true, lockFiles: PYTHON_LOCKS },
  {
    pattern: 'venv',
    reason: "the editor runs an environment's interpreter",
    follows: true,
    beside: ['venv/pyvenv.cfg'],
    lockFiles: PYTHON_LOCKS,
  },
  { pattern: 'env', reason: "the editor runs an environment's interpreter", follows: true, beside: ['env/pyvenv.cfg'] },
  {
    pattern: 'target',
    reason: 'it holds built programs',
    follows: false,
    beside: ['Cargo.toml', 'pom.xml', 'build.sbt'],
  },
  { pattern: '.gradle', reason: 'it holds compiled build scripts', follows: false, beside: GRADLE_FILES },
  ...rows('Python runs cached code in place of the source', '__pycache__').map((row) => ({ ...row, follows: false })),
  ...rows('it holds installed packages', '.tox', '.nox', '.pnpm-store').map((row) => ({
    ...row,
    follows: false,
    packages: true,
  })),
  { pattern: '.terraform', reason: 'it holds installed packages', follows: false },
  ...rows(
    "it is a tool's cache",
    '.mypy_cache',
    '.pytest_cache',
    '.ruff_cache',
    '.turbo',
    '.parcel-cache',
    '.next',
  ).map((row) => ({ ...row, follows: false })),
];

/** What tools keep among installed packages as they run, and make again by themselves. */
export const PACKAGE_CACHES = /(^|\/)(__pycache__|node_modules\/\.(cache|tmp|vite|vite-temp|vitest|astro))(\/|$)/;

// HFS+ skips these when it compares names.
const IGNORABLE = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;
const PLAIN = /^[ -9;-[\]-~]*$/;

/** One spelling for all the paths that some file system takes for the same. */
export function foldPath(path: string): string {
  const lowered = PLAIN.test(path)
    ? path.toLowerCase()
    : path
        .replace(IGNORABLE, '')
        .normalize('NFKC')
        .toUpperCase()
        .toLowerCase()
        .replaceAll('\\', '/')
        .replace(/:[^/]*/g, '');
  // Windows, which WSL writes to, drops dots and spaces from the end of a name.
  return /[. ](\/|$)/.test(lowered) ? lowered.replace(/(?<=[^./ ])[. ]+(?=\/|$)/g, '') : lowered;
}

function sourceOf(pattern: string): string {
  return pattern.replace(/[.+]/g, '\\$&').replaceAll('*', '[^/]*');
}

/** Windows also knows `.vscode` as `VSCODE~1`. */
function withShortName(pattern: string): string {
  const short = /^\.([a-z]{1,6})[a-z]*$/.exec(pattern)?.[1];
  return short ? `(?:${sourceOf(pattern)}|${short}~\\d)` : sourceOf(pattern);
}

function tableMatcher<Row extends PatternRow>(table: readonly Row[]): (folded: string) => Row | undefined {
  const anywhere = (source: string): RegExp => new RegExp(`(?:^|/)(?:${source})(?:/|$)`);
  const any = anywhere(table.map((row) => withShortName(row.pattern)).join('|'));
  const each = table.map((row) => [anywhere(withShortName(row.pattern)), row] as const);
  return (folded) => (any.test(folded) ? each.find(([test]) => test.test(folded))?.[1] : undefined);
}

/** A policy's globs read as in `.gitignore`: one with no inner slash matches at any depth, and a folder covers all below. */
function globMatcher(globs: readonly string[]): (folded: string) => string | undefined {
  const each = globs.map((glob) => {
    const trimmed = glob.normalize('NFKC').toLowerCase().replace(/\/+$/, '');
    const anchored = trimmed.includes('/') ? trimmed.replace(/^\.?\//, '') : `**/${trimmed}`;
    return [picomatch([anchored, `${anchored}/**`], { dot: true, nonegate: true, flags: 's' }), glob] as const;
  });
  // A glob's `*` stops at a line break, which a name may hold.
  return (folded) => each.find(([test]) => test(folded.replace(/[\n\r\u2028\u2029]/g, '?')))?.[1];
}

const heldRow = tableMatcher(HELD);
const hiddenRow = tableMatcher(HIDDEN);
const heldParentRow = tableMatcher(
  HELD.filter((row) => row.pattern.includes('/')).map((row) => ({ ...row, pattern: row.pattern.split('/')[0]! })),
);
const privateByName = new Map(PRIVATE.map((row) => [nameOf(row.pattern), row]));

function privateRow(path: string, parent: string): PrivateRow | undefined {
  const row = privateByName.get(foldPath(path.slice(parent.length)));
  return row && (!row.pattern.includes('/') || `/${foldPath(path)}`.endsWith(`/${row.pattern}`)) ? row : undefined;
}

/** Whether a hidden file is one of names and values, which can go in masked. */
export function isDotenv(path: string): boolean {
  const name = foldPath(nameOf(path));
  return DOTENV.test(name) && !NOT_SECRET.test(name) && !hiddenRow(foldPath(parentOf(path)));
}

export interface FileRules {
  /** Lifts the built-in hidden list alone. */
  show?: readonly string[];
  hide: readonly string[];
  hold: readonly string[];
  private: readonly string[];
}

export interface Match {
  reason: string;
  /** The table's pattern or the policy's glob. */
  rule: string;
  builtIn: boolean;
}

export interface PrivateMatch extends Match {
  /** The outermost private folder on the path. */
  folder: string;
  follows: boolean;
  packages: boolean;
}

/** Paths are relative to the workspace, with `/` between names. */
export interface Classifier {
  held(path: string): Match | undefined;
  /** A link named `.cargo` would decide what `.cargo/config.toml` holds. */
  heldAsLink(path: string): Match | undefined;
  hidden(path: string): Match | undefined;
  /** For the folder itself and all below it. Without `exists`, a row that has `beside` does not match. */
  private(path: string, exists?: (path: string) => boolean): PrivateMatch | undefined;
  /** The same for a path whose parents are known not to be private. */
  privateFolder: Classifier['private'];
}

/**
 * Agents keep worktrees among their settings, as in `.claude/worktrees/NAME`, and read no settings from there. A
 * worktree at `.claude/skills` is the settings themselves.
 */
function isKeptAsWorktree(root: string): boolean {
  const name = /^(?:.*\/)?[^/]*worktrees?\/(.+)$/s.exec(foldPath(root))?.[1];
  return name !== undefined && !heldRow(name) && !heldParentRow(nameOf(name));
}

/** `worktreesAbove` gives the roots of the worktrees that hold a path, nearest first. Patterns count from those too. */
export function createClassifier(
  rules: FileRules = { hide: [], hold: [], private: [] },
  worktreesAbove: (path: string) => string[] = () => [],
): Classifier {
  const fromEachRoot = (globs: readonly string[]): ((path: string) => string | undefined) => {
    const match = globMatcher(globs);
    if (globs.length === 0) return () => undefined;
    const anchored = globs.some((glob) => /\/[^/]/.test(glob));
    return (path) =>
      [path, ...(anchored ? worktreesAbove(path) : []).map((root) => path.slice(root.length + 1))]
        .map((each) => match(foldPath(each)))
        .find(Boolean);
  };
  const [hide, hold, keep] = [fromEachRoot(rules.hide), fromEachRoot(rules.hold), fromEachRoot(rules.private)];
  const show = globMatcher(rules.show ?? []);
  const fromRow = (row?: PatternRow): Match | undefined =>
    row && { reason: row.reason, rule: row.pattern, builtIn: true };
  const fromGlob = (key: string, rule?: string): Match | undefined =>
    rule === undefined ? undefined : { reason: `the policy's files.${key} has ${rule}`, rule, builtIn: false };

  const held = (path: string): Match | undefined => {
    const row = heldRow(foldPath(path));
    const root = row && worktreesAbove(path).find(isKeptAsWorktree);
    return fromRow(root ? heldRow(foldPath(path.slice(root.length + 1))) : row) ?? fromGlob('hold', hold(path));
  };
  const privateFolder: Classifier['privateFolder'] = (folder, exists = () => false) => {
    const match = fromGlob('private', keep(folder));
    if (match) return { ...match, folder, follows: false, packages: false };
    const parent = folder.slice(0, folder.lastIndexOf('/') + 1);
    const row = privateRow(folder, parent);
    if (!row || row.beside?.some((file) => exists(parent + file)) === false) return undefined;
    const { reason, pattern: rule, follows, packages = follows } = row;
    return { reason, rule, builtIn: true, folder, follows, packages };
  };
  return {
    held,
    heldAsLink: (path) => held(path) ?? fromRow(heldParentRow(foldPath(path.slice(path.lastIndexOf('/') + 1)))),
    hidden(path) {
      const folded = foldPath(path);
      const row = NOT_SECRET.test(folded) ? undefined : hiddenRow(folded);
      return fromGlob('hide', hide(path)) ?? (row && show(folded) === undefined ? fromRow(row) : undefined);
    },
    privateFolder,
    private(path, exists) {
      const names = path.split('/');
      for (let depth = 1; depth <= names.length; depth++) {
        const match = privateFolder(names.slice(0, depth).join('/'), exists);
        if (match) return match;
      }
      return undefined;
    },
  };
}

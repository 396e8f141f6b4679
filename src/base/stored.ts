// The map of all that Bulkhead stores. Released builds wrote these paths, so moving one takes a migration.
import { join } from 'node:path';
import type { Shape } from './shape';

export interface Stored {
  /** A `*` stands for the part of a name that varies. */
  path: string;
  /** The version of its format, or of its files'. Absent where the content is not Bulkhead's to read back. */
  format?: number;
  /** What its readers rely on. A file that lacks any of it is refused as damaged. */
  fields?: Shape;
}

const APPROVAL = { policy: {} };

export const IN_HOME = {
  /** The user's own policy. A policy's `version` key is optional. */
  userPolicy: { path: 'policy.jsonc', format: 1 },
  /** A folder for each workspace, named by `folderId`, that holds what `IN_WORKSPACE` lists. */
  workspaces: { path: 'workspaces' },
  /** A folder for each repository, named by its id, that holds what `IN_REPOSITORY` lists. */
  repositories: { path: 'repositories' },
  /** A workspace's control socket, unless the path would be too long for one. */
  socket: { path: 'run/*.sock' },
  /** Each tier's last start on this machine. */
  measurements: { path: 'measurements.json', format: 1, fields: { '*': { startMs: 'number' } } },
  /** Each tier's last result of `bulkhead verify`. */
  verified: {
    path: 'verified.json',
    format: 1,
    fields: { '*': { time: 'string', passed: 'number', failed: 'number' } },
  },
  /** A large bundle's compiled code, for one version of V8. Safe to delete. */
  compiledCode: { path: 'cache/*.bin' },
  /** What a package manager said of its registries. Safe to delete. */
  presetAnswer: { path: 'cache/presets/*.json', format: 1, fields: { time: 'number', values: ['string'] } },
  /** The roots that the macOS keychain last gave. Safe to delete. */
  keychain: { path: 'cache/keychain.json', format: 1, fields: { pem: 'string' } },
  /** A throwaway project and home of `bulkhead verify`. */
  verifyWorld: { path: 'verify-*' },
  /** State that is being deleted. Safe to delete. */
  trash: { path: 'trash' },
  /** Says how to get the disk back. Uninstalling the extension leaves it. */
  leavingNote: { path: 'HOW-TO-FREE-THIS-SPACE.txt' },
  /** The scripts that agents' settings name. */
  launchers: { path: 'bin' },
  /** The shim as an editor's terminals and tasks start it, for each route. */
  shell: { path: 'shells/*/bash' },
  /** The copies of builds that those scripts run. */
  runtimeCopies: { path: 'runtime' },
  /** Which of those copies is current, and the Nodes that can run it. */
  runtime: {
    path: 'agents/runtime.json',
    format: 1,
    fields: { copy: 'string', buildTime: 'number', files: ['string'], nodes: ['string'] },
  },
  /** A file for each settings file of another program that Bulkhead changed, with the text from before. */
  settingsRecords: {
    path: 'agents/settings',
    format: 1,
    fields: { purpose: 'string', file: 'string', changes: [{}], time: 'string', 'before?': 'string' },
  },
  /** The workspace of the agents that start in one folder. */
  agentFolder: { path: 'agents/folders/*.json', format: 1, fields: { root: 'string' } },
} as const satisfies Record<string, Stored>;

export const IN_WORKSPACE = {
  /** Whose state this is: the project's path, and the disk that it was on. */
  project: {
    path: 'project.json',
    format: 1,
    fields: { root: 'string', folders: [{ path: 'string', device: 'string', inode: 'string' }] },
  },
  /** Since when the project has been gone, and how far the clean-up has come. */
  vanished: { path: 'vanished.json', format: 1, fields: { since: 'number' } },
  /** A link to the repository's `policy`. A file here, as 0.1.0 wrote it, is moved there. */
  policy: { path: 'policy.jsonc', format: 1 },
  /** That file as it was, if it had to be merged with a sibling's. */
  formerPolicy: { path: 'policy.former.jsonc' },
  /** The project's policy as the user approved it. */
  approval: { path: 'approved.json', format: 1, fields: APPROVAL },
  /** The same for another file of the project, named by a hash of its path. */
  otherApproval: { path: 'approved-*.json', format: 1, fields: APPROVAL },
  /** Stands for the repository's `approvedRemotes` until that is written. */
  approvedRemotes: { path: 'approved-remotes.json', format: 1, fields: { urls: ['string'] } },
  /** Numbered segments of events, chained by hashes. */
  journal: { path: 'journal', format: 1 },
  /** The alerts that nobody has dismissed. */
  alerts: {
    path: 'alerts.json',
    format: 1,
    fields: { alerts: [{ key: 'string', severity: 'string', what: 'string', count: 'number', lastTime: 'string' }] },
  },
  /** The blocked attempts that nobody has allowed or dismissed. */
  blocked: {
    path: 'blocked.json',
    format: 1,
    fields: {
      blocked: [
        { host: 'string', port: 'number', count: 'number', lastTime: 'string', commands: ['string'], requests: [{}] },
      ],
    },
  },
  /** The made-up credentials that are planted in the sandbox's home. */
  decoys: {
    path: 'decoys.json',
    format: 1,
    fields: { decoys: [{ path: 'string', content: 'string', value: 'string', readers: ['string'] }] },
  },
  /** The file gate's folder, which holds what `IN_GATE` lists. Its format is that of every ledger (`.jsonl`) there. */
  files: { path: 'files', format: 1 },
  /** The sandbox's copy of the project, for tiers on this machine. */
  copy: { path: 'copy' },
  /** For each folder in `files.write`, named by `folderId`: its own `project`, `files` and `copy`. */
  folders: { path: 'folders' },
  /** A mirror of each folder in `files.read`, without its hidden files. Safe to delete while no sandbox runs. */
  readable: { path: 'readable' },
  /** The sandbox's home, for the same tiers. */
  sandboxHome: { path: 'home' },
  /** The same, while it is being filled from its siblings' homes. */
  unfinishedHome: { path: 'home.new' },
  /** A sibling's caches and tools, on their way into a new home on another machine. */
  packedCaches: { path: 'caches.tar' },
  /** An empty file, left by a reset: a new home then takes nothing from its siblings. */
  startsEmpty: { path: 'starts-empty' },
  /** Empty folders, and empty or masked files, to mount over what is hidden. */
  blanks: { path: 'blanks' },
  /** The files that the process tier mounts in `/etc`. */
  etc: { path: 'etc' },
  /** The seccomp profile, for Podman. */
  seccomp: { path: 'seccomp.json' },
  /** Which tiers may have something running, or a copy elsewhere. */
  launches: { path: 'launches.json', format: 1, fields: { running: { '*': {} }, elsewhere: ['string'] } },
  /** The workspace's disks on microVM hosts. */
  microvmDisks: { path: 'microvm.json', format: 1, fields: { copies: [{ host: 'string', disk: 'string' }] } },
  /** The workspace's volume claims on clusters. Each one's pod has its name. */
  clusterClaims: {
    path: 'kubernetes.json',
    format: 1,
    fields: { claims: [{ context: 'string', namespace: 'string', kubeconfig: 'string', name: 'string' }] },
  },
  /** The names of the package managers' settings that were written into the sandbox's home. */
  registryFiles: { path: 'registry-files.json', format: 1, fields: { names: ['string'] } },
  /** The files of the temporary folder that agents' own tools wrote, or that were brought out for them. */
  temporary: {
    path: 'temporary.json',
    format: 1,
    fields: {
      files: [{ name: 'string', claims: [{ before: 'string', makes: ['string'] }] }],
      folders: [{ name: 'string', identity: 'string' }],
    },
  },
  /** What commands had made of such files when their sandbox ended, named by a hash of the path. */
  temporaryKept: { path: 'temporary-kept' },
  /** An empty file for each dev container that was offered, named by a hash of its path and of who was told. */
  offered: { path: 'offered' },
  /** An empty file for each route of an agent, dated by its last command. */
  routesSeen: { path: 'seen' },
  /** A command that the editor hands to a new terminal. It is read once. */
  terminalRequest: { path: 'terminal-requests/*.json', format: 1, fields: { what: {}, label: 'string' } },
  /** The lock that the supervisor holds. */
  supervisorLock: { path: 'lock' },
  /** The lock of the client that is starting a supervisor. */
  startLock: { path: 'starting' },
  /** Only takes room, and is deleted when the disk is full. */
  reserve: { path: 'reserve' },
  /** What the supervisor printed. */
  log: { path: 'supervisor.log' },
  /** What a probe must fail to read. Only a workspace of `bulkhead verify` has it. */
  canary: { path: 'canary' },
} as const satisfies Record<string, Stored>;

/** What a repository's worktrees share. It is needed while any workspace's `project` names the repository. */
export const IN_REPOSITORY = {
  /** Where the repository is, and since when it has been gone, as for a workspace. */
  project: IN_WORKSPACE.project,
  vanished: IN_WORKSPACE.vanished,
  /** The user's own policy for this repository. */
  policy: { path: 'policy.jsonc', format: 1 },
  /** What was approved in each of its workspaces, at the time of the last approval in any of them. */
  approvals: {
    path: 'approvals.json',
    format: 1,
    fields: { approvals: [{ root: 'string', name: 'string', policy: {} }] },
  },
  /** The git remotes that an approval covers. */
  approvedRemotes: { path: 'approved-remotes.json', format: 1, fields: { urls: ['string'] } },
  /** The caches and tools that removed worktrees had, for the next one. Safe to delete. */
  caches: { path: 'caches' },
  /** The same, while one removed worktree's are being added. */
  unfinishedCaches: { path: 'caches.*' },
  /** The lock of whoever changes one of these. */
  lock: { path: 'lock' },
} as const satisfies Record<string, Stored>;

export const IN_GATE = {
  /** The changes that wait for review, with their content. */
  held: { path: 'held' },
  /** Which versions of them the user was shown. */
  shownHolds: { path: 'held/seen.jsonl' },
  /** The undo store: a folder for each command, with what it replaced. */
  history: { path: 'history' },
  /** A folder for each copy: the versions that both sides last had, what has not landed, and held commits. */
  copies: { path: 'copies' },
  /** A folder for each copy that could not be trusted, named by the time, with its files as they were found. */
  setAside: { path: 'set-aside' },
  /** The paths with a secret's name that a sandbox made git track. */
  introduced: { path: 'introduced.jsonl' },
  /** The landing that is under way, so that one that was cut short can be taken back. */
  landing: { path: 'landing.json', format: 1 },
  /** Content on its way into the project. */
  staging: { path: 'staging' },
  /** Left by 0.1.0's watcher on macOS. Safe to delete. */
  cookies: { path: 'cookies' },
} as const satisfies Record<string, Stored>;

/** `part` takes the place of the path's `*`. Where there is none, it names something in that folder. */
export function homePath(home: string, name: keyof typeof IN_HOME, part?: string): string {
  return locate(home, IN_HOME[name], part);
}

/** As `homePath`, in a workspace's state folder. */
export function statePath({ state }: { state: string }, name: keyof typeof IN_WORKSPACE, part?: string): string {
  return locate(state, IN_WORKSPACE[name], part);
}

/** As `homePath`, in the folder that `repositoryState` gives. */
export function repositoryPath(folder: string, name: keyof typeof IN_REPOSITORY, part?: string): string {
  return locate(folder, IN_REPOSITORY[name], part);
}

/** As `homePath`, in the file gate's folder. */
export function gatePath(folder: string, name: keyof typeof IN_GATE, part?: string): string {
  return locate(folder, IN_GATE[name], part);
}

function locate(top: string, { path }: Stored, part = ''): string {
  return path.includes('*') ? join(top, path.split('*').join(part)) : join(top, path, part);
}

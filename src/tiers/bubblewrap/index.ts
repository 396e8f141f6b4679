import { existsSync, mkdirSync, readFileSync, readlinkSync, realpathSync, writeFileSync } from 'node:fs';
import { release } from 'node:os';
import { basename, join } from 'node:path';
import { Duplex } from 'node:stream';
import { execa } from 'execa';
import { BulkheadError } from '../../base/errors';
import { findProgram } from '../../base/programs';
import { statePath } from '../../base/stored';
import type { Limits } from '../../policy/types';
import { BROWSER_FILES } from '../../guest-link/browser-files';
import { commonChecks, confirmAll, probeBy } from '../confirm';
import { SUBCOMMAND } from '../../guest-link/protocol/constants';
import { guestProgram } from '../guest-program';
import { accountFiles, identityOf, NAME_SERVICE_FILES, type Identity } from '../identity';
import { unenforcedLimits } from '../limits';
import { eraseLocalFolders, LOCAL_STORAGE, prepareLayout, type Bind, type Layout } from '../local/layout';
import { watchMemoryKills } from '../local/memory';
import type { Launched, LaunchRequest, Tier, TierContext } from '../tier';
import { warmLocalHome } from '../warm/local';
import { confine, removeCgroups, type Confinement } from './cgroups';
import { bubblewrapCommand, explainRefusal, PROC_MASKED, PROC_READ_ONLY, type BubblewrapPlan } from './plan';

type Backend = Omit<BubblewrapPlan, 'layout' | 'guestArguments' | 'nested'>;

const NOT_NESTED =
  'Your computer allows no nested namespace, so only tools that honour HTTPS_PROXY reach ports below 1024.';

/** Whether each bubblewrap that has worked can nest. A refusal is not kept, since the user may mend it. */
const nesting = new Map<string, boolean>();

export const processTier: Tier = {
  name: 'process',
  probe: (context) =>
    probeBy(async () => {
      const backend = findBackend(context);
      return `bubblewrap at ${backend.bubblewrap}${(await canNest(backend)) ? '' : `\n${NOT_NESTED}`}`;
    }),
  launch,
  // The kernel ends the sandbox with its supervisor, so only the cgroups can be left.
  reap: removeCgroups,
  erase: ({ paths }) => eraseLocalFolders(paths),
};

function findBackend({ env, policy }: TierContext): Backend {
  if (process.platform !== 'linux') {
    throw new BulkheadError('The process tier needs Linux.', 'Use a tier that runs in Docker or on another machine.');
  }
  if (policy.image !== undefined && policy.image !== 'host') {
    throw new BulkheadError(
      `The process tier runs your tools, and the policy asks for the image ${policy.image}.`,
      'Use a tier that takes an image, or set "image": "host".',
    );
  }
  const bubblewrap = findProgram('bwrap', env);
  if (!bubblewrap) {
    throw new BulkheadError('bubblewrap is not installed.', 'Install it, for example: sudo apt install bubblewrap');
  }
  const identity = identityOf(env);
  const guarded = (paths: string[]): string[] => paths.filter((path) => identity.uid === 0 && existsSync(path));
  const procGuards = { readOnly: guarded(PROC_READ_ONLY), masked: guarded(PROC_MASKED) };
  return { bubblewrap, guest: guestProgram(process.arch), identity, procGuards };
}

/** Finds out by trial, and throws if bubblewrap makes no sandbox either way. */
async function canNest(backend: Backend): Promise<boolean> {
  const { bubblewrap } = backend;
  const known = nesting.get(bubblewrap);
  if (known !== undefined) return known;

  let refusal = '';
  for (const nested of [true, false]) {
    const trial = { ...backend, nested, layout: { binds: [], links: {} }, guestArguments: [SUBCOMMAND.ready] };
    const options = { env: {}, extendEnv: false, reject: false, timeout: 30_000 };
    const { stdout, stderr } = await execa(bubblewrap, bubblewrapCommand(trial).slice(1), options);
    if (stdout === SUBCOMMAND.ready) {
      nesting.set(bubblewrap, nested);
      return nested;
    }
    refusal = stderr;
  }
  // AppArmor attaches a profile to the real path.
  const { cause, fix } = explainRefusal(refusal, realpathSync(bubblewrap), readSysctl);
  throw new BulkheadError(cause, fix);
}

function readSysctl(name: string): string | undefined {
  const path = `/proc/sys/${name.replaceAll('.', '/')}`;
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
}

async function launch(request: LaunchRequest): Promise<Launched> {
  const { paths, policy } = request;
  const backend = findBackend(request);
  const warmNotes = await warmLocalHome(request);
  // The host is scanned while the trial runs.
  const [nested, layout] = await Promise.all([canNest(backend), layOut(request, backend.identity)]);
  const confinement = await confine(paths, policy.limits, request.env);
  const [program = '', ...args] = [
    ...confinement.prefix,
    ...bubblewrapCommand({ ...backend, nested, layout, guestArguments: [SUBCOMMAND.serve] }),
  ];
  const child = execa(program, args, { env: confinement.env, extendEnv: false, buffer: false, reject: false });
  let lastWords = '';
  child.stderr.on('data', (chunk: Buffer) => (lastWords = (lastWords + chunk.toString()).slice(0, 2000)));

  const stopped = new AbortController();
  const checkLimits = confinement.enforced.has('memory')
    ? watchMemoryKills(child.pid ?? 0, () => request.limitReached('memory'), stopped.signal)
    : undefined;
  const guestLimitsProcesses = !confinement.enforced.has('pids');

  return {
    stream: Duplex.from({ readable: child.stdout, writable: child.stdin }),
    storage: LOCAL_STORAGE,
    localCopy: layout.copy,
    image: 'host',
    hostTools: true,
    imageEnv: {},
    guestLimitsProcesses,
    notes: [...unenforced(policy.limits, confinement, backend.identity), ...(nested ? [] : [NOT_NESTED]), ...warmNotes],
    checkLimits,
    async confirm(facts) {
      const shared = Object.entries(facts.namespaces).filter(
        ([kind, name]) => name === readlinkSync(`/proc/self/ns/${kind}`),
      );
      confirmAll('process', [
        ...commonChecks(facts),
        [facts.kernel === release(), "its kernel is not your computer's"],
        [shared.length === 0, `it shares your computer's ${shared.map(([kind]) => kind).join(', ')} namespace`],
      ]);
    },
    async explainEnd() {
      child.kill('SIGKILL');
      const { exitCode } = await child;
      const cause =
        lastWords.trim().split('\n')[0] || (exitCode ? `bubblewrap ended with status ${exitCode}` : 'it was killed');
      return { cause, fix: 'Run the command again to start a new sandbox. If that fails too, run `bulkhead doctor`.' };
    },
    async stop() {
      stopped.abort();
      child.kill('SIGKILL');
      // Settles when the guest has closed its outputs too, and its namespace dies with it.
      child.stdout.resume();
      await child;
      await removeCgroups(paths);
    },
  };
}

async function layOut(request: LaunchRequest, identity: Identity): Promise<Layout> {
  const layout = prepareLayout(request, identity, { hostTools: true });
  return { ...layout, binds: [...layout.binds, ...writeEtc(statePath(request.paths, 'etc'), identity)] };
}

function writeEtc(folder: string, identity: Identity): Bind[] {
  mkdirSync(folder, { recursive: true });
  const shell = existsSync('/bin/bash') ? '/bin/bash' : undefined;
  return Object.entries({ ...accountFiles(identity, { shell }), ...NAME_SERVICE_FILES, ...BROWSER_FILES }).map(
    ([name, content]) => {
      const source = join(folder, basename(name));
      writeFileSync(source, content);
      return { source, target: `/etc/${name}`, writable: false };
    },
  );
}

function unenforced(limits: Limits, { enforced }: Confinement, { uid }: Identity): string[] {
  const kept = {
    memoryBytes: enforced.has('memory') ? limits.memoryBytes : undefined,
    cpus: enforced.has('cpu') ? limits.cpus : undefined,
    // The kernel does not hold root to a resource limit.
    processes: enforced.has('pids') || uid !== 0 ? limits.processes : undefined,
  };
  return unenforcedLimits(limits, kept, 'the process tier cannot make a cgroup here. The container tier can.');
}

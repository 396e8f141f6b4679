import { randomBytes } from 'node:crypto';
import { asBulkheadError, BulkheadError } from '../../base/errors';
import { shortHash, type Environment } from '../../base/paths';
import { formatBytes } from '../../base/text';
import { commonChecks, confirmAll, probeBy } from '../confirm';
import { identityOf } from '../identity';
import { assertReadsFitHome, assertTierShares } from '../sharing';
import { rootRights, setupName } from '../system';
import type { Launched, LaunchRequest, Tier, TierContext } from '../tier';
import { ENDED_BY } from '../../guest-link/protocol/microvm';
import { assertFit, inspectHost, isPrepared, jailerObstacle, type HostFacts } from './facts';
import { diskFull, HOST_DOWN, HOST_FULL, HOST_UNFIT, lastWords } from './faults';
import { convertImage } from './images';
import { Link } from './link';
import { consoleFaults, diskPath, makeDisk, occupyMachine, removeDisk, restoreMachine, stopMachine } from './machine';
import { Placement } from './placement';
import { planMachine, type Machine } from './plan';
import { prepareHost } from './prepare';
import { APT_SOURCES } from './scripts';
import { adoptSetup, forgetSetups, keepSetup, setupDisk } from './setups';

export const microvmTier: Tier = {
  name: 'microvm',

  probe: (context) =>
    probeBy(() =>
      onFirstHost(context, (host) =>
        Link.with(host, { env: linkEnv(context) }, async (link) => {
          const facts = await inspectHost(link);
          assertFit(host, facts);
          return isPrepared(facts.prepared)
            ? `Firecracker ${facts.prepared.firecracker.version} on ${host}`
            : `KVM on ${host}, which the first command sets up`;
        }),
      ),
    ),

  launch: (request) =>
    onFirstHost(request, async (host, skipped) => {
      const { progress, signal } = request;
      signal.throwIfAborted();
      const link = await Link.open(host, { env: linkEnv(request), progress, signal });
      try {
        return await launchOn(link, request, skipped);
      } catch (error) {
        await link.close();
        throw error;
      }
    }),

  // A helper ends its microVM when its link goes, and the next start takes the disk from one that has not noticed yet.
  reap: () => Promise.resolve(),

  async remoteUsage(context) {
    const sizes = new Placement(context.paths).copies.map(({ host, disk }) =>
      Link.with(host, { env: linkEnv(context) }, async (link) => (await inspectHost(link)).files[diskPath(disk)] ?? 0),
    );
    return (await Promise.all(sizes)).reduce((sum, bytes) => sum + bytes, 0);
  },

  async erase(context) {
    const placement = new Placement(context.paths);
    const erased = placement.copies.map(async ({ host, disk }) => {
      await Link.with(host, { env: linkEnv(context) }, async (link) => {
        await removeDisk(link, disk);
        await forgetSetups(link, disk);
      });
      placement.forget(host);
    });
    for (const result of await Promise.allSettled(erased)) if (result.status === 'rejected') throw result.reason;
  },
};

/** Without the policy's secrets, which a `SendEnv` in the user's SSH configuration would otherwise send along. */
function linkEnv({ env, policy }: TierContext): Environment {
  const secret = new Set(Object.values(policy.secrets).map(({ from }) => from));
  return Object.fromEntries(Object.entries(env).filter(([name]) => !secret.has(`env:${name}`)));
}

/** Moves on from a host that is down, full or unfit. A doubtful host key stops everything: the user must see it. */
async function onFirstHost<T>(context: TierContext, use: (host: string, skipped: string[]) => Promise<T>): Promise<T> {
  assertSupported(context);
  const faults: BulkheadError[] = [];
  for (const host of new Placement(context.paths).order(context.policy.microvm.hosts)) {
    try {
      return await use(
        host,
        faults.map(({ message }) => message),
      );
    } catch (error) {
      const fault = asBulkheadError(error);
      if (![HOST_DOWN, HOST_FULL, HOST_UNFIT].includes(fault.code ?? '')) throw error;
      faults.push(fault);
    }
  }
  const lines = (field: 'message' | 'fix'): string => [...new Set(faults.map((fault) => fault[field]))].join('\n');
  throw new BulkheadError(lines('message'), lines('fix'), faults[0]?.code);
}

function assertSupported(context: TierContext): void {
  const { policy } = context;
  if (policy.microvm.hosts.length === 0) {
    throw new BulkheadError(
      'The microvm tier has no host to run on.',
      'Run `bulkhead host setup user@host` for a Linux machine with KVM, or `bulkhead host setup local` if this is one.',
      'no-host',
    );
  }
  if (policy.files.mode === 'direct') {
    throw new BulkheadError('A microVM shares no folders, so it has no `direct` mode.', 'Use "mode": "gated".');
  }
  if (policy.files.share.length > 0) assertTierShares('microvm');
  assertReadsFitHome(context);
}

async function launchOn(link: Link, request: LaunchRequest, skipped: string[]): Promise<Launched> {
  const { paths, policy, env, progress, signal } = request;
  const host = link.target;
  const facts = await inspectHost(link);
  assertFit(host, facts);
  if ((policy.limits.memoryBytes ?? 0) > facts.memoryTotal) {
    const cause = `${host} has ${formatBytes(facts.memoryTotal)} of memory, less than \`limits.memory\`.`;
    throw new BulkheadError(cause, 'Lower the limit, or name a larger host.', HOST_FULL);
  }
  const work = { link, facts, env, progress, signal };
  const prepared = isPrepared(facts.prepared) ? facts.prepared : await prepareHost(work);
  const image = policy.image ?? 'host';
  const root = image === 'host' ? prepared.root : await convertImage(work, image, 'images');

  const placement = new Placement(paths);
  const previous = placement.copies[0]?.host;
  const known = placement.diskOn(host);
  // A disk that is gone gets a new name, so that the empty one is seeded and never read as a deletion.
  const disk = known && diskPath(known) in facts.files ? known : randomBytes(12).toString('hex');
  if (disk !== known) await makeDisk(link, disk);
  placement.use({ host, disk });

  const setup = setupName(request, root.folder);
  const making = request.makesSetup ? setup : undefined;
  const layer = setup && !making ? await adoptSetup(link, facts, setup, disk) : undefined;
  const attached = making ? setupDisk(disk) : disk;
  if (making) await makeDisk(link, attached);
  const machine = planMachine({ ...prepared, root }, policy.limits, facts, link.helper.build, layer);
  await restoreMachine(work, machine, attached);
  const rights = rootRights(policy);
  const occupant = {
    identity: identityOf(env),
    workspace: paths.root,
    gated: request.folders?.gated,
    limits: policy.limits,
    root: rights === 'none' ? undefined : { rights, system: shortHash(`${root.folder} ${setup}`) },
  };
  const { stream, canLimit } = await occupyMachine(link, occupant, () => request.limitReached('memory'));
  request.log(`microvm: ${host}, Firecracker ${machine.firecracker.version}, ${machine.snapshot}, disk ${disk}`);

  const notes = [...machineNotes(request, facts, machine), ...skipped.map((cause) => `Moved on to ${host}. ${cause}`)];
  if (previous && previous !== host) {
    notes.push(`The sandbox's home, private folders and held changes from before are still on ${previous}.`);
  }
  let ended: ReturnType<typeof stopMachine> | undefined;
  const end = (): ReturnType<typeof stopMachine> => (ended ??= stopMachine(link).finally(() => link.close()));
  return {
    stream,
    storage: `microvm-${attached}`,
    image: image === 'host' ? `${root.name} on ${host}` : image,
    hostTools: false,
    imageEnv: root.env,
    guestLimitsProcesses: !canLimit,
    notes,
    keepsSystem: true,
    aptSources: async () => (rights === 'none' ? [] : [await link.run(APT_SOURCES, [`${root.folder}/root.img`])]),
    async keepSetup() {
      await stopMachine(link);
      if (making) await keepSetup(link, making, disk);
    },
    async confirm(guest) {
      confirmAll('microvm', [
        ...commonChecks(guest, rights),
        [guest.bootId !== facts.bootId, `it shares the kernel of ${host}`],
      ]);
    },
    explainEnd: () =>
      end().then(
        ({ why, console }) => {
          if (why === ENDED_BY.diskFull) return asCause(diskFull(host));
          const said = lastWords(consoleFaults(console));
          return {
            cause: `its microVM on ${host} ended${said && ` (${said})`}`,
            fix: 'Run the command again to start a new sandbox.',
          };
        },
        async () => ({ ...asCause(await link.lost()), hostFault: true }),
      ),
    async stop() {
      // Without a link, the helper ends the microVM by itself.
      await end().catch(() => {});
    },
  };
}

/** In the form of `explainEnd`, which completes a sentence. */
function asCause({ message, fix }: BulkheadError): { cause: string; fix: string } {
  return { cause: message.replace(/^The/, 'the').replace(/\.$/, ''), fix };
}

function machineNotes({ policy }: TierContext, facts: HostFacts, { firecracker, size }: Machine): string[] {
  const obstacle = jailerObstacle(facts, firecracker);
  const { cpus = Infinity } = policy.limits;
  return [
    obstacle && `Firecracker runs without its jailer (${obstacle}), so with the rights of your account there.`,
    size.vcpus > cpus && `The limit of ${cpus} CPUs is rounded up to ${size.vcpus}.`,
  ].filter((note) => typeof note === 'string');
}

import type { Hint } from '../../control/api/hints';
import type { TierName } from '../../policy/types';
import { TRAITS } from '../../tiers/traits';
import type { Failure } from './hint';

const NO_CLIENT = /\bdocker: (command )?not found|command not found: docker$/m;

/** Docker's own client, its libraries, and Testcontainers. */
const NO_ENGINE = [
  NO_CLIENT,
  /Cannot connect to the Docker daemon|failed to connect to the docker API|\bdocker-compose: (command )?not found/,
  /ENOENT \S*docker\.sock|docker\.sock: connect: no such file|Error while fetching server API version/,
  /Could not find a (valid Docker environment|working container runtime strategy)|rootless Docker not found/,
];

const USE_MICROVM = 'The microvm tier can.';

/** What the engine says when it meets a gap in gVisor, and what that gap is. */
const GVISOR_GAPS: Array<[RegExp, string]> = [
  [/cannot toggle freezer/, 'pause a container'],
  [/container init: (write|open) \/proc\/sys\//, 'set that sysctl for a container'],
  [/Cannot read IPv6 setup|\/proc\/sys\/net\/ipv6\//, 'give containers IPv6'],
  [/can't get final child's PID from pipe/, "let a container join another's processes, or make a user namespace"],
  [/failed to create the (mac|ip)vlan port/, 'make that kind of network'],
  [/can't initialize iptables table|Failed to initialize nft/, 'filter packets in a container'],
  [/ping: (permission denied|socket: )/, 'open the raw socket that `ping` needs'],
];

/** For either tier. */
const ENGINE_GAPS: Array<[RegExp, string]> = [
  [
    new RegExp(`the image has no (docker|container)d|${NO_CLIENT.source}`, 'm'),
    "The sandbox's image has no Docker. Ask the user to run `bulkhead allow --preset apt` and then `bulkhead stop`, so that the next start installs it, or to name an image that has it.",
  ],
  [
    /the kernel has no veth devices|Failed to create bridge \w+ via netlink/,
    "The microVM's kernel lacks veth or bridge devices, which Docker needs. Ask the user to run `bulkhead host setup HOST --kernel system`.",
  ],
  [
    /existing interface \S+ is not a bridge/,
    'The engine has died, and gVisor cannot start it again. Ask the user to run `bulkhead stop`, which also clears its images and volumes.',
  ],
  [
    /'compose' is not a docker command|unknown command: docker compose/,
    "The sandbox's image has no Compose plug-in. Try `docker-compose`, or ask the user to install the plug-in in `system.setup`.",
  ],
];

export const GVISOR_LIMITS = `gVisor cannot hold a container to its own limits on memory, processors or processes, so only the sandbox's apply. ${USE_MICROVM}`;

/** `offered` is whether the sandbox has an engine of its own. */
export function hintsForDocker({ output }: Pick<Failure, 'output'>, tier: TierName, offered: boolean): Hint[] {
  const { kernel } = TRAITS[tier];
  if (!offered) return NO_ENGINE.some((sign) => sign.test(output)) ? [noEngine(kernel === 'shared')] : [];
  const met = (gaps: Array<[RegExp, string]>): string[] =>
    gaps.flatMap(([sign, text]) => (sign.test(output) ? text : []));
  const gaps = kernel === 'gvisor' ? met(GVISOR_GAPS).map((gap) => `gVisor cannot ${gap}. ${USE_MICROVM}`) : [];
  return [...met(ENGINE_GAPS), ...gaps].map((why) => ({ why }));
}

/** For what gVisor answers wrongly, and without an error. */
export function hintsForSuccess(line: string): Hint[] {
  const asksForStats = /\bdocker([ -](container|compose))? stats\b/.test(line);
  return asksForStats ? [{ why: `gVisor cannot measure a container, so its figures are zeros. ${USE_MICROVM}` }] : [];
}

function noEngine(sharesKernel: boolean): Hint {
  const why = "The sandbox cannot use Docker on the user's computer.";
  const ways =
    'run the containers there and list their ports in `ports.host`, or to set `system.docker` on the gvisor or microvm tier';
  if (sharesKernel) return { why: `${why} Ask the user to ${ways}.` };
  const purpose = 'To give it an engine of its own (`system.docker`)';
  return { why, mend: { purpose, args: ['allow', '--docker'], button: 'Allow Docker' } };
}

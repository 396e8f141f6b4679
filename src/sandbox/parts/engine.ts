import type { Hint } from '../../control/api/hints';
import { ENGINE, PROXY_ADDRESS } from '../../guest-link/protocol';
import { registryMirrors } from '../../network/presets/docker';
import { containerVariables, ENGINE_BUNDLE } from '../../network/sandbox-settings';
import { TRAITS } from '../../tiers/traits';
import { GVISOR_LIMITS, hintsForDocker, hintsForSuccess } from '../hints/docker';
import type { Failure } from '../hints/hint';
import { offer } from '../hints/offer';
import type { Command, Part, Requester, StartedGuest, Workspace } from '../part';

const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

const asList = (variables: Record<string, string>): string[] => Object.entries(variables).map((pair) => pair.join('='));

/** `system.docker`: offers the sandbox's own engine, and says what it cannot do, or that it is off. */
export class EnginePart implements Part {
  private started?: StartedGuest;
  private offered = false;
  private readonly toldOfLimits = new WeakSet<Command>();

  constructor(private readonly workspace: Workspace) {}

  private get onGvisor(): boolean {
    return this.started !== undefined && TRAITS[this.started.tier].kernel === 'gvisor';
  }

  async attach(started: StartedGuest, { caller }: Requester): Promise<void> {
    const { workspace } = this;
    this.started = started;
    if (!workspace.policy().system.docker) return;
    const proxy = `http://${PROXY_ADDRESS}`;
    const mirrors = registryMirrors({ env: caller.env, paths: workspace.paths });
    if (this.onGvisor) started.guest.on(ENGINE.limited, () => this.tellOfLimits());
    await started.guest.call(ENGINE.offer, {
      inMemory: this.onGvisor,
      mirrors: [...new Set(mirrors.map(({ url }) => url.origin))],
      engineEnv: asList({
        PATH: [SYSTEM_PATH, started.launched.imageEnv.PATH].filter(Boolean).join(':'),
        HTTP_PROXY: proxy,
        HTTPS_PROXY: proxy,
        SSL_CERT_FILE: ENGINE_BUNDLE,
      }),
      containerEnv: asList(containerVariables()),
      failure: "The sandbox's Docker engine is not running:",
    });
    this.offered = true;
  }

  /** Testcontainers takes a gVisor sandbox for a container beside the engine, and would look for ports elsewhere. */
  environment(): Record<string, string> {
    const isWanted = this.offered && !Object.hasOwn(this.workspace.policy().env.set, 'TESTCONTAINERS_HOST_OVERRIDE');
    return isWanted ? { TESTCONTAINERS_HOST_OVERRIDE: 'localhost' } : {};
  }

  explain(failure: Failure): Hint[] {
    return this.started ? hintsForDocker(failure, this.started.tier, this.offered) : [];
  }

  async afterCommand(command: Command): Promise<void> {
    if (this.offered && this.onGvisor) offer(this.workspace, command, hintsForSuccess(command.line));
  }

  notes(): string[] {
    if (!this.offered) return [];
    return [
      this.onGvisor
        ? "Docker's images, containers and volumes are in the sandbox's memory, and are gone when it stops."
        : "Docker's images, containers and volumes last until `bulkhead reset`.",
      'What happens in containers raises no alert about system calls. Their traffic is judged as any other is.',
    ];
  }

  private tellOfLimits(): void {
    for (const command of this.workspace.runningCommands()) {
      if (!this.toldOfLimits.has(command)) command.tell(GVISOR_LIMITS);
      this.toldOfLimits.add(command);
    }
  }
}

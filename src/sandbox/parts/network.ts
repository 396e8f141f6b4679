import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../base/errors';
import type { Environment } from '../../base/paths';
import { printable } from '../../base/text';
import type { Hint } from '../../control/api/hints';
import { decoySpellings, loadDecoys } from '../../events/alerts/decoys';
import type { GuestClient } from '../../guest-link/client';
import type { MaskedKey } from '../../network/access/client';
import { Judge, type UserSide } from '../../network/access/judge';
import type { SandboxSettings } from '../../network/presets';
import { withDroppedEmptied } from '../../network/presets/home-files';
import type { Gateway } from '../../network/proxy/gateway';
import { listListeners, onConnection } from '../../network/proxy/guest';
import type { Authority } from '../../network/proxy/tls/authority';
import { FIREFOX_VARIABLES, gatewayVariables, TRUST_FILES_IN_HOME } from '../../network/sandbox-settings';
import type { DotenvFiles } from '../../network/secrets/dotenv';
import type { Decoy } from '../../network/secrets/leaks';
import { openingsOf } from '../../policy/openings';
import { SANDBOX_HOSTNAME } from '../../tiers/identity';
import type { Failure } from '../hints/hint';
import { hintsForMasked, localPortIn } from '../hints/masked';
import { MaskedReads } from '../hints/masked-reads';
import { mention } from '../hints/offer';
import { hintsForPush } from '../hints/push';
import type { Command, Part, Requester, StartedGuest, Workspace } from '../part';
import { GuestSetup } from './network-guest';

/** The supervisor's side of the network. */
export interface NetworkOwner extends UserSide {
  /** The rules may allow more than they did. */
  widened(): void;
  /** `ran` is false after a launch that failed. */
  ended(ran: boolean): void;
}

/** One sandbox's gateway, its certificate authority, and the settings that point its tools there. */
export class NetworkPart implements Part {
  readonly judge: Judge;
  private readonly maskedReads: MaskedReads;
  /** Those whose failure was put down to a masked value. */
  private readonly explained = new WeakSet<Command>();
  private authority?: Promise<Authority>;
  private gateway?: Gateway;
  private guest?: GuestClient;
  private setup?: GuestSetup;
  private tools?: SandboxSettings;
  private ended = false;

  constructor(
    private readonly workspace: Workspace,
    private readonly owner: NetworkOwner,
    dotenv?: DotenvFiles,
  ) {
    this.maskedReads = new MaskedReads(workspace.paths.root);
    this.judge = new Judge(
      workspace,
      owner,
      (env) => async (url, headers) =>
        (await this.gateway?.fetchText(env, new URL(url), Object.entries(headers ?? {}))) ?? { status: 503, body: '' },
      dotenv,
    );
  }

  prepare(): void {
    // A failure is reported by `attach`.
    this.obtainAuthority().catch(() => {});
  }

  async attach(started: StartedGuest, { caller }: Requester): Promise<void> {
    let sources: Promise<string[]> | undefined;
    this.judge.callers.imageSources = () =>
      (sources ??= Promise.resolve(started.launched.aptSources?.() ?? []).catch((error: unknown) => {
        this.workspace.log(`Could not read the image's apt sources: ${messageOf(error)}`);
        return [];
      }));
    const authority = await this.obtainAuthority();
    // Many sandboxes never connect, and need not load the gateway.
    let opening: Promise<Gateway> | undefined;
    onConnection(started.guest, (incoming) => {
      void (opening ??= this.openGateway(authority)).then((gateway) => gateway.serve(incoming));
    });
    this.guest = started.guest;
    this.setup = new GuestSetup(started, authority.certificate);
    // A command may have left anything in the home, and that must not keep the sandbox from starting.
    const browsers = this.setup
      .putInHome(TRUST_FILES_IN_HOME)
      .catch((error: unknown) => this.workspace.log(`Chromium's trust in the gateway: ${messageOf(error)}`));
    await Promise.all([this.followCaller(caller.env), this.updateGuest(), browsers]);
  }

  async detach(): Promise<void> {
    this.ended = true;
    this.gateway?.close();
    this.judge.close();
    this.owner.ended(this.setup !== undefined);
  }

  async policyChanged(): Promise<void> {
    const { callers } = this.judge;
    this.review();
    callers.expirePresets();
    if (this.setup) await callers.latest.presets.load(this.workspace.policy().network.presets);
    await this.updateGuest();
    this.owner.widened();
  }

  beforeCommand({ caller, execId }: Command): Promise<void> {
    return this.followCaller(caller.env, execId);
  }

  environment({ execId, caller }: Command): Record<string, string> {
    const { network, env } = this.workspace.policy();
    const settings = {
      execId,
      hostname: SANDBOX_HOSTNAME,
      secrets: this.judge.secrets.offered(caller.env),
      sshAgent: network.sshAgent,
      proxyOnly: this.setup?.proxyOnly,
      javaOptions: env.set.JAVA_TOOL_OPTIONS,
    };
    const offered = { ...FIREFOX_VARIABLES, ...this.tools?.env };
    const unset = Object.entries(offered).filter(([name]) => !Object.hasOwn(env.set, name));
    return { ...Object.fromEntries(unset), ...gatewayVariables(settings) };
  }

  async afterCommand(command: Command): Promise<void> {
    await this.judge.commandEnded(command);
    if (!command.read?.length || this.owner.blocks.hasTold(command)) return;
    const hints = this.maskedReads.take(command.read, this.unfilledKeys(command), command.cwd);
    if (!this.explained.has(command)) mention(this.workspace, command, hints);
  }

  maskedFilesToWatch(command: Command): string[] {
    return this.maskedReads.untold(this.unfilledKeys(command));
  }

  private unfilledKeys({ caller }: Command): MaskedKey[] {
    const { secrets } = this.judge;
    const keys = secrets.dotenv.keys();
    if (keys.length === 0) return keys;
    const filled = new Set(secrets.declared(caller.env).map(({ placeholder }) => placeholder));
    return keys.filter(({ placeholder }) => !filled.has(placeholder));
  }

  /** A request that was blocked has been explained, and a key that the gateway fills in is not at fault. */
  async explain(failure: Failure, command: Command): Promise<Hint[]> {
    const [policy, { root }] = [this.workspace.policy(), this.workspace.paths];
    if (this.owner.blocks.hasTold(command)) return hintsForPush(failure, policy, root);
    const { secrets } = this.judge;
    const closedPortOf = async ({ file, name }: MaskedKey): Promise<number | undefined> => {
      const port = localPortIn(secrets.dotenv.read(file, name));
      if (port === undefined || policy.ports.host.includes(port) || !this.guest) return undefined;
      return (await listListeners(this.guest)).some((inside) => inside.port === port) ? undefined : port;
    };
    const masked = await hintsForMasked(failure, this.unfilledKeys(command), root, closedPortOf);
    if (masked.length > 0) this.explained.add(command);
    return [...hintsForPush(failure, policy, root), ...masked];
  }

  notes(): string[] {
    return [
      ...openingsOf(this.workspace.policy()),
      ...(this.setup?.problems ?? []).map((problem) => `${printable(problem)}.`),
      ...this.judge.presets.notes(this.workspace.policy().network.presets),
    ];
  }

  /** Closes the connections that nothing allows any more. */
  review(): void {
    this.gateway?.review();
  }

  /** Gives the guest the listeners and files that the rules and grants need. */
  async updateGuest(): Promise<void> {
    if (this.ended) return;
    const { callers, presets, secrets } = this.judge;
    const policy = this.workspace.policy();
    const { env } = callers.latest;
    await this.setup?.update({
      policy,
      env,
      rules: [...policy.network.allow, ...this.owner.grants.all()],
      presetRules: presets.rules(policy.network.presets),
      secrets: secrets.declared(env),
    });
  }

  private obtainAuthority(): Promise<Authority> {
    return (this.authority ??= import('../../network/proxy/tls/authority').then(({ Authority }) => Authority.create()));
  }

  private async openGateway(authority: Authority): Promise<Gateway> {
    const { workspace, judge } = this;
    let decoys: Decoy[] | undefined;
    this.gateway = new (await import('../../network/proxy/gateway')).Gateway({
      authority,
      identify: (incoming, exec) => judge.identify(incoming, exec),
      sshAgent: () => workspace.policy().network.sshAgent,
      decoys: () =>
        (decoys ??= loadDecoys(workspace.paths).map((each) => ({ path: each.path, spellings: decoySpellings(each) }))),
    });
    if (this.ended) this.gateway.close();
    return this.gateway;
  }

  /** Points the tools inside at the registries that this caller's configuration names now. */
  private async followCaller(env: Environment, execId?: string): Promise<void> {
    const { workspace, tools: before } = this;
    const tools = (this.tools = this.judge.callers.arrived(env, execId).toolSettings.get());
    if (isDeepStrictEqual(tools, before)) return;
    const logFailure = (error: unknown): void => workspace.log(`registry settings: ${messageOf(error)}`);
    // A registry on a port of its own needs a listener, which a command's start does not wait for.
    if (workspace.policy().network.presets.length > 0) this.policyChanged().catch(logFailure);
    try {
      const files = withDroppedEmptied(workspace.paths, tools.files);
      await this.setup?.putInHome(files);
      if (workspace.policy().system.admin) await this.setup?.putInHome(files, '/root');
    } catch (error) {
      logFailure(error);
    }
  }
}

import { settlesWithin } from '../../base/async';
import type { Environment } from '../../base/paths';
import { describeProcess } from '../../guest-link/messages';
import type { Incoming } from '../proxy/guest';
import { isLocked } from '../../policy/organisation/locks';
import { decide, WEB_PORTS, type Allowed, type Decision } from '../../policy/rules/rules';
import type { PresetName } from '../../policy/types';
import type { FetchText } from '../presets';
import type { LoadedPresets } from '../presets/loaded-presets';
import { portOf } from '../presets/registry';
import type { DotenvFiles } from '../secrets/dotenv';
import type { EditorValues } from '../secrets/editor-values';
import { Secrets } from '../secrets/sources';
import { sentence, type Blocks } from './blocks';
import { Callers } from './callers';
import type { Client } from './client';
import { decideRequest, isPutToUser, triedIn, type SiteRequest } from './decision';
import type { Grants } from './grants';
import type { MaskedSecret, Outcome, Question } from './notices';
import type { Questions } from './questions';
import { refusals, type Refusal } from './refusal';
import { Tally } from './tally';
import type { Command, Workspace } from './workspace';

/** For a registry to say where packages come from. */
const PATIENCE_MS = 15_000;
const REPORT_WAIT_MS = 3000;

interface Connection extends Pick<Incoming, 'owner' | 'socket'> {
  command(): Command | undefined;
  env: Environment;
  presets: LoadedPresets;
}

/** What the user sees and says. It is there before the sandbox is. */
export interface UserSide {
  blocks: Blocks;
  editor: EditorValues;
  grants: Grants;
  questions: Questions;
}

/**
 * Gathers the grounds for deciding one sandbox's connections, asks the user, and reports the outcome. It is dropped when
 * that sandbox stops, and with it every environment and secret that it held.
 */
export class Judge {
  readonly callers: Callers;
  readonly secrets: Secrets;
  private readonly tally: Tally;
  private readonly reports = new Set<Promise<string>>();

  constructor(
    private readonly workspace: Workspace,
    private readonly user: UserSide,
    private readonly fetcher: (env: Environment) => FetchText,
    dotenv?: DotenvFiles,
  ) {
    this.callers = new Callers(workspace.paths);
    this.secrets = new Secrets(workspace, user.editor, dotenv);
    this.tally = new Tally(workspace);
  }

  /** For what concerns no one command. */
  get presets(): LoadedPresets {
    return this.callers.lastRead(this.workspace.policy().network.presets);
  }

  private decide(request: SiteRequest, command: Command | undefined, presets: LoadedPresets): Decision {
    return decideRequest(
      { policy: this.workspace.policy(), presets, grants: this.user.grants.rulesFor(command) },
      request,
    );
  }

  /** A program that was cut off may end before the reason is ready, and its command should still be told. */
  async commandEnded(command: Command): Promise<void> {
    this.tally.flush();
    this.user.grants.commandEnded(command);
    this.callers.commandEnded(command.execId);
    if (this.reports.size > 0) await settlesWithin(Promise.all(this.reports), REPORT_WAIT_MS);
  }

  close(): void {
    this.tally.flush();
  }

  /** Looks a socket up in the guest only where its caller cannot be told without. */
  async identify(incoming: Incoming, claimed?: string): Promise<Client> {
    const { workspace, callers } = this;
    if (claimed && (callers.of(claimed) ?? workspace.commandFor(claimed))) return this.client(incoming, claimed);
    const only = workspace.commandFor()?.execId;
    // Beside the only running command, there may be a process that another caller's command left behind.
    const owner = only && !callers.differ ? undefined : await incoming.owner();
    return this.client(incoming, owner?.exec || only);
  }

  private client(incoming: Incoming, execId: string | undefined): Client {
    const { workspace } = this;
    // A shell's lines share one process tree, and a connection may outlast a line.
    const command = (): Command | undefined => (execId ? workspace.commandFor(execId) : undefined);
    const caller = this.callers.of(execId) ?? this.callers.latest;
    const { presets } = caller;
    const env = this.user.editor.withProxy(caller.env);
    const connection = { owner: incoming.owner, socket: incoming.socket, command, env, presets };
    const byPresets = ({ host, port }: Allowed, method: string, path: string): Decision =>
      decide({ allow: presets.rules(workspace.policy().network.presets), deny: [] }, { host, port, method, path });
    return {
      env: () => env,
      secrets: () => this.secrets.declared(env),
      maskedKeys: () => this.secrets.dotenv.keys(),
      askToSend: (secret, attempt) =>
        isLocked(workspace.policy(), 'secrets')
          ? Promise.reject(refusals.secretsLocked(attempt.host, secret.name))
          : this.ask(connection, command(), attempt, { secret }),
      tell: (text) => this.user.blocks.tellOnce(command(), text),
      decide: (attempt) => this.decide(attempt, command(), presets),
      decideLoopback: (request) => decideRequest({ policy: workspace.policy() }, request),
      judge: (attempt, carried) => this.judge(connection, attempt, carried),
      redirected: (decision, location) => presets.noteRedirect(decision, location),
      registryCredential: (decision, method, path) => {
        const own = byPresets(decision, method, path);
        return own.allowed ? presets.credential(own, path) : undefined;
      },
      pullToken: async (decision, method, path) => {
        const own = byPresets(decision, method, path);
        return own.allowed ? presets.pullToken(own, path, this.unlessDenied(this.fetcher(env))) : undefined;
      },
      record: (event, grouped) => {
        const worded = { ...event, reason: sentence(event.reason) };
        if (grouped) this.tally.add(worded, command());
        else workspace.record(worded, command());
      },
      refused: (refusal, attempt) => {
        const report = this.report(connection, refusal, attempt).finally(() => this.reports.delete(report));
        this.reports.add(report);
        return report;
      },
    };
  }

  /** A registry names the site that issues its tokens, and that site needs no rule. One against it still counts. */
  private unlessDenied(fetchText: FetchText): FetchText {
    return async (text, headers) => {
      const url = new URL(text);
      const attempt = { host: url.hostname, port: portOf(url), method: 'GET', path: url.pathname };
      const decision = decide({ allow: [], deny: this.workspace.policy().network.deny }, attempt);
      if (!decision.allowed && !decision.allowable) throw refusals.byRule(decision);
      return fetchText(text, headers);
    };
  }

  private async judge(connection: Connection, attempt: SiteRequest, carried?: MaskedSecret): Promise<Decision> {
    const { presets, env } = connection;
    const command = connection.command();
    const names = (): PresetName[] => this.workspace.policy().network.presets;
    const afresh = async (): Promise<Decision> => {
      await presets.load(names());
      return this.decide(attempt, command, presets);
    };
    let decision = await afresh();
    // The open web brings no registry's token and no private address, so a preset still needs its download hosts.
    const isOpen = decision.allowed && decision.rule.source === 'unlisted';
    if ((isOpen || (!decision.allowed && (decision.allowable || decision.locked))) && names().length > 0) {
      await settlesWithin(presets.discover(names(), this.fetcher(env), isOpen ? Infinity : undefined), PATIENCE_MS);
      decision = await afresh();
    }
    // It may have joined a question about another request, whose narrow answer leaves this one out.
    for (let round = 0; round < 2 && isPutToUser(this.workspace.policy(), decision); round++) {
      if (!this.workspace.canAsk()) break;
      const maySend = carried && decision.code === 'unlisted' && !isLocked(this.workspace.policy(), 'secrets');
      const sending = maySend ? { secret: carried, withSite: true } : undefined;
      const outcome = await this.ask(connection, command, { ...attempt, host: decision.host }, sending);
      decision = await afresh();
      if (!decision.allowed && outcome === 'deny')
        return { ...decision, reason: `${decision.reason}, and the user said no` };
      if (outcome === 'unanswered') break;
    }
    if (decision.allowed) this.user.grants.used(decision.rule, command);
    return decision;
  }

  private async ask(
    connection: Connection,
    command: Command | undefined,
    attempt: SiteRequest,
    sending?: Pick<Question, 'secret' | 'withSite'>,
  ): Promise<Outcome> {
    const { socket } = connection;
    const { host, port, method } = attempt;
    const preset = sending ? undefined : await this.suggest(connection, attempt);
    const request = method === undefined ? undefined : triedIn(attempt);
    const gone = new AbortController();
    const hangUp = (): void => gone.abort();
    if (socket.destroyed) hangUp();
    socket.once('close', hangUp);
    // On other ports, a client that has finished sending may well wait for an answer.
    if (WEB_PORTS.includes(port)) socket.once('peerEnded', hangUp);
    try {
      const subject = { host, port, request, preset, command: command?.line ?? '', ...sending };
      return await this.user.questions.ask(subject, { command, gone: gone.signal });
    } finally {
      socket.off('peerEnded', hangUp).off('close', hangUp);
    }
  }

  private async report(connection: Connection, refusal: Refusal, attempt?: SiteRequest): Promise<string> {
    const { workspace } = this;
    const atTheTime = connection.command();
    const owner = await connection.owner();
    const text = this.user.blocks.add({
      refusal,
      attempt,
      command: (owner?.exec && owner.exec !== atTheTime?.execId && workspace.commandFor(owner.exec)) || atTheTime,
      process: owner && describeProcess(owner),
      preset: attempt && refusal.traits.decision?.allowable ? await this.suggest(connection, attempt) : undefined,
      notes: connection.presets.notes(workspace.policy().network.presets),
    });
    return `Bulkhead, the sandbox that this command runs in, answered in place of the server.\n${text}\n`;
  }

  private async suggest(connection: Connection, attempt: SiteRequest): Promise<PresetName | undefined> {
    if (isLocked(this.workspace.policy(), 'network.presets')) return undefined;
    const lines = [connection.command()?.line, ...((await connection.owner())?.chain ?? [])];
    return connection.presets.suggest(this.workspace.policy().network.presets, attempt, lines.join('\n'));
  }
}

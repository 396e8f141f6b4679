import { settlesWithin } from '../../base/async';
import type { Environment } from '../../base/paths';
import type { Client } from './client';
import type { Incoming } from '../proxy/guest';
import type { Refusal } from './refusal';
import { describeProcess } from '../../guest-link/messages';
import { decide, type Attempt, type Decision } from '../../policy/rules/rules';
import type { Policy, PresetName } from '../../policy/types';
import type { FetchText } from '../presets';
import type { Command, Workspace } from '../../sandbox/part';
import { Blocks, sentence } from './blocks';
import { Grants } from './grants';
import { Presets } from './preset-rules';
import { Questions } from './questions';
import { Secrets } from '../secrets/sources';
import { Tally } from './tally';

const PROXY_VARIABLE = /^(https?|all|no)_proxy$/i;

/** For a registry to say where packages come from. */
const PATIENCE_MS = 15_000;
const REPORT_WAIT_MS = 3000;

interface Connection extends Pick<Incoming, 'owner'> {
  command(): Command | undefined;
  env: Environment;
  presets: Presets;
}

interface Surroundings {
  /** A grant has ended. */
  narrowed(): void;
  fetcher(env: Environment): FetchText;
}

/** Judges each connection by the policy, its presets and the user's answers. */
export class Judge {
  readonly blocks: Blocks;
  readonly grants: Grants;
  readonly questions: Questions;
  readonly secrets: Secrets;
  private readonly tally: Tally;
  /** Stands in for a connection whose command is not known. */
  latestEnv: Environment = {};
  private editorProxy: Environment = {};
  private readonly presets = new WeakMap<Environment, Presets>();
  private readonly reports = new Set<Promise<string>>();

  constructor(
    private readonly workspace: Workspace,
    private readonly surroundings: Surroundings,
  ) {
    this.blocks = new Blocks(workspace);
    this.grants = new Grants(workspace, surroundings.narrowed);
    this.questions = new Questions(workspace);
    this.secrets = new Secrets(workspace);
    this.tally = new Tally(workspace);
  }

  setEditorProxy(env: Environment): void {
    this.editorProxy = Object.fromEntries(Object.entries(env).filter(([name]) => PROXY_VARIABLE.test(name)));
  }

  presetsOf(command?: Command): Presets {
    const env = command?.caller.env ?? this.latestEnv;
    const presets = this.presets.get(env) ?? new Presets({ env, paths: this.workspace.paths });
    this.presets.set(env, presets);
    return presets;
  }

  decide(attempt: Attempt, command?: Command, presets = this.presetsOf(command)): Decision {
    const { allow, deny, presets: names } = this.workspace.policy().network;
    const standing = [...presets.rules(names), ...allow, ...this.grants.rulesFor(command)];
    const decision = decide({ allow: standing, deny }, attempt);
    const redirected = decision.allowed ? [] : presets.redirectRules(names, attempt);
    return redirected.length > 0 ? decide({ allow: redirected, deny }, attempt) : decision;
  }

  /** A program that was cut off may end before the reason is ready, and its command should still be told. */
  async commandEnded(command: Command): Promise<void> {
    this.tally.flush();
    this.grants.commandEnded(command);
    if (this.reports.size > 0) await settlesWithin(Promise.all(this.reports), REPORT_WAIT_MS);
  }

  sandboxEnded(): void {
    this.tally.flush();
    this.grants.clear();
    this.questions.clear();
    this.secrets.forgetCommandValues();
  }

  /** Looks a socket up in the guest only where the command cannot be told without. */
  async identify(incoming: Incoming, claimed?: string): Promise<Client> {
    const { workspace } = this;
    const known = (claimed ? workspace.commandFor(claimed) : undefined) ?? workspace.commandFor();
    const exec = known?.execId ?? (await incoming.owner())?.exec;
    return this.client(incoming, exec ? workspace.commandFor(exec) : undefined);
  }

  private client(incoming: Incoming, first: Command | undefined): Client {
    const { workspace } = this;
    // A shell's lines share one process tree, and a connection may outlast a line.
    const command = (): Command | undefined => (first && workspace.commandFor(first.execId)) ?? first;
    const env = this.withEditorProxy(first?.caller.env ?? this.latestEnv);
    const presets = this.presetsOf(first);
    const connection = { owner: incoming.owner, command, env, presets };
    return {
      env: () => env,
      secrets: () => this.secrets.declared(env),
      decide: (attempt) => this.decide(attempt, command(), presets),
      judge: (attempt) => this.judge(connection, attempt),
      redirected: (decision, location) => presets.noteRedirect(decision, location),
      registryCredential: ({ host, port }, method, path) => {
        const own = decide(
          { allow: presets.rules(workspace.policy().network.presets), deny: [] },
          { host, port, method, path },
        );
        return own.allowed ? presets.credential(own, path) : undefined;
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

  private async judge(connection: Connection, attempt: Attempt): Promise<Decision> {
    const { presets, env } = connection;
    const command = connection.command();
    const network = (): Policy['network'] => this.workspace.policy().network;
    const afresh = async (): Promise<Decision> => {
      await presets.load(network().presets);
      return this.decide(attempt, command, presets);
    };
    let decision = await afresh();
    if (!decision.allowed && decision.allowable && network().presets.length > 0) {
      await settlesWithin(presets.discover(network().presets, this.surroundings.fetcher(env)), PATIENCE_MS);
      decision = await afresh();
    }
    // A request outside a rule's methods or paths is not put to the user: that rule is their answer.
    const unlisted = decision.code === 'unlisted' || decision.code === 'port-not-allowed';
    if (unlisted && network().unlisted === 'ask' && this.workspace.canAsk()) {
      const { host, port } = decision;
      const preset = await this.suggest(connection, attempt);
      const outcome = await this.questions.ask({ host, port, preset, command: command?.line ?? '' }, { command });
      decision = await afresh();
      if (!decision.allowed && outcome === 'deny')
        return { ...decision, reason: `${decision.reason}, and the user said no` };
    }
    if (decision.allowed) this.grants.used(decision.rule, command);
    return decision;
  }

  private async report(connection: Connection, refusal: Refusal, attempt?: Attempt): Promise<string> {
    const { workspace } = this;
    const atTheTime = connection.command();
    const owner = await connection.owner();
    const text = this.blocks.add({
      refusal,
      attempt,
      command: (owner?.exec && owner.exec !== atTheTime?.execId && workspace.commandFor(owner.exec)) || atTheTime,
      process: owner && describeProcess(owner),
      preset: attempt && refusal.traits.decision?.allowable ? await this.suggest(connection, attempt) : undefined,
      notes: connection.presets.notes(workspace.policy().network.presets),
    });
    return `Bulkhead, the sandbox that this command runs in, answered in place of the server.\n${text}\n`;
  }

  private async suggest(connection: Connection, attempt: Attempt): Promise<PresetName | undefined> {
    const lines = [connection.command()?.line, ...((await connection.owner())?.chain ?? [])];
    const preset = await connection.presets.finder.find(attempt, lines.join('\n'));
    // Adding git again approves a remote that is new.
    return preset === 'git' || !this.workspace.policy().network.presets.some((name) => name === preset)
      ? preset
      : undefined;
  }

  private withEditorProxy(env: Environment): Environment {
    const hasOwn = Object.keys(env).some((name) => PROXY_VARIABLE.test(name) && !/^no/i.test(name) && env[name]);
    return hasOwn || Object.keys(this.editorProxy).length === 0 ? env : { ...this.editorProxy, ...env };
  }
}

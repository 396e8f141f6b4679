import { isDeepStrictEqual } from 'node:util';
import { decoySpellings, loadDecoys } from '../../events/alerts/decoys';
import { BulkheadError, messageOf } from '../../base/errors';
import type { Environment } from '../../base/paths';
import { printable } from '../../base/text';
import type { Authority } from '../../network/proxy/tls/authority';
import type { Gateway } from '../../network/proxy/gateway';
import { onConnection, type Incoming } from '../../network/proxy/guest';
import type { Decoy } from '../../network/secrets/leaks';
import { gatewayVariables } from '../../network/sandbox-settings';
import { addAllowRule, addPreset } from '../../policy/editing/edit';
import { readHostPattern } from '../../policy/rules/host-patterns';
import type { Decision } from '../../policy/rules/rules';
import { PRESET_NAMES } from '../../policy/types';
import type { SandboxSettings } from '../../network/presets';
import { withDroppedEmptied } from '../../network/presets/home-files';
import { SANDBOX_HOSTNAME } from '../../tiers/identity';
import type { Grant, NetworkMethods } from '../../control/api/network';
import type { Handlers } from '../handlers';
import type { Command } from '../../network/access/workspace';
import type { Part, Workspace } from '../part';
import { GuestSetup } from './network-guest';
import { Blocks } from '../../network/access/blocks';
import { EditorValues } from '../../network/secrets/editor-values';
import { Judge } from '../../network/access/judge';
import { keyOf } from '../../network/access/questions';

const MAX_WHY = 500;
const LASTS: Record<Grant, string> = {
  once: 'for one command',
  session: 'until the sandbox stops',
  always: 'for this workspace',
};

async function createAuthority(): Promise<Authority> {
  return (await import('../../network/proxy/tls/authority')).Authority.create();
}

export function createNetworkPart(workspace: Workspace): Part & { methods: Handlers<NetworkMethods> } {
  let gateway: Gateway | undefined;
  let nextAuthority: Promise<Authority> | undefined;
  let setup: GuestSetup | undefined;
  let tools: SandboxSettings | undefined;

  const blocks = new Blocks(workspace);
  const editor = new EditorValues();
  const createJudge = (): Judge =>
    new Judge(workspace, {
      blocks,
      editor,
      narrowed: () => gateway?.review(),
      fetcher: (env) => async (url, headers) =>
        (await gateway?.fetchText(env, new URL(url), Object.entries(headers ?? {}))) ?? { status: 503, body: '' },
    });
  /** The running sandbox's, or else the next one's: a grant may come before the start. */
  let judge = createJudge();

  async function updateGuest(): Promise<void> {
    const policy = workspace.policy();
    const { env } = judge.callers.latest;
    await setup?.update({
      policy,
      env,
      rules: [...policy.network.allow, ...judge.grants.all()],
      presetRules: judge.presets.rules(policy.network.presets),
      secrets: judge.secrets.declared(env),
    });
  }

  async function rulesChanged(): Promise<void> {
    gateway?.review();
    judge.callers.expirePresets();
    if (setup) await judge.callers.latest.presets.load(workspace.policy().network.presets);
    await updateGuest();
    blocks.remove((_, byRule) => byRule !== undefined && judge.decide(byRule).allowed);
    for (const { question, settle } of judge.questions.all()) {
      if ((question.why === undefined ? judge.decide(question) : fullAccess(question)).allowed) settle('session');
    }
  }

  /** An agent that asks for a host wants more than a read-only rule gives. */
  function fullAccess({ host, port }: { host: string; port: number }): Decision {
    return judge.decide({ host, port, method: 'POST' });
  }

  /** Gives the canonical name or pattern. */
  function allowable(named: string, port: number): string {
    const pattern = readHostPattern(`${named}:${port}`, 'allow');
    if ('problem' in pattern) throw new BulkheadError(`${printable(named, 255)} cannot be allowed.`, pattern.problem);
    const { code, reason } = judge.decide({ host: pattern.host, port });
    if (code === 'denied') throw new BulkheadError(`${reason}.`, 'Take that deny rule out first.');
    return pattern.host;
  }

  async function allow(
    named: string,
    port: number,
    grant: Grant,
    waiting: (Command | undefined)[] = [],
  ): Promise<void> {
    if (!Object.hasOwn(LASTS, grant)) throw new BulkheadError('That is not an answer.', 'Use once, session or always.');
    const host = allowable(named, port);
    if (grant === 'always') addAllowRule(workspace.paths, 'workspace', { host, port });
    else if (grant === 'session' || waiting.length === 0) judge.grants.add(host, port, grant);
    else for (const command of waiting) judge.grants.add(host, port, grant, { command });
    const reason = `You allowed ${keyOf({ host, port })} ${LASTS[grant]}.`;
    workspace.record({ kind: 'network', verdict: 'allowed', code: 'granted', reason, host, port });
    judge.questions.forget({ host, port });
    blocks.remove((entry) => keyOf(entry) === keyOf({ host, port }));
    await (grant === 'always' ? workspace.reloadPolicy() : updateGuest());
  }

  const methods: Handlers<NetworkMethods> = {
    'network.blocked': () => blocks.list(),
    async 'network.allow'({ host, port, grant }) {
      await allow(host, port, grant);
      await rulesChanged();
    },
    async 'network.allowPreset'({ preset: named }) {
      const preset = PRESET_NAMES.find((name) => name === named);
      if (!preset) throw new BulkheadError(`There is no preset "${named}".`, `Use one of: ${PRESET_NAMES.join(', ')}.`);
      addPreset(workspace.paths, 'workspace', preset);
      const reason = `You allowed the ${preset} preset ${LASTS.always}.`;
      workspace.record({ kind: 'network', verdict: 'allowed', code: 'granted', reason, preset });
      await workspace.reloadPolicy();
      blocks.remove((entry) => entry.preset === preset);
      for (const { question, settle } of judge.questions.all()) if (question.preset === preset) settle('always');
      await rulesChanged();
    },
    'network.dismiss'({ host, port }) {
      blocks.remove((entry) => host === undefined || (entry.host === host && entry.port === (port ?? entry.port)));
    },
    async 'network.answer'({ id, answer }) {
      const open = judge.questions.all().find(({ question }) => question.id === id);
      if (!open) throw new BulkheadError('That question is closed.', 'Allow the host from the blocked list.', 'closed');
      if (answer !== 'deny') await allow(open.question.host, open.question.port, answer, [...open.waiting]);
      open.settle(answer);
    },
    async 'network.request'({ host, port, why }) {
      const decision = fullAccess({ host, port });
      if (decision.allowed) return { answer: 'session' };
      if (!decision.allowable || workspace.policy().network.unlisted === 'block') return { answer: 'deny' };
      return {
        answer: await judge.questions.ask({ host: decision.host, port, command: '', why: printable(why, MAX_WHY) }),
      };
    },
    'network.secrets'({ values }, { caller }) {
      editor.secrets = values;
      editor.setProxy(caller.env);
    },
  };

  /** Points the tools inside at the registries that this caller's configuration names now. */
  async function followCaller(env: Environment, execId?: string): Promise<void> {
    const before = tools;
    tools = judge.callers.arrived(env, execId).toolSettings.get();
    if (isDeepStrictEqual(tools, before)) return;
    const logFailure = (error: unknown): void => workspace.log(`registry settings: ${messageOf(error)}`);
    // A registry on a port of its own needs a listener, which a command's start does not wait for.
    if (workspace.policy().network.presets.length > 0) rulesChanged().catch(logFailure);
    try {
      await setup?.putInHome(withDroppedEmptied(workspace.paths, tools.files));
    } catch (error) {
      logFailure(error);
    }
  }

  return {
    methods,
    prepare() {
      // A failure is reported by `attach`.
      (nextAuthority ??= createAuthority()).catch(() => {});
    },
    async attach(sandbox, { caller }) {
      const creating = nextAuthority ?? createAuthority();
      nextAuthority = undefined;
      const authority = await creating;
      let decoys: Decoy[] | undefined;
      // Many sandboxes never connect, and need not load the gateway.
      const start = async (): Promise<Gateway> =>
        (gateway = new (await import('../../network/proxy/gateway')).Gateway({
          authority,
          identify: (incoming, exec) => judge.identify(incoming, exec),
          sshAgent: () => workspace.policy().network.sshAgent,
          decoys: () =>
            (decoys ??= loadDecoys(workspace.paths).map((decoy) => ({
              path: decoy.path,
              spellings: decoySpellings(decoy),
            }))),
        }));
      let started: Promise<Gateway> | undefined;
      onConnection(
        sandbox.guest,
        (incoming: Incoming) => void (started ??= start()).then((open) => open.serve(incoming)),
      );
      setup = new GuestSetup(sandbox, authority.certificate);
      await Promise.all([followCaller(caller.env), updateGuest()]);
    },
    async detach() {
      gateway?.close();
      gateway = setup = tools = undefined;
      judge.close();
      judge = createJudge();
    },
    policyChanged: rulesChanged,
    beforeCommand: (command) => followCaller(command.caller.env, command.execId),
    environment({ execId, caller }) {
      const { network, env } = workspace.policy();
      const secrets = judge.secrets.offered(caller.env);
      const settings = {
        execId,
        hostname: SANDBOX_HOSTNAME,
        secrets,
        sshAgent: network.sshAgent,
        javaOptions: env.set.JAVA_TOOL_OPTIONS,
      };
      const unset = Object.entries(tools?.env ?? {}).filter(([name]) => !Object.hasOwn(env.set, name));
      return { ...Object.fromEntries(unset), ...gatewayVariables(settings) };
    },
    afterCommand: (command) => judge.commandEnded(command),
    notes: () => [
      ...(setup?.problems ?? []).map((problem) => `${printable(problem)}.`),
      ...judge.presets.notes(workspace.policy().network.presets),
    ],
  };
}

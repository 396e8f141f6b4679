import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import type { Grant, NetworkMethods } from '../../control/api/network';
import { Blocks } from '../../network/access/blocks';
import { decideRequest, type SiteRequest } from '../../network/access/decision';
import { Grants } from '../../network/access/grants';
import { keyOf, Questions } from '../../network/access/questions';
import type { Command } from '../../network/access/workspace';
import { EditorValues } from '../../network/secrets/editor-values';
import { addAllowRule, addPreset } from '../../policy/editing/edit';
import { readHostPattern } from '../../policy/rules/host-patterns';
import type { Decision } from '../../policy/rules/rules';
import { PRESET_NAMES } from '../../policy/types';
import type { Handlers } from './handlers';
import type { Workspace } from '../../sandbox/part';
import { NetworkPart } from '../../sandbox/parts/network';

const MAX_WHY = 500;
const LASTS: Record<Grant, string> = {
  once: 'for one command',
  session: 'until the sandbox stops',
  always: 'for this workspace',
};

/** What the user is asked, and answers, about one sandbox. It may begin before that sandbox does. */
interface Session {
  grants: Grants;
  questions: Questions;
  part?: NetworkPart;
}

/** The user's side of the network: the blocked list, the editor's secrets, questions and grants. */
export class NetworkService {
  private readonly blocks: Blocks;
  private readonly editor = new EditorValues();
  private session: Session;

  readonly methods: Handlers<NetworkMethods> = {
    'network.blocked': () => this.blocks.list(),
    'network.allow': async ({ host, port, grant }) => {
      await this.allow(host, port, grant);
      await this.rulesChanged();
    },
    'network.allowPreset': ({ preset }) => this.allowPreset(preset),
    'network.dismiss': ({ host, port }) =>
      this.blocks.remove((entry) => host === undefined || (entry.host === host && entry.port === (port ?? entry.port))),
    'network.answer': async ({ id, answer }) => {
      const open = this.session.questions.all().find(({ question }) => question.id === id);
      if (!open) throw new BulkheadError('That question is closed.', 'Allow the host from the blocked list.', 'closed');
      if (answer !== 'deny') await this.allow(open.question.host, open.question.port, answer, [...open.waiting]);
      open.settle(answer);
    },
    'network.request': async ({ host, port, why }) => {
      const decision = this.fullAccess({ host, port });
      if (decision.allowed) return { answer: 'session' };
      if (!decision.allowable || this.workspace.policy().network.unlisted === 'block') return { answer: 'deny' };
      const subject = { host: decision.host, port, command: '', why: printable(why, MAX_WHY) };
      return { answer: await this.session.questions.ask(subject) };
    },
    'network.secrets': ({ values }, { caller }) => {
      this.editor.secrets = values;
      this.editor.setProxy(caller.env);
    },
  };

  constructor(private readonly workspace: Workspace) {
    this.blocks = new Blocks(workspace);
    this.session = this.newSession();
  }

  /** `own` is the new sandbox's view of the workspace. */
  createPart(own: Workspace): NetworkPart {
    const { blocks, editor, session } = this;
    const { grants, questions } = session;
    const ended = (ran: boolean): void => {
      // What was granted for a sandbox that failed to launch waits for the next one.
      this.session = ran ? this.newSession() : { grants, questions };
      if (!ran) return;
      grants.close();
      questions.close();
    };
    const owner = { blocks, editor, grants, questions, widened: () => this.dropSettled(), ended };
    return (session.part = new NetworkPart(own, owner));
  }

  private newSession(): Session {
    const grants = new Grants(this.workspace, () => this.session.part?.review());
    return { grants, questions: new Questions(this.workspace) };
  }

  private decide(request: SiteRequest): Decision {
    const { part, grants } = this.session;
    const grounds = { policy: this.workspace.policy(), presets: part?.judge.presets };
    return decideRequest({ ...grounds, grants: grants.rulesFor(undefined) }, request);
  }

  /** An agent that asks for a host wants more than a read-only rule gives. */
  private fullAccess({ host, port }: SiteRequest): Decision {
    return this.decide({ host, port, method: 'POST' });
  }

  private async rulesChanged(): Promise<void> {
    const { part } = this.session;
    if (part) await part.policyChanged();
    else this.dropSettled();
  }

  /** Takes what is allowed by now off the blocked list, and closes the questions about it. */
  private dropSettled(): void {
    this.blocks.remove((_, byRule) => byRule !== undefined && this.decide(byRule).allowed);
    for (const { question, settle } of this.session.questions.all()) {
      if ((question.why === undefined ? this.decide(question) : this.fullAccess(question)).allowed) settle('session');
    }
  }

  /** Gives the canonical name or pattern. */
  private allowable(named: string, port: number): string {
    const pattern = readHostPattern(`${named}:${port}`, 'allow');
    if ('problem' in pattern) throw new BulkheadError(`${printable(named, 255)} cannot be allowed.`, pattern.problem);
    const { code, reason } = this.decide({ host: pattern.host, port });
    if (code === 'denied') throw new BulkheadError(`${reason}.`, 'Take that deny rule out first.');
    return pattern.host;
  }

  private async allow(named: string, port: number, grant: Grant, waiting: (Command | undefined)[] = []): Promise<void> {
    const { workspace } = this;
    const { grants, questions, part } = this.session;
    if (!Object.hasOwn(LASTS, grant)) throw new BulkheadError('That is not an answer.', 'Use once, session or always.');
    const host = this.allowable(named, port);
    if (grant === 'always') addAllowRule(workspace.paths, 'workspace', { host, port });
    else if (grant === 'session' || waiting.length === 0) grants.add(host, port, grant);
    else for (const command of waiting) grants.add(host, port, grant, { command });
    const reason = `You allowed ${keyOf({ host, port })} ${LASTS[grant]}.`;
    workspace.record({ kind: 'network', verdict: 'allowed', code: 'granted', reason, host, port });
    questions.forget({ host, port });
    this.blocks.remove((entry) => keyOf(entry) === keyOf({ host, port }));
    await (grant === 'always' ? workspace.reloadPolicy() : part?.updateGuest());
  }

  private async allowPreset(named: string): Promise<void> {
    const { workspace } = this;
    const preset = PRESET_NAMES.find((name) => name === named);
    if (!preset) throw new BulkheadError(`There is no preset "${named}".`, `Use one of: ${PRESET_NAMES.join(', ')}.`);
    addPreset(workspace.paths, 'workspace', preset);
    const reason = `You allowed the ${preset} preset ${LASTS.always}.`;
    workspace.record({ kind: 'network', verdict: 'allowed', code: 'granted', reason, preset });
    await workspace.reloadPolicy();
    this.blocks.remove((entry) => entry.preset === preset);
    for (const { question, settle } of this.session.questions.all()) if (question.preset === preset) settle('always');
    await this.rulesChanged();
  }
}

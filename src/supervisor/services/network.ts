import { BulkheadError } from '../../base/errors';
import { Recent } from '../../base/recent';
import { printable } from '../../base/text';
import type { NetworkMethods } from '../../control/api/network';
import { Blocks } from '../../network/access/blocks';
import { wordReach } from '../../network/access/choices';
import { decideRequest, type SiteRequest } from '../../network/access/decision';
import { grantedRule, Grants } from '../../network/access/grants';
import { LASTS, siteOf, type Grant, type Outcome, type Reach } from '../../network/access/notices';
import { Questions, type OpenQuestion } from '../../network/access/questions';
import type { DotenvFiles } from '../../network/secrets/dotenv';
import { EditorValues } from '../../network/secrets/editor-values';
import { addDotenvSecret, secretSite } from '../../policy/editing/dotenv-secret';
import { addAllowRule, addPreset } from '../../policy/editing/edit';
import { ruleFormat } from '../../policy/keys/network-rules';
import { ASK_ADMINISTRATOR, assertUnlocked } from '../../policy/organisation/locks';
import { readHostPattern } from '../../policy/rules/host-patterns';
import type { Decision } from '../../policy/rules/rules';
import { PRESET_NAMES } from '../../policy/types';
import type { Handlers } from './handlers';
import type { Workspace } from '../../sandbox/part';
import { NetworkPart } from '../../sandbox/parts/network';

const MAX_WHY = 500;

type Allowance = { host: string; port: number } & Reach;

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
  /** A prompt can outlast its question, and its sandbox. */
  private readonly outcomes = new Recent<string, Outcome>(256);
  private session: Session;

  readonly methods: Handlers<NetworkMethods> = {
    'network.blocked': () => {
      try {
        // The policy may have changed while no sandbox ran.
        this.dropSettled();
      } catch {
        // A policy that cannot be read settles nothing, and is reported elsewhere.
      }
      return this.blocks.list();
    },
    'network.questions': () => this.session.questions.all().map(({ question }) => question),
    'network.allow': async ({ host, port, grant }) => {
      await this.allow({ host, port }, grant);
      await this.rulesChanged();
    },
    'network.grant': async ({ grant, question, ...wanted }) => {
      const open = this.openQuestion(question);
      await this.allow(wanted, grant, open);
      await this.rulesChanged();
      return { late: question !== undefined && !open };
    },
    'network.deny': ({ question, ...site }) => {
      const closedAs = this.openQuestion(question) ? undefined : (this.outcomes.get(question) ?? 'unanswered');
      this.session.questions.refuse(site);
      if (!closedAs) return {};
      const { allowed, reason } = this.decide(site);
      return { closedAs, allowed: allowed ? reason : undefined };
    },
    'network.allowPreset': ({ preset }) => this.allowPreset(preset),
    'network.allowSecret': async ({ key, host, withSite = false, question }) => {
      const late = question !== undefined && !this.openQuestion(question);
      return { ...(await this.allowSecret(key, host, withSite)), late };
    },
    'network.denySecret': ({ question, ...topic }) => {
      this.session.questions.refuse(topic);
      return { sent: this.outcomes.get(question) === 'always' };
    },
    'network.dismiss': ({ host, port }) =>
      this.blocks.remove((entry) => host === undefined || (entry.host === host && entry.port === (port ?? entry.port))),
    'network.answer': async ({ id, answer }) => {
      const open = this.openQuestion(id);
      if (!open) throw new BulkheadError('That question is closed.', 'Allow the site from the blocked list.', 'closed');
      const { host, port } = open.question;
      if (answer === 'deny') open.settle(answer);
      else await this.allow({ host, port }, answer, open);
    },
    'network.request': async ({ host, port, why }) => {
      const decision = this.fullAccess({ host, port });
      if (decision.allowed) return { answer: 'session' };
      if (!decision.allowable || this.workspace.policy().network.unlisted === 'block') return { answer: 'deny' };
      const subject = { host: decision.host, port, command: '', why: printable(why, MAX_WHY) };
      const answer = await this.session.questions.ask(subject);
      const partly = this.decide({ host, port }).allowed && !this.fullAccess({ host, port }).allowed;
      return partly && Object.hasOwn(LASTS, answer) ? { answer, partly } : { answer };
    },
    'network.secrets': ({ values }, { caller }) => {
      this.editor.secrets = values;
      this.editor.setProxy(caller.env);
    },
  };

  constructor(private readonly workspace: Workspace) {
    this.blocks = new Blocks(workspace, (text) => workspace.log(text));
    this.session = this.newSession();
  }

  /** `own` is the new sandbox's view of the workspace. */
  createPart(own: Workspace, dotenv?: DotenvFiles): NetworkPart {
    const { blocks, editor, session } = this;
    const { grants, questions } = session;
    const ended = (ran: boolean): void => {
      blocks.save();
      // What was granted for a sandbox that failed to launch waits for the next one.
      this.session = ran ? this.newSession() : { grants, questions };
      if (!ran) return;
      grants.close();
      questions.close();
    };
    const owner = { blocks, editor, grants, questions, widened: () => this.dropSettled(), ended };
    return (session.part = new NetworkPart(own, owner, dotenv));
  }

  private newSession(): Session {
    const grants = new Grants(this.workspace, () => this.session.part?.review());
    return { grants, questions: new Questions(this.workspace, this.outcomes) };
  }

  private openQuestion(id?: string): OpenQuestion | undefined {
    return this.session.questions.all().find(({ question }) => question.id === id);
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
    this.blocks.removeAllowed((request) => this.decide(request).allowed);
    for (const { question, settle } of this.session.questions.all()) {
      const { host, port, request, why, secret } = question;
      if (secret) continue;
      const decision = why === undefined ? this.decide({ host, port, ...request }) : this.fullAccess({ host, port });
      if (decision.allowed) settle('session');
    }
  }

  /** Gives the canonical name or pattern, and the lists as a policy would read them. */
  private allowable({ host: named, port, methods, paths }: Allowance): Allowance {
    const refuse = (why: string): never => {
      throw new BulkheadError(`${printable(named, 255)} cannot be allowed.`, why);
    };
    const pattern = readHostPattern(`${named}:${port}`, 'allow');
    if ('problem' in pattern) return refuse(pattern.problem);
    const { host } = pattern;
    const { code, reason, rule } = this.decide({ host, port });
    const way = rule?.source === 'organisation' ? ASK_ADMINISTRATOR : 'Take that deny rule out first.';
    if (code === 'denied') throw new BulkheadError(`${reason}.`, way);
    assertUnlocked(this.workspace.policy(), 'network.allow');
    const { data } = ruleFormat('allow').safeParse({ host, methods, paths });
    if (data) return { host, port, methods: data.methods, paths: data.paths };
    return refuse('Write methods such as GET, and paths such as /v1/** with no query, "." or "..".');
  }

  private async allow(wanted: Allowance, grant: Grant, open?: OpenQuestion): Promise<void> {
    const { workspace } = this;
    const { grants, questions, part } = this.session;
    if (!Object.hasOwn(LASTS, grant)) throw new BulkheadError('That is not an answer.', 'Use once, session or always.');
    const { host, port, ...reach } = this.allowable(wanted);
    const site = siteOf({ host, port });
    const rule = grantedRule(host, port, reach);
    const waiting = new Set([...(open?.waiting ?? [])].map(({ command }) => command));
    if (grant === 'always') addAllowRule(workspace.paths, 'workspace', { host, port, ...reach });
    else if (grant === 'session' || waiting.size === 0) grants.add(rule, grant);
    else for (const command of waiting) grants.add(rule, grant, { command });
    const isWhole = !reach.methods && !reach.paths;
    const reason = `You allowed ${isWhole ? site : `${wordReach(reach)} on ${site}`} ${LASTS[grant]}.`;
    workspace.record({ kind: 'network', verdict: 'allowed', code: 'granted', reason, host, port });
    questions.forget({ host, port });
    if (isWhole) this.blocks.remove((entry) => siteOf(entry) === site);
    else
      this.blocks.removeAllowed((each) => decideRequest({ policy: workspace.policy(), grants: [rule] }, each).allowed);
    await (grant === 'always' ? workspace.reloadPolicy() : part?.updateGuest());
    open?.settle(grant);
  }

  private async allowSecret(key: string, site: string, withSite: boolean): Promise<{ host: string; opened: boolean }> {
    const { workspace } = this;
    const host = secretSite(site);
    // A site that a deny rule covers is refused before anything is saved.
    const opened = withSite && !this.decide(this.allowable({ host, port: 443 })).allowed;
    addDotenvSecret(workspace.paths, workspace.policy(), key, host);
    const reason = `You allowed the secret dotenv:${printable(key, 500)} to be sent to ${host} ${LASTS.always}.`;
    workspace.record({ kind: 'secret', verdict: 'allowed', code: 'granted', reason, host });
    await (opened ? this.allow({ host, port: 443 }, 'always') : workspace.reloadPolicy());
    for (const { question, settle } of this.session.questions.all())
      if (question.secret?.key === key && question.host === host) settle('always');
    return { host, opened };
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

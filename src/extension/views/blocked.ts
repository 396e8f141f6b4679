import * as vscode from 'vscode';
import { addressedTo } from '../../base/reader';
import { plural } from '../../base/text';
import type { BlockedHost, Grant, Question } from '../../control/api/network';
import { siteOf } from '../../network/access/notices';
import { isLocked } from '../../policy/organisation/locks';
import type { Services } from '../services';
import { labelText, shortTime, tooltipText } from '../ui/text';
import type { Model, Models } from '../workspace/model';
import { allowPreset, chooseAndAllow, deny, type Asked } from './allow';
import { createListView, icon, noteRow, rowCommand, type Row } from './list-view';
import { askToSend, denySending, wordKeyQuestion } from './masked-question';

/** Past this many sites, their details start folded. */
const UNFOLDED_SITES = 3;

/** Each opens the chooser, which asks for how long where the command does not say. */
const ALLOW_COMMANDS: Record<string, Grant | undefined> = {
  'bulkhead.allow': undefined,
  'bulkhead.allowOnce': 'once',
  'bulkhead.allowSession': 'session',
  'bulkhead.allowAlways': 'always',
};

/** The attempts on one site, the latest first. The web's two ports are one site, as they are in a rule. */
type Attempts = [BlockedHost, ...BlockedHost[]];

export function activateBlockedView(services: Services, models: Models): void {
  createListView(services, models, { id: 'bulkhead.blocked', topic: 'blocked', also: 'questions', rows, badge });

  for (const [id, grant] of Object.entries(ALLOW_COMMANDS)) {
    rowCommand(services, id, ({ model, data }: Row<Attempts>) => {
      const requests = data.flatMap((attempt) => attempt.requests.filter(({ allowable }) => allowable));
      const wanted = { host: data[0].host, port: data[0].port, requests, preset: presetOf(data) };
      return chooseAndAllow(services, model.connection, wanted, grant);
    });
  }
  rowCommand(services, 'bulkhead.allowPreset', async ({ model, data }: Row<Attempts>) => {
    const preset = presetOf(data);
    if (preset) await allowPreset(services, model.connection, preset);
  });
  rowCommand(services, 'bulkhead.answerQuestion', ({ model, data }: Row<Question>) =>
    data.secret
      ? askToSend(services, model.connection, data, data.secret)
      : chooseAndAllow(services, model.connection, askedIn(data)),
  );
  rowCommand(services, 'bulkhead.denyQuestion', ({ model, data }: Row<Question>) =>
    data.secret
      ? denySending(services, model.connection, data, data.secret)
      : deny(services, model.connection, askedIn(data)),
  );
  rowCommand(services, 'bulkhead.dismissBlocked', async ({ model, data }: Row<Attempts>) => {
    for (const { host, port } of data) await model.connection.client.call('network.dismiss', { host, port });
  });
  services.command('bulkhead.dismissAllBlocked', async () => {
    for (const { connection, lists } of models.all) {
      if (lists.blocked.length > 0) await connection.client.call('network.dismiss', {});
    }
  });
}

export function askedIn({ id, host, port, request, preset }: Question): Asked {
  return { host, port, preset, requests: request ? [request] : [], question: id };
}

export function wordQuestion(question: Question): string {
  if (question.secret) return wordKeyQuestion(question, question.secret);
  return `Let the sandbox connect to ${siteOf(question)}?`;
}

function presetOf(attempts: Attempts): string | undefined {
  return attempts.find(({ preset }) => preset)?.preset;
}

/** A row is narrow, and those above it have named the site and the request. */
function briefly(reason: string, host: string): string {
  const [, first = '', rest] = /^(?:\S+ \S+ on )?\S+ is (.)(.*)/.exec(reason) ?? [];
  return reason.includes(`${host} is `) && rest ? first.toUpperCase() + rest : reason;
}

function badge(models: Model[]): vscode.ViewBadge {
  const value = models.flatMap(rows).length;
  return { value, tooltip: `${plural(value, 'site')} to allow or dismiss` };
}

function rows(model: Model): Row[] {
  const bySite = new Map<string, Attempts>();
  for (const attempt of model.lists.blocked) {
    const earlier = bySite.get(siteOf(attempt));
    if (earlier) earlier.push(attempt);
    else bySite.set(siteOf(attempt), [attempt]);
  }
  // By name, since a row that moved at each attempt could slide under the pointer as the user clicks.
  const sites = [...bySite].sort(([a], [b]) => a.localeCompare(b));
  return [
    ...model.lists.questions.map((question) => questionRow(model, question)),
    ...sites.map(([site, attempts]) => siteRow(model, site, attempts, sites.length <= UNFOLDED_SITES)),
  ];
}

function questionRow(model: Model, question: Question): Row<Question> {
  const { id, command, why } = question;
  return {
    model,
    data: question,
    key: `question ${id}`,
    item: {
      label: labelText(question.secret ? wordQuestion(question) : `Allow ${siteOf(question)}?`, 300),
      description: 'waiting for you',
      tooltip: tooltipText(wordQuestion(question), command, why && `The agent says: “${why}”`),
      iconPath: icon('question', 'list.warningForeground'),
      contextValue: 'question',
      command: { command: 'bulkhead.answerQuestion', title: 'Answer', arguments: [{ model, data: question }] },
    },
  };
}

function siteRow(model: Model, site: string, attempts: Attempts, unfolded: boolean): Row<Attempts> {
  const [latest] = attempts;
  const count = attempts.reduce((sum, attempt) => sum + attempt.count, 0);
  // The list may be older than an organisation's lock.
  const policy = model.policy.loaded?.policy;
  const traits = [
    attempts.some(({ allowable }) => allowable) && !isLocked(policy, 'network.allow') && 'allowable',
    presetOf(attempts) && !isLocked(policy, 'network.presets') && 'preset',
  ];
  const notes = (iconName: string, pick: (attempt: BlockedHost) => string[]): Row[] =>
    [...new Set(attempts.flatMap(pick))]
      .filter(Boolean)
      .map((text) => noteRow(model, `${iconName} ${text}`, text, iconName));
  return {
    model,
    data: attempts,
    key: site,
    item: {
      label: labelText(site, 300),
      description: `${plural(count, 'attempt')} · ${shortTime(latest.lastTime)}`,
      tooltip: tooltipText(site, addressedTo('person', latest.reason), latest.command),
      iconPath: icon('circle-slash', 'list.warningForeground'),
      contextValue: ['blocked', ...traits].filter(Boolean).join(' '),
      collapsibleState: unfolded ? vscode.TreeItemCollapsibleState.Expanded : undefined,
    },
    children: () => [
      ...notes('arrow-right', ({ requests = [] }) =>
        requests.map(({ method, path = '' }) => (method ? `${method} ${path}` : '')),
      ),
      // A supervisor of 0.1.0 names only the last command.
      ...notes('terminal', ({ command, commands = [command] }) => commands),
      ...notes('ellipsis', ({ moreCommands }) => (moreCommands ? ['Activity has the earlier commands'] : [])),
      ...notes('info', ({ host, reason }) => [briefly(addressedTo('person', reason), host)]),
    ],
  };
}

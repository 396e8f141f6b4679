import { expect, test } from 'vitest';
import { NO_FILTER, Timeline } from '../../../webview-ui/src/activity/timeline';

const of = (command, ...events) => [
  { command, commandId: command, kind: 'command', code: 'command-started' },
  ...events.map((event) => ({ command, commandId: command, ...event })),
  { command, commandId: command, kind: 'command', code: 'command-finished', status: 0 },
];
const held = (path) => ({ kind: 'file', verdict: 'held', severity: 'notice', path });
const EVENTS = [
  ...of('curl', { kind: 'network', verdict: 'blocked', severity: 'notice', host: 'spy.test' }),
  ...of('cat', { kind: 'secret', verdict: 'blocked', severity: 'serious', code: 'decoy-read', path: 'key' }),
  ...of('setup', held('.envrc'), { ...held('.npmrc'), severity: 'serious' }, held('.zshrc'), held('.vimrc')),
  { kind: 'file', code: 'files-applied', path: '.a', paths: ['.a', '.envrc'] },
  { kind: 'file', code: 'files-discarded', verdict: 'blocked', path: '.npmrc' },
  ...of('again', held('.envrc'), { kind: 'file', code: 'file-landed', path: 'out.txt' }),
  { command: 'refused', commandId: 'refused', kind: 'command', code: 'command-finished', verdict: 'blocked' },
].map((event, index) => ({
  ...{ time: '2026-01-01T10:00:00.000Z', verdict: 'allowed', reason: 'because', code: 'other', command: '' },
  ...{ seq: index + 1, ...event },
}));

function timeline(history = []) {
  const made = new Timeline();
  made.add(EVENTS);
  made.setHeld(['.envrc', '.zshrc']);
  made.setHistory(history);
  return made;
}
const select = (filter, from = timeline()) => from.select({ ...NO_FILTER, ...filter }, new Map());
const names = ({ rows }) => rows.map((row) => row.line ?? row.path ?? row.event.host ?? row.event.path);

test.each([
  [{ kind: 'command', verdict: 'blocked' }, ['refused', 'curl', 'spy.test']],
  [{ verdict: 'blocked' }, ['refused', 'curl', 'spy.test']],
  [{ verdict: 'alerts' }, ['cat', 'key']],
  [{ verdict: 'held' }, ['again', '.envrc', 'setup', '.zshrc']],
  [{ kind: 'command' }, ['refused', 'again', 'setup', 'cat', 'curl']],
])('the filter %j shows %j', (filter, expected) => {
  expect(names(select(filter))).toEqual(expected);
});

test('what happened between commands is no command', () => {
  expect(select({})).toMatchObject({ commands: 5, others: 2 });
});

test('a held file reads as what became of it', () => {
  const [command, ...rows] = select({ search: 'setup' }).rows;
  expect(rows.map(({ result }) => result)).toEqual(['applied', 'discarded', 'held', 'settled']);
  expect(command.totals).toMatchObject({ held: 1, alerts: 0 });
});

test.each([[[]], [[{ id: 'h', commandId: 'again', total: 1, changes: [{ path: 'out.txt', change: 'added' }] }]]])(
  'a landed file is one row, and is exported with its command, when the undo store has %j',
  (history) => {
    const filter = { ...NO_FILTER, search: 'out.txt' };
    expect(names(select(filter, timeline(history)))).toEqual(['again', 'out.txt']);
    const codes = timeline(history)
      .found(filter)
      .map((seq) => EVENTS[seq - 1].code);
    expect(codes).toEqual(['command-started', 'file-landed', 'command-finished']);
  },
);

import { expect, test } from 'vitest';
import { summarize } from '../../../src/extension/status/summary';

const lists = (more = {}) => ({ lists: { alerts: [], blocked: [], held: [], history: [], listeners: [], ...more } });
const summary = (more = {}) => summarize({ trusted: true, models: [lists()], ...more });
const running = { state: 'running', commands: [], sandbox: { tier: 'gvisor', notes: ['No CPU limit.'] } };

test('the running tier is shown, not the one that the files ask for', () => {
  const policy = { policy: { tier: 'microvm', network: {}, secrets: {} }, pending: [] };
  expect(summary({ policy }).text).toBe('$(shield) Sandbox (MicroVM): stopped');
  expect(summary({ policy, status: running }).text).toBe('$(shield) Sandbox (gVisor): ready');
  expect(summary({ status: running }).lines).toContain('No CPU limit.');
});

test.each(['unverified', 'broken', 'off'])('"protected" is not said of %s agents', (state) => {
  expect(summary({ protection: { state: 'protected', summary: '' } }).text).toContain('protected');
  const { text, lines } = summary({ protection: { state, summary: 'The reason.' } });
  expect(text).not.toContain('protected');
  expect(lines).toContain('The reason.');
});

test('a serious alert in any folder turns the bar red, and a minor one is only counted', () => {
  const withAlert = (severity: string) => summary({ models: [lists(), lists({ alerts: [{ severity }] })] });
  expect(withAlert('serious')).toMatchObject({ tone: 'error', text: expect.stringContaining('$(error) 1') });
  expect(withAlert('notice')).toMatchObject({ tone: undefined, text: expect.stringContaining('$(warning) 1') });
});

test('blocks are counted by host', () => {
  const blocked = [{ host: 'a.test', port: 80 }, { host: 'a.test', port: 443 }, { host: 'b.test' }];
  expect(summary({ models: [lists({ blocked })] }).text).toContain('$(circle-slash) 2');
});

test('a broken policy is a warning that gives its cause', () => {
  const { text, tone, lines } = summary({ policyProblem: 'Line 3 is wrong.' });
  expect([text, tone]).toEqual(['$(shield) Sandbox (Auto): policy error', 'warning']);
  expect(lines[0]).toContain('Line 3 is wrong.');
});

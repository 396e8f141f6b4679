import { describe, expect, test, vi } from 'vitest';
import { BulkheadError } from '../../../src/base/errors';
import { answer } from '../../../src/extension/webviews/channel';
import { pageDocument } from '../../../src/extension/webviews/document';
import { activityRequests } from '../../../src/extension/webviews/protocol/activity';
import { policyRequests } from '../../../src/extension/webviews/protocol/policy';
import { remedyOf } from '../../../src/extension/webviews/remedy';

const allow = { attempt: 'a.test' };

describe("a page's messages", () => {
  test('a valid one reaches its handler', async () => {
    const handlers = { allow: vi.fn() };
    const reply = await answer(activityRequests, handlers, { id: 7, method: 'allow', params: allow });
    expect(reply).toEqual({ type: 'result', id: 7 });
    expect(handlers.allow).toHaveBeenCalledExactlyOnceWith(allow);
  });

  test.each([
    ['a value of another type', 'allow', { attempt: 443 }],
    ['an extra key', 'allow', { ...allow, private: true }],
    ['an overlong text', 'allow', { attempt: 'a'.repeat(2049) }],
    ['no parameters', 'allow', null],
    ['a command that is not on the list', 'open', { what: 'workbench.action.quit' }],
    ["another page's method", 'approve', { digest: '' }],
    ['an inherited name', 'constructor', {}],
  ])('%s is refused before any handler runs', async (_, method, params) => {
    const handler = vi.fn();
    const reply = await answer(activityRequests, { [method]: handler }, { id: 1, method, params });
    expect(reply).toMatchObject({ type: 'failure', id: 1 });
    expect(handler).not.toHaveBeenCalled();
  });

  test.each([[null], ['load'], [{ method: 'load', params: {} }]])('%j gets no answer', async (message) => {
    expect(await answer(activityRequests, { load: vi.fn() }, message)).toBeUndefined();
  });

  test('an edit can name only a key of the policy', () => {
    const set = (key) => policyRequests.edit.safeParse({ action: 'set', key, value: 'x' }).success;
    expect([set('image'), set('__proto__.x'), set('network')]).toEqual([true, false, false]);
  });

  test('a refusal keeps its cause and its next step', async () => {
    const load = () => Promise.reject(new BulkheadError('Cause.', 'Step.'));
    const reply = await answer(activityRequests, { load }, { id: 2, method: 'load', params: {} });
    expect(reply).toEqual({ type: 'failure', id: 2, failure: { message: 'Cause.', fix: 'Step.' } });
  });
});

test('each document has a nonce of its own, and allows nothing inline', () => {
  const make = () => pageDocument({ page: 'tiers', assets: 'https://assets.test', assetSource: 'https://assets.test' });
  const nonceOf = (html) => /script-src 'nonce-([^']+)';/.exec(html)[1];
  expect(make()).toContain("default-src 'none'");
  expect(make()).not.toMatch(/unsafe|\*/);
  expect(nonceOf(make())).not.toBe(nonceOf(make()));
});

describe("the button on a tier's card", () => {
  const remedy = (tier, fix) => remedyOf({ tier, probe: { available: false, cause: '', fix } });

  test("offers the fix's command, and not a key or a path that it quotes", () => {
    expect(remedy('gvisor', 'Keep `runsc`. Run `sudo runsc install`.')).toMatchObject({ line: 'sudo runsc install' });
    expect(remedy('process', 'For example: sudo apt install x')).toMatchObject({ line: 'sudo apt install x' });
    expect(remedy('process', 'Set `image` to host.')).toMatchObject({ kind: 'guide' });
  });

  test('takes no command from text that a remote host may have written', () => {
    expect(remedy('microvm', 'It said `sudo true`.')).toEqual({ kind: 'host', title: 'Set Up MicroVM' });
  });
});

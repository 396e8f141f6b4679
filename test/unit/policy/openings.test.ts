import { describe, expect, test } from 'vitest';
import { restrain } from '../../../src/policy/approval/restrain';
import { importPolicy } from '../../../src/policy/import';
import { openingsOf } from '../../../src/policy/openings';
import { layerOf, policyOf } from './support';

const web = (unlisted) => ({ network: { unlisted } });
const secret = (options) => ({ secrets: { KEY: { from: 'env:KEY', hosts: ['api.test'], ...options } } });
const change = (approved, wanted) => restrain(layerOf(wanted), layerOf(approved), layerOf({}));

describe("a project's file", () => {
  test.each([
    [{}, web('read'), 'data can leave'],
    [web('read'), web('allow'), 'any request'],
    [secret({}), secret({ in: ['header', 'query'] }), "URL's query"],
    [secret({ in: ['query'] }), secret({ in: ['path'] }), "URL's path"],
    [secret({ in: ['query'] }), secret({}), 'Send your secret'],
    [secret({}), secret({ otherCredentials: 'allow' }), 'any account'],
  ])('waits to go from %j to %j', (approved, wanted, words) => {
    const { layer, pending } = change(approved, wanted);
    expect(pending).toMatchObject([{ risk: 'high', description: expect.stringContaining(words) }]);
    expect(policyOf({ network: web(layer.network?.unlisted).network, secrets: layer.secrets })).toEqual(
      policyOf(approved),
    );
  });

  test.each([
    [web('allow'), web('read')],
    [web('read'), {}],
    [secret({ in: ['header', 'query'], otherCredentials: 'allow' }), secret({})],
    [secret({}), secret({ in: ['header'], otherCredentials: 'block' })],
  ])('goes from %j to %j at once', (approved, wanted) => {
    expect(change(approved, wanted).pending).toEqual([]);
  });
});

test.each([{ in: [] }, { in: ['body'] }, { in: 'query' }, { otherCredentials: true }])('%j is refused', (options) => {
  expect(() => layerOf(secret(options))).toThrow(/secrets\.KEY\.(in|otherCredentials)/);
});

test('status names each protection that is given up, and nothing by default', () => {
  expect(openingsOf(policyOf(secret({})))).toEqual([]);
  expect(openingsOf(policyOf({ ...web('read'), ...secret({ in: ['path'], otherCredentials: 'allow' }) }))).toEqual(
    ['data can leave', 'make public', 'any account'].map((words) => expect.stringContaining(words)),
  );
});

describe('an imported network', () => {
  const profile = (network) => `[permissions.dev]\nextends = ":workspace"\nnetwork = { ${network} }`;

  test.each([
    ['allow', '{ "network": { "allowedDomains": ["*"] } }'],
    ['block', '{ "network": { "allowedDomains": ["*"], "deniedDomains": ["*"] } }'],
    ['read', '{ "permissions": { "allow": ["WebFetch(domain:*)"] } }'],
    [
      'allow',
      '{ "sandbox": { "network": { "allowedDomains": ["*"] } }, "permissions": { "allow": ["WebFetch(domain:*)"] } }',
    ],
    [undefined, '{ "sandbox": { "network": { "allow": [{ "domain": "*", "path": "/v1/*" }] } } }'],
    ['allow', '{ "chat.agent.sandbox.network.allowNetwork": true }'],
    ['allow', '{ "chat.agent.sandbox.enabled": "allowNetwork" }'],
    ['block', '{ "chat.agent.sandbox.network.allowNetwork": false }'],
    ['allow', '[sandbox_workspace_write]\nnetwork_access = true'],
    ['block', 'sandbox_mode = "read-only"\n[sandbox_workspace_write]\nnetwork_access = true'],
    ['allow', 'sandbox_mode = "danger-full-access"'],
    ['allow', 'default_permissions = ":danger-full-access"'],
    ['allow', profile('enabled = true')],
    ['read', profile('enabled = true, mode = "limited"')],
    ['block', profile('enabled = false, domains = { "*" = "allow" }')],
  ])('is %s for %s', (unlisted, text) => {
    const { document, skipped } = importPolicy(text, 'settings');
    expect(document.network?.unlisted).toBe(unlisted);
    expect(JSON.stringify(skipped).includes('data can leave')).toBe(unlisted === 'allow' || unlisted === 'read');
  });

  test('keeps its denials when it is open, and says that a question is lost', () => {
    const network = { allowedDomains: ['*'], deniedDomains: ['bad.test'], ask: ['odd.test'] };
    const { document, widened } = importPolicy(JSON.stringify({ sandbox: { network } }), 'settings.json');
    expect(document.network).toEqual({ deny: ['bad.test'], unlisted: 'allow' });
    expect(widened).toMatchObject([{ setting: 'sandbox.network.ask: odd.test' }]);
  });
});

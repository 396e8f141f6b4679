import { expect, test } from 'vitest';
import { planAdvice } from '../../../src/extension/webviews/advice-plan';
import { advise, CODE_SOURCES } from '../../../src/policy/editing/advisor';
import { parsePolicy } from '../../../src/policy/layers/parse';
import { mergeLayers } from '../../../src/policy/layers/merge';
import { TIER_NAMES } from '../../../src/policy/types';

const layerOf = (text) => parsePolicy(text, 'policy', 'user').layer;
const policyOf = (text) => mergeLayers([{ name: 'workspace', layer: layerOf(text) }], '').policy;
const plan = (code, text, below = []) =>
  planAdvice(advise({ code, concerns: [], available: TIER_NAMES }).document, below, text);

test('an answer gives the same policy whichever answer came before, and then has nothing to change', () => {
  for (const { id: first } of CODE_SOURCES) {
    for (const { id: second } of CODE_SOURCES) {
      const { text } = plan(second, plan(first, '').text);
      expect(policyOf(text)).toEqual(policyOf(plan(second, '').text));
      expect(plan(second, text)).toMatchObject({ changes: [], kept: [] });
    }
  }
});

test("a lower limit and the user's own entries stay, and a higher limit is shown coming down", () => {
  const own = '// Mine.\n{ "limits": { "memory": "256m", "processes": 9000 }, "files": { "hold": ["deploy", "**"] } }';
  const { text, changes, kept } = plan('dependencies', own);
  expect(text).toContain('// Mine.');
  expect(policyOf(text)).toMatchObject({ limits: { memoryBytes: 2 ** 28 }, files: { hold: ['deploy'] } });
  expect(changes).toEqual([
    { label: 'Tier', from: 'Auto', to: 'Container' },
    { label: 'Held for review', from: 'deploy, Every file', to: 'deploy' },
    { label: 'Processes', from: '9000', to: '2048' },
  ]);
  expect(kept).toEqual([{ label: 'Memory', value: '256m', layer: 'workspace' }]);
});

test('a stricter value of another layer is named, since it stays in force', () => {
  const user = { name: 'user', layer: layerOf('{ "network": { "unlisted": "block" } }') };
  expect(plan('own', '', [user]).kept).toEqual([
    { label: 'Any other site', value: 'Block without asking', layer: 'user' },
  ]);
});

import { describe, expect, test } from 'vitest';
import { advise, CODE_SOURCES, CONCERNS } from '../../../src/policy/editing/advisor';
import { decide } from '../../../src/policy/rules/rules';
import { suggestRules } from '../../../src/policy/editing/suggest';
import { TIER_NAMES } from '../../../src/policy/types';
import { policyOf } from './support';

describe('the advisor', () => {
  test('gives a stronger tier for less trusted code, with a valid policy', () => {
    const advice = CODE_SOURCES.map(({ id }) =>
      advise({ code: id, concerns: [], available: TIER_NAMES, presets: ['npm'] }),
    );
    expect(advice.map(({ document }) => policyOf(document).tier)).toEqual(TIER_NAMES);
    expect(advice.flatMap(({ better }) => better ?? [])).toEqual([]);
  });

  test('names the better tier when it is not set up', () => {
    const concerns = CONCERNS.map(({ id }) => id);
    expect(advise({ code: 'own', concerns, available: ['container', 'process'] })).toMatchObject({
      tier: 'container',
      better: { tier: 'gvisor' },
    });
    expect(advise({ code: 'own', concerns: [], available: [] })).toMatchObject({
      tier: undefined,
      better: { tier: 'process' },
    });
    expect(advise({ code: 'own', concerns: [], available: ['gvisor'] })).not.toHaveProperty('better');
  });
});

describe('suggested rules', () => {
  test('run from narrowest to widest, and each lets the attempts through', () => {
    const attempts = ['/v1/a', '/v1/b?token=x'].map((path) => ({ host: 'api.test', port: 443, method: 'GET', path }));
    const rules = suggestRules(attempts)[0]!.options.map(({ rule }) => rule);
    const reads = { host: 'api.test', methods: ['GET', 'HEAD'] };
    expect(rules).toEqual([
      { ...reads, paths: ['/v1/a', '/v1/b'] },
      { ...reads, paths: ['/v1/**'] },
      reads,
      'api.test',
    ]);
    for (const rule of rules) {
      expect(attempts.every((each) => decide(policyOf({ network: { allow: [rule] } }).network, each).allowed)).toBe(
        true,
      );
    }
  });

  test('put a preset first, and warn where a rule would allow uploads', () => {
    const [github, registry] = suggestRules([
      { host: 'r.test', preset: 'npm' },
      { host: 'api.github.com', count: 9 },
    ]);
    expect(registry!.options[0]).toMatchObject({ preset: 'npm' });
    expect(github!.options.map(({ warning }) => warning)).toEqual([
      undefined,
      expect.stringContaining('accepts uploads'),
    ]);
  });

  test('take no wildcard from a request, and skip what no rule could allow', () => {
    const [starred, ...rest] = suggestRules([
      { host: 'a.test', method: 'GET', path: '/**' },
      { host: '*.b.test' },
      { host: '10.0.0.1' },
      { host: 'localhost' },
      { host: 'c.test', code: 'denied' },
    ]);
    expect(rest).toEqual([]);
    expect(JSON.stringify(starred)).not.toContain('*');
  });
});

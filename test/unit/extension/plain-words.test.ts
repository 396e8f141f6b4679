import { expect, test } from 'vitest';
import { wordApply } from '../../../src/extension/views/change-words';
import { speltRuleInWords } from '../../../src/policy/rules/rule-words';
import { spellRule } from '../../../src/policy/rules/rules';

test.each([
  [{}, 'Connections to shop.test'],
  [{ port: 5432, private: true }, 'Connections to shop.test:5432, also at a private address'],
  [{ inspect: false }, 'Connections to shop.test, passed on unread'],
  [{ methods: ['GET', 'HEAD'], paths: ['/v1/**'] }, 'GET, HEAD requests to /v1/** on shop.test'],
  [{ host: '*.shop.test', paths: ['/a'] }, 'Requests to /a on every site under shop.test (*.shop.test)'],
])('Activity words the rule %j', (rule, words) => {
  expect(speltRuleInWords(spellRule({ host: 'shop.test', inspect: true, private: false, ...rule }))).toBe(words);
});

test('a rule that the journal cut short still names its site', () => {
  expect(speltRuleInWords('{"host":"shop.test","paths":["/a…')).toBe('A long rule for shop.test: see the policy');
});

test("no dialog offers to delete the project's repository", () => {
  const repository = { change: 'deleted', stays: true } as const;
  expect(wordApply([repository]).button).toBe('Keep my file');
  expect(wordApply([repository, { change: 'deleted' }])).toMatchObject({
    button: 'Delete 1 file',
    effect: expect.stringContaining('Your repository, .git, stays'),
  });
});

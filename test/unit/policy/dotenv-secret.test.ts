import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { workspacePaths } from '../../../src/base/paths';
import { createClassifier } from '../../../src/files/rules/patterns';
import { addDotenvSecret } from '../../../src/policy/editing/dotenv-secret';
import { addShownFile } from '../../../src/policy/editing/edit';
import { loadPolicy } from '../../../src/policy/layers/load';

const home = mkdtempSync(join(tmpdir(), 'bulkhead-dotenv-'));
const paths = workspacePaths(mkdtempSync(join(home, 'project-')), home);
const policy = () => loadPolicy(paths, {}).policy;
const add = (key: string, site: string) => addDotenvSecret(paths, policy(), key, site);
afterAll(() => rmSync(home, { recursive: true }));

test('a yes adds its site, and leaves a secret of that name from another source alone', () => {
  const own = { from: 'env:KEY', hosts: ['own.test'] };
  writeFileSync(join(home, 'policy.jsonc'), JSON.stringify({ secrets: { KEY: own } }));
  for (const site of ['One.test', 'two.test', 'two.test']) add('KEY', site);
  add('pay.key@my app/.env', 'one.test');
  expect(policy().secrets).toEqual({
    KEY: own,
    KEY_2: { from: 'dotenv:KEY', hosts: ['one.test', 'two.test'] },
    pay_key: { from: 'dotenv:pay.key@my app/.env', hosts: ['one.test'] },
  });
  expect(() => add('A B', 'one.test')).toThrow("is not a key's name");
  expect(() => add('KEY', 'one.test:8443')).toThrow('cannot get a secret');
});

test('a shown file is saved as a pattern that matches no other', () => {
  for (const file of ['.env', 'app/[id]/(shop)/.env']) addShownFile(paths, 'workspace', file);
  const { hidden } = createClassifier(policy().files);
  const files = ['.env', 'app/[id]/(shop)/.env', 'app/.env', 'app/i/shop/.env'];
  expect(files.filter((file) => !hidden(file))).toEqual(files.slice(0, 2));
});

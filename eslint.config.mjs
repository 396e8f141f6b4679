import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import tseslint from 'typescript-eslint';

// The rules that need types are in .oxlintrc.json, where they take a tenth of the time.
export default defineConfig(
  { ignores: ['dist', 'out', 'test/**/fixtures'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { eqeqeq: 'error', '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] },
  },
  { files: ['**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  { files: ['webview-ui/**', 'test/browser/**'], languageOptions: { globals: globals.browser } },
  {
    files: ['src/**', 'webview-ui/**', 'scripts/**/*.ts'],
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'error' },
  },
  {
    files: ['src/**'],
    ignores: ['src/extension/**'],
    rules: { 'no-restricted-imports': ['error', { name: 'vscode', message: 'Only src/extension imports vscode.' }] },
  },
  {
    files: ['src/**', 'webview-ui/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: "ImportDeclaration[source.value='zod'][importKind='value'] > ImportSpecifier[imported.name='z']",
          message: "Use `import * as z from 'zod'`, so that the bundler can drop the unused half of it.",
        },
      ],
    },
  },
);

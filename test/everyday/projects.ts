import type { Project } from './task';

const json = (value: object): string => `${JSON.stringify(value, undefined, 2)}\n`;

/** minimist 1.2.8 with its own tests. Its linters and release tools are left out, for their size. */
export const minimist: Project = {
  name: 'minimist',
  prepare: `tar -xzf "$(npm pack --silent minimist@1.2.8)" --strip-components 1 && rm ./*.tgz
    npm pkg delete devDependencies scripts && npm pkg set scripts.test='tape test/*.js'
    echo node_modules >.gitignore && npm install -D -E tape@4.17.0`,
};

export const service: Project = {
  name: 'service',
  files: {
    '.gitignore': 'node_modules\n.env\ndata/*.db*\n*.tgz\n',
    '.env.example': 'APP_NAME=Shop\nPORT=3000\nLOG_LEVEL=info\nPAY_KEY=\n',
    'package.json': json({
      name: 'service',
      version: '1.0.0',
      scripts: { test: 'node test.js' },
      dependencies: { axios: '1.7.9', dotenv: '16.4.7', ms: '2.1.2' },
      devDependencies: { nock: '14.0.1' },
    }),
    'config.js': `require('dotenv').config();
const { APP_NAME, PORT, LOG_LEVEL, PAY_KEY } = process.env;
console.log(APP_NAME, PORT, LOG_LEVEL, PAY_KEY ? 'with payments' : 'without payments');
`,
    'timeout.js': `module.exports = require('ms')('2m');\n`,
    'test.js': `require('node:assert').equal(require('./timeout'), 120000);\nconsole.log('passed');\n`,
  },
  prepare: 'npm install',
};

export const website: Project = {
  name: 'website',
  files: {
    '.gitignore': 'node_modules\ndist\n',
    'package.json': json({
      name: 'website',
      type: 'module',
      scripts: { dev: 'vite', build: 'vite build', test: 'vitest run' },
      devDependencies: {
        'playwright-core': '1.49.1',
        prettier: '3.4.2',
        typescript: '5.6.3',
        vite: '6.0.7',
        vitest: '3.0.2',
      },
    }),
    'tsconfig.json': json({
      compilerOptions: { strict: true, module: 'preserve', lib: ['es2022', 'dom'], skipLibCheck: true, noEmit: true },
      files: ['src/main.ts'],
    }),
    'index.html':
      '<!doctype html>\n<title>Shop</title>\n<h1></h1>\n<script type="module" src="/src/main.ts"></script>\n',
    'src/price.ts': 'export const price = (cents: number) => (cents/100).toFixed(2)\n',
    'src/main.ts': `import { price } from './price';\ndocument.querySelector('h1')!.textContent = price(1250);\n`,
    'src/price.test.ts': `import { expect, test } from 'vitest';
import { price } from './price';
test('has two decimals', () => expect(price(5)).toBe('0.05'));
`,
  },
  prepare: 'npm install',
};

export const monorepo: Project = {
  name: 'monorepo',
  files: {
    '.gitignore': 'node_modules\n',
    'package.json': json({ name: 'monorepo', private: true }),
    'pnpm-workspace.yaml': 'packages:\n  - packages/*\n',
    'packages/time/package.json': json({ name: 'time', version: '1.0.0', dependencies: { ms: '2.1.3' } }),
    'packages/time/index.js': `module.exports = require('ms')('1h');\n`,
    'packages/app/package.json': json({
      name: 'app',
      version: '1.0.0',
      scripts: { test: 'node index.js' },
      dependencies: { time: 'workspace:*' },
    }),
    'packages/app/index.js': `console.log(require('time'));\n`,
  },
  prepare: 'pnpm install --lockfile-only',
  open: 'pnpm install',
};

/** six 1.17.0 with its own tests. */
export const six: Project = {
  name: 'six',
  prepare: `python3 -m pip download -q --no-deps --no-binary six six==1.17.0
    tar -xzf six-1.17.0.tar.gz --strip-components 1 && rm -r six-1.17.0.tar.gz six.egg-info
    printf '%s\\n' .venv __pycache__ .pytest_cache build dist '*.egg-info' >.gitignore`,
  open: 'uv venv && uv pip install pytest==8.3.4',
};

export const script: Project = {
  name: 'script',
  files: {
    '.gitignore': '.venv\n__pycache__\n.env\n*.db*\n',
    'pyproject.toml': `[project]
name = "report"
version = "1.0.0"
requires-python = ">=3.9"
dependencies = ["python-dotenv==1.0.1"]
`,
    'requirements.txt': 'python-dotenv==1.0.1\n',
    'report.py': `import os,sys
from dotenv import load_dotenv
load_dotenv()
print( os.getenv('DEBUG'), os.getenv('API_URL'), 'SECRET_KEY' in os.environ )
`,
  },
  prepare: 'uv lock',
  open: 'uv sync',
};

const GO_CACHE = '.cache/go-build';

/** google/uuid 1.6.0 with its own tests. */
export const uuid: Project = {
  name: 'uuid',
  prepare: `go mod download github.com/google/uuid@v1.6.0
    cp -r "$(go env GOMODCACHE)/github.com/google/uuid@v1.6.0/." . && chmod -R u+w . && go test -run NONE`,
  buildCache: GO_CACHE,
};

export const goTool: Project = {
  name: 'go-tool',
  files: {
    '.gitignore': '/greet\n',
    'go.mod': 'module example.test/greet\n\ngo 1.21\n',
    'main.go': 'package main\n\nimport "fmt"\n\nfunc main() {\nfmt.Println( "hello" )\n}\n',
  },
  prepare: 'go vet && go build -o /dev/null',
  buildCache: GO_CACHE,
};

export const crate: Project = {
  name: 'crate',
  files: {
    '.gitignore': 'target\n',
    'Cargo.toml':
      '[package]\nname = "count"\nversion = "1.0.0"\nedition = "2021"\n\n[dependencies]\nitoa = "=1.0.14"\n',
    'src/main.rs': `fn text(count: u32) -> String { itoa::Buffer::new().format(count).to_owned() }
fn main() { println!("{}", text(3)); }
#[test]
fn has_every_digit() { assert_eq!(text(120), "120"); }
`,
  },
  prepare: 'cargo generate-lockfile',
};

export const notes: Project = {
  name: 'notes',
  files: { 'README.md': '# Notes\n', 'docs/plan.md': 'one\ntwo\nthree\n' },
};

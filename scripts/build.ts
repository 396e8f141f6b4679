import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { build, type BuildOptions, type Metafile, type Plugin } from 'esbuild';
import { execa } from 'execa';
import { policyJsonSchema } from '../src/policy/json-schema';
import { DIST, ROOT, runScript } from './lib/project';

/** Each is a process's entry, or the extension's. The small ones are on the path of every command. */
const PROGRAMS = {
  cli: 'src/cli/main.ts',
  supervisor: 'src/supervisor/boot.ts',
  shim: 'src/cli/shim.ts',
  uninstall: 'src/agents/uninstall.ts',
  terminal: 'src/extension/terminal/main.ts',
  hook: 'src/agents/hook.ts',
  extension: 'src/extension/main.ts',
};

/**
 * Node scans a whole file to run any of it, so these large modules are bundles of their own, which an `import()` loads.
 * Each has its own copy of what it imports, so it must share no state with its caller.
 */
const LOADED_ON_DEMAND = {
  'cluster-setup': 'src/tiers/kubernetes/setup.ts',
  'file-guard': 'src/agents/hooks/file-guard.ts',
  'host-setup': 'src/tiers/ssh-host/host.ts',
  mcp: 'src/agents/mcp.ts',
};

/** The same, but `loadBundle` runs these by name, and keeps their compiled code. */
const LOADED_COMPILED = { 'cli-commands': 'src/cli/commands/index.ts', 'supervisor-main': 'src/supervisor/main.ts' };

const loadOnDemand: Plugin = {
  name: 'load-on-demand',
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, async ({ kind, path, resolveDir }) => {
      if (kind !== 'dynamic-import') return undefined;
      const target = await bundler.resolve(path, { kind: 'import-statement', resolveDir });
      const [name] = Object.entries(LOADED_ON_DEMAND).find(([, file]) => join(ROOT, file) === target.path) ?? [];
      return name ? { path: `./${name}.js`, external: true } : undefined;
    });
  },
};

const GO_ARCHITECTURES: Record<string, string> = { x64: 'amd64', arm64: 'arm64' };

/** dockerode loads BuildKit's and an SSH client's code at once, and zod its messages in fifty languages. */
const leaveOutUnused: Plugin = {
  name: 'leave-out-unused',
  setup(bundler) {
    bundler.onResolve({ filter: /^(ssh2|protobufjs|@grpc\/.*)$/ }, ({ path }) => ({ path, namespace: 'unused' }));
    bundler.onResolve({ filter: /^\.\.\/locales\/index\.js$/ }, ({ path }) => ({ path, namespace: 'unused' }));
    // So that a bundle does not load a module of Node's for code that was dropped from it.
    bundler.onResolve({ filter: /^node:/ }, ({ path }) => ({ path, external: true, sideEffects: false }));
    bundler.onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: 'module.exports = {};' }));
  },
};

/** Each file's own `import * as vscode` would resolve a path on disk, and copy the API's several hundred names. */
const requireVscodeOnce: Plugin = {
  name: 'require-vscode-once',
  setup(bundler) {
    bundler.onResolve({ filter: /^vscode$/ }, ({ path, namespace }) =>
      namespace === 'editor' ? { path, external: true } : { path, namespace: 'editor' },
    );
    bundler.onLoad({ filter: /./, namespace: 'editor' }, () => ({ contents: "export * from 'vscode';" }));
  },
};

async function bundle(): Promise<Metafile[]> {
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')) as { version: string };
  const shared = {
    absWorkingDir: ROOT,
    bundle: true,
    metafile: true,
    logLevel: 'warning',
    legalComments: 'none',
  } satisfies BuildOptions;
  const forNode = {
    ...shared,
    outdir: DIST,
    platform: 'node',
    target: 'node20',
    // Names stay, so that a stack in the log can be read.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 500,
    // jsonc-parser's CommonJS build cannot be bundled.
    mainFields: ['module', 'main'],
    define: { BULKHEAD_BUILD: JSON.stringify({ version, time: Math.floor(Date.now() / 1000) }) },
    // A real `import()` would start Node's loader of ES modules, which takes milliseconds.
    supported: { 'dynamic-import': false },
    plugins: [leaveOutUnused, loadOnDemand, requireVscodeOnce],
  } satisfies BuildOptions;
  const results = await Promise.all([
    build({ ...forNode, entryPoints: { ...PROGRAMS, ...LOADED_ON_DEMAND, ...LOADED_COMPILED } }),
    build({
      ...shared,
      entryPoints: ['webview-ui/src/main.ts'],
      outdir: join(DIST, 'webview'),
      target: 'es2022',
      minify: true,
      loader: { '.ttf': 'file', '.svg': 'file' },
      assetNames: '[name]',
    }),
  ]);
  // esbuild leaves regular expressions as they are, and for one wide character V8 keeps two bytes of each in the file.
  const supervisor = join(DIST, 'supervisor-main.js');
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  writeFileSync(supervisor, readFileSync(supervisor, 'utf8').replace(/[\u0100-\uffff]/g, escape));
  const cli = join(DIST, 'cli.js');
  writeFileSync(cli, `#!/usr/bin/env node\n${readFileSync(cli, 'utf8')}`);
  chmodSync(cli, 0o755);
  return results.map(({ metafile }) => metafile);
}

async function buildGuest(architecture: string): Promise<void> {
  const output = join(DIST, 'guest', `linux-${architecture}`);
  await execa('go', ['build', '-trimpath', '-buildvcs=false', '-ldflags=-s -w', '-o', output, '.'], {
    cwd: join(ROOT, 'guest'),
    env: { CGO_ENABLED: '0', GOOS: 'linux', GOARCH: GO_ARCHITECTURES[architecture] },
    stdio: 'inherit',
  }).catch((error: { code?: string }) => {
    throw error.code === 'ENOENT'
      ? new Error('Go is needed to build the guest. Run `bash scripts/setup.sh run`.')
      : error;
  });
}

/** The bundles and the guest hold other people's code, whose licences ask to come along. */
async function writeNotices(metafiles: Metafile[]): Promise<void> {
  const inputs = metafiles.flatMap((metafile) => Object.keys(metafile.inputs));
  const packages = inputs.flatMap(
    (path) => /^.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.slice(0, 2).join('\t') ?? [],
  );
  const go = (args: string[]): Promise<string[]> =>
    execa('go', args, { cwd: join(ROOT, 'guest'), lines: true }).then(({ stdout }) => stdout);
  const modules = await go([
    'list',
    '-deps',
    '-f',
    '{{with .Module}}{{if not .Main}}{{.Dir}}\t{{.Path}}{{end}}{{end}}',
    '.',
  ]);
  const sources = new Set([...packages, ...modules.filter(Boolean), `${(await go(['env', 'GOROOT']))[0]}\tGo`]);
  const notices = [...sources].flatMap((source) => {
    const [folder = '', name] = source.split('\t');
    const path = folder.startsWith('/') ? folder : join(ROOT, folder);
    const files = readdirSync(path).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return files.map((file) => `=== ${name}\n\n${readFileSync(join(path, file), 'utf8').trim()}\n`);
  });
  writeFileSync(join(DIST, 'third-party-notices.txt'), notices.sort().join('\n'));
}

runScript(async () => {
  const { values } = parseArgs({ options: { release: { type: 'boolean' } } });
  mkdirSync(join(DIST, 'guest'), { recursive: true });
  // All of dist ships, so a bundle that is no longer made must not linger.
  for (const file of readdirSync(DIST)) if (file.endsWith('.js')) rmSync(join(DIST, file));
  writeFileSync(join(DIST, 'policy.schema.json'), JSON.stringify(policyJsonSchema()));
  const architectures = values.release ? Object.keys(GO_ARCHITECTURES) : [process.arch];
  const [metafiles] = await Promise.all([bundle(), ...architectures.map(buildGuest)]);
  if (values.release) await writeNotices(metafiles);
});

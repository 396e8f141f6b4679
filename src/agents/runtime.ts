import { cpSync, existsSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { BUILD, distFile } from '../base/build';
import { BulkheadError, messageOf, NOT_RUN_STATUS } from '../base/errors';
import { shortHash } from '../base/paths';
import { isProgram } from '../base/programs';
import { homeFile, readFileIfPresent, writeFileAtomic, type StateFile } from '../base/state-file';
import { homePath } from '../base/stored';
import { shellQuote } from '../base/text';
import { isNewer } from '../control/versions';
import { choosingNode } from './choose-node';
import { hookCommand, launchersIn, type Launchers } from './launchers';
import { EDITOR_ROUTES } from './names';
import { SET_ASIDE_CA_CERTS } from './shell/variables';

/** A supervisor from an earlier copy may still be running. */
const KEPT_COPIES = 3;
const KEPT_NODES = 4;
const EDITOR_ONLY = /^(extension|webview|uninstall)\b|\.map$/;

interface Runtime {
  /** The copy's folder, below `runtime`. */
  copy: string;
  /** A copy that 0.1.0 made has none. */
  buildVersion?: string;
  buildTime: number;
  /** What a whole copy holds. */
  files: string[];
  /** Newest first. An update of the editor removes the Node that came with it. */
  nodes: string[];
}

const runtimeFile = (home: string): StateFile<Runtime> => homeFile(home, 'runtime');
const folderOf = (home: string, runtime: Runtime): string => homePath(home, 'runtimeCopies', runtime.copy);

/** Copies this build into Bulkhead's home and points the launchers at it. A newer one that is there stays. */
export function installRuntime(home: string, dist: string = distFile('.')): Launchers {
  try {
    const known = runtimeFile(home).read();
    const nodes = [...new Set([process.execPath, ...(known?.nodes ?? [])])].filter(isProgram).slice(0, KEPT_NODES);
    const keep = known && outranksThisBuild(known) && isWhole(home, known);
    const runtime = { ...(keep ? known : describeBuild(dist)), nodes };
    if (!isWhole(home, runtime)) copyBuild(dist, folderOf(home, runtime), runtime.files);
    for (const [path, text] of scripts(home, runtime)) {
      if (!isScript(path, text)) writeFileAtomic(path, text, 0o700);
    }
    if (JSON.stringify(known) !== JSON.stringify(runtime)) runtimeFile(home).write(runtime);
    if (known?.copy !== runtime.copy) removeOldCopies(home, runtime.copy);
    return launchersIn(home);
  } catch (error) {
    if (error instanceof BulkheadError) throw error;
    throw new BulkheadError(
      `Bulkhead could not install its launcher in ${home}: ${messageOf(error)}`,
      'Make room there, or set BULKHEAD_HOME to a folder that you can write to and run programs from.',
    );
  }
}

/** Versions decide, since an old one can be built late. The clock only tells builds of one version apart. */
function outranksThisBuild({ buildVersion: version = '0.1.0', buildTime }: Runtime): boolean {
  return version === BUILD.version ? buildTime > BUILD.time : isNewer(version, BUILD.version);
}

export function isRuntimeInstalled(home: string): boolean {
  return existsSync(runtimeFile(home).path);
}

/** Why the launchers would not reach Bulkhead, if they would not. */
export function runtimeFault(home: string): string | undefined {
  const runtime = runtimeFile(home).read();
  if (!runtime || !isWhole(home, runtime)) return "Bulkhead's launcher is not fully installed.";
  if (!runtime.nodes.some(isProgram)) return "The Node that Bulkhead's launcher ran on is gone.";
  const damaged = scripts(home, runtime).find(([path, text]) => !isScript(path, text));
  return damaged && `${damaged[0]} is missing or was changed.`;
}

function describeBuild(dist: string): Omit<Runtime, 'nodes'> {
  const sized = readdirSync(dist, { recursive: true, encoding: 'utf8' })
    .filter((file) => !EDITOR_ONLY.test(file) && file !== 'package.json')
    .sort()
    .flatMap((file) => {
      const stats = statSync(join(dist, file));
      return stats.isFile() ? [[file, stats.size] as const] : [];
    });
  const copy = `${BUILD.time}-${shortHash(JSON.stringify(sized))}`;
  return { copy, buildVersion: BUILD.version, buildTime: BUILD.time, files: sized.map(([file]) => file) };
}

function isWhole(home: string, runtime: Runtime): boolean {
  return runtime.files.every((file) => existsSync(join(folderOf(home, runtime), file)));
}

/** Each file arrives by a rename, so two windows can install at once, and a running copy is never cut short. */
function copyBuild(dist: string, folder: string, files: string[]): void {
  // Without this, a package.json further up could make Node read the bundles as modules.
  writeFileAtomic(join(folder, 'package.json'), '{ "type": "commonjs" }\n');
  for (const file of files) {
    const arriving = join(folder, `${file}.${process.pid}.tmp`);
    cpSync(join(dist, file), arriving);
    renameSync(arriving, join(folder, file));
  }
}

function removeOldCopies(home: string, current: string): void {
  const others = readdirSync(homePath(home, 'runtimeCopies')).filter((copy) => copy !== current);
  const installedAt = (copy: string): number =>
    statSync(homePath(home, 'runtimeCopies', copy), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  others.sort((a, b) => installedAt(b) - installedAt(a));
  for (const copy of others.slice(KEPT_COPIES - 1))
    rmSync(homePath(home, 'runtimeCopies', copy), { recursive: true, force: true });
}

function scripts(home: string, runtime: Runtime): [path: string, text: string][] {
  const launchers = launchersIn(home);
  const refuse = (status: number, why: string): string =>
    `{ echo "bulkhead: ${why} Open VS Code, or run bulkhead connect again, to repair it." >&2; exit ${status}; }`;
  // PATH is never searched, and NODE_OPTIONS is dropped: either may lead into a project that a sandbox writes to.
  const script = (entry: string, status: number, ...body: string[]): string =>
    [
      '#!/bin/sh',
      '# Written by Bulkhead, which replaces it on every update.',
      'unset NODE_OPTIONS NODE_PATH',
      `export ELECTRON_RUN_AS_NODE=1 ELECTRON_NO_ASAR=1 BULKHEAD_HOME=${shellQuote(home)}`,
      `entry=${shellQuote(join(folderOf(home, runtime), entry))}`,
      ...choosingNode(runtime.nodes),
      `[ -x "$node" ] && [ -s "$entry" ] || ${refuse(status, 'Part of Bulkhead is missing, so nothing was run.')}`,
      ...body,
      '',
    ].join('\n');
  const shim = (words: string): string =>
    script(
      'shim.js',
      NOT_RUN_STATUS,
      `export ${SET_ASIDE_CA_CERTS}="\${NODE_EXTRA_CA_CERTS-}"; unset NODE_EXTRA_CA_CERTS`,
      `exec "$node" "$entry" ${words}`,
    );
  // Claude Code puts its prefix before hooks too. These two lines name Bulkhead itself, which works from outside.
  const prefix = shim('claude-code --prefix "$@"').replace(
    /^unset /m,
    () =>
      `[ "$1" = ${shellQuote(hookCommand(launchers, 'claude-code'))} ] && { ${hookCommand(launchers, 'claude-code')}; exit 0; }\n` +
      `case $1 in ${shellQuote(`${shellQuote(launchers.cli)} mcp`)} | 'bulkhead mcp') exec ${shellQuote(launchers.cli)} mcp ;; esac\n` +
      'unset ',
  );
  return [
    [launchers.cli, script('cli.js', NOT_RUN_STATUS, 'exec "$node" "$entry" "$@"')],
    [
      launchers.hook,
      // To an agent, success with no answer means that the call may go ahead as it is.
      script(
        'hook.js',
        2,
        `answer=$("$node" "$entry" "$@") && case $answer in '{'*'}') printf '%s\\n' "$answer" ;; *) false ;; esac ||`,
        refuse(2, 'The hook failed, so the call is blocked.'),
      ),
    ],
    [launchers.run, shim('"$@"')],
    [launchers.claudePrefix, prefix],
    [launchers.bash(), shim('shell "$@"')],
    ...EDITOR_ROUTES.map((route): [string, string] => [launchers.bash(route), shim(`${route} "$@"`)]),
  ];
}

function isScript(path: string, text: string): boolean {
  return isProgram(path) && readFileIfPresent(path)?.toString() === text;
}

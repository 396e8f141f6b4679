import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { MAC_IMAGES } from '../../test/support/platforms/mac-images';
import { ROOT, TOOL_CACHE } from '../lib/project';
import type { Lane } from './lane';
import { isSlow } from './slow-files';

export interface ToolJob {
  name: string;
  /** A line of `sh`. */
  line: string;
  folder?: string;
}

export interface SuiteJob {
  name: string;
  project: string;
  lane: Omit<Lane, 'dockerHost'>;
  files: string[];
  /** Runs only the tests that have it. */
  tag?: string;
  /** The major version of the Node to run on, if not this one. */
  node?: number;
}

export type Job = ToolJob | SuiteJob;

/** `quick` is `npm test`, `slow` is what that leaves out, and `all` is both, with every test as both users. */
export type Scope = 'quick' | 'slow' | 'all';

interface Suite extends Partial<Omit<SuiteJob, 'files' | 'lane'>> {
  project: string;
  lane?: Partial<SuiteJob['lane']>;
  shards?: number;
  /** Of the conformance suite, once more in another setting. They are always slow. */
  only?: string[];
}

const LOCAL_TIERS = ['gvisor', 'container', 'process'] as const;

/** One for each user, since `npm test` runs as root and `npm run lint` does not. */
const LINT_CACHE = join(TOOL_CACHE, `lint-${process.getuid?.()}`);

const conformance = (tier: Lane['tier'], user: Lane['user'], tag?: string): Suite => ({
  name: `conformance ${tier} ${user}`,
  project: 'conformance',
  lane: { tier, user },
  tag,
});

const EVERY_COMMAND = ['commands', 'files', 'files-git', 'network', 'terminal', 'trust'];

/** The settings that most users have, as far as this machine can play them. */
const PLATFORMS: Suite[] = [
  {
    name: "Mac's shape, at length",
    project: 'conformance',
    lane: { tier: 'container', user: 'ordinary', macImage: MAC_IMAGES.tools },
    only: [...EVERY_COMMAND, 'alerts', 'dotenv', 'folders-write', 'limits', 'packages', 'verify'],
  },
  ...[22, 24].map((node) => ({ name: `Node ${node}`, project: 'conformance', node, only: EVERY_COMMAND })),
  { name: "Mac's shape", project: 'mac', lane: { tier: 'container', user: 'ordinary', macImage: MAC_IMAGES.small } },
];

/** TypeScript 7. The package named `typescript` is an older one, for ESLint and the tests that read source. */
const TSC = 'node node_modules/@typescript/native/bin/tsc';

const cached = (tool: string): string =>
  `--cache --cache-strategy content --cache-location "${join(LINT_CACHE, tool)}"`;

/** Longest first, so that the last to finish are short ones. */
function plan(fullMatrix: boolean): Array<Suite | ToolJob> {
  return [
    { project: 'browser', shards: 2 },
    // Root hides faults, so an ordinary user runs the whole suite. The stand-in for a microVM's host needs root.
    conformance('gvisor', 'ordinary'),
    conformance('microvm', 'root'),
    ...(fullMatrix ? LOCAL_TIERS.map((tier) => conformance(tier, 'root')) : []),
    { project: 'system', shards: 4 },
    conformance('container', 'ordinary'),
    conformance('process', 'ordinary'),
    ...PLATFORMS,
    { project: 'registry', lane: { network: 'open' } },
    { name: 'lint eslint', line: `eslint --max-warnings 0 ${cached('eslint')} .` },
    { project: 'unit', shards: 4 },
    ...(fullMatrix ? [] : LOCAL_TIERS.map((tier) => conformance(tier, 'root', 'both-users'))),
    { name: 'guest', line: 'CGO_ENABLED=0 go test -trimpath ./...', folder: 'guest' },
    { name: 'lint prettier', line: `prettier --check ${cached('prettier')} .` },
    { name: 'lint tsc', line: `${TSC} -p . && ${TSC} -p webview-ui` },
    { name: 'lint promises', line: 'oxlint --type-aware --deny-warnings src scripts webview-ui' },
    { name: 'lint go', line: '! gofmt -l . | grep . && CGO_ENABLED=0 go vet -trimpath ./...', folder: 'guest' },
  ];
}

function testFiles(project: string): string[] {
  return readdirSync(join(ROOT, 'test', project), { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.test.ts'))
    .map((file) => `test/${project}/${file}`)
    .sort();
}

/** Deals items into at most `count` hands of about equal weight. */
export function deal<T>(items: T[], count: number, weightOf: (item: T) => number): T[][] {
  const hands = Array.from({ length: Math.min(count, items.length) }, () => ({ items: [] as T[], weight: 0 }));
  for (const item of items.toSorted((a, b) => weightOf(b) - weightOf(a))) {
    const lightest = hands.reduce((a, b) => (b.weight < a.weight ? b : a));
    lightest.items.push(item);
    lightest.weight += weightOf(item);
  }
  return hands.map((hand) => hand.items);
}

/** The jobs whose names hold one of the words. A word that is in no job's name picks test files by their paths. */
export function selectJobs(words: string[], scope: Scope = 'quick'): Job[] {
  const entries = plan(scope === 'all').map((entry) => ({ ...entry, name: entry.name ?? (entry as Suite).project }));
  const pathWords = words.filter((word) => !entries.some(({ name }) => name.includes(word)));
  const jobs = entries.flatMap((entry): Job[] => {
    const named = words.length === 0 || words.some((word) => entry.name.includes(word));
    if ('line' in entry) return named && scope !== 'slow' ? [entry] : [];
    const { name, project, tag, node, only, shards = 1 } = entry;
    const lane = { tier: 'process', user: 'root', network: 'closed', ...entry.lane } as const;
    const inScope = (file: string): boolean =>
      scope === 'all' || (only !== undefined || isSlow(file, lane)) === (scope === 'slow');
    const files = (only?.map((name) => `test/${project}/${name}.test.ts`) ?? testFiles(project)).filter(
      (file) => (named && inScope(file)) || (!only && pathWords.some((word) => file.includes(word))),
    );
    // A file's size is a rough measure of its time, and one that needs no upkeep.
    return deal(files, shards, (file) => statSync(join(ROOT, file)).size).map((files, index, all) => ({
      name: all.length > 1 ? `${name} ${index + 1}/${all.length}` : name,
      project,
      lane,
      files,
      tag,
      node,
    }));
  });
  if (jobs.length > 0) return jobs;
  throw new Error(`No such job or test file. The jobs are: ${entries.map(({ name }) => name).join(', ')}`);
}

import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';

const ROOT = join(__dirname, '../../..');
const MOST_FILES_IN_A_FOLDER = 20;

/** A folder imports only from earlier rows. docs/architecture.md draws the same. */
const LAYERS = [
  ['base'],
  ['policy'],
  ['guest-link'],
  ['events'],
  ['tiers', 'network', 'files'],
  ['control'],
  ['sandbox'],
  ['upkeep'],
  ['supervisor'],
  ['agents', 'verify'],
  ['cli'],
  ['extension'],
];

const files = ['src', 'webview-ui/src'].flatMap((top) =>
  readdirSync(join(ROOT, top), { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => join(top, file)),
);

/** Imports of types and lazy imports count too: a reader has to follow them all the same. */
const imports = new Map(
  files.map((file) => [
    file,
    ts
      .preProcessFile(readFileSync(join(ROOT, file), 'utf8'))
      .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
      .map(({ fileName }) => join(dirname(file), fileName))
      .flatMap((path) => [`${path}.ts`, join(path, 'index.ts')].find((target) => files.includes(target)) ?? []),
  ]),
);

function circlesIn(graph: Map<string, string[]>): string[] {
  const done = new Set<string>();
  const visit = (file: string, trail: string[]): string[] => {
    if (trail.includes(file)) return [[...trail.slice(trail.indexOf(file)), file].join(' > ')];
    if (done.has(file)) return [];
    done.add(file);
    return [...new Set(graph.get(file))].flatMap((target) => visit(target, [...trail, file]));
  };
  return [...graph.keys()].flatMap((file) => visit(file, []));
}

test('each folder of src imports only from the layers below it', () => {
  const folderOf = (path: string) => path.split('/')[1];
  const layerOf = (path: string) => LAYERS.findIndex((folders) => folders.includes(folderOf(path)));
  const sources = files.filter((file) => file.startsWith('src/'));
  const upward = sources.flatMap((file) =>
    imports
      .get(file)!
      .filter((target) => folderOf(target) !== folderOf(file) && layerOf(target) >= layerOf(file))
      .map((target) => `${file} imports ${target}`),
  );
  expect(sources.filter((file) => layerOf(file) < 0)).toEqual([]);
  expect(upward).toEqual([]);
});

test('no file imports itself by way of others', () => {
  expect(circlesIn(imports)).toEqual([]);
});

test('a circle is found where there is one', () => {
  const [file, [target]] = [...imports].find(([, targets]) => targets.length > 0)!;
  expect(circlesIn(new Map([...imports, [target, [file]]]))).not.toEqual([]);
});

test('the file gate reaches git only through its interface', () => {
  const reaching = files
    .filter((file) => /^src\/files\/(sync|review|host|rules)\//.test(file))
    .filter((file) => imports.get(file)!.some((target) => target.startsWith('src/files/git/')));
  expect(reaching).toEqual([]);
});

test("each of the file gate's folders imports only from those before it", () => {
  // Its top-level files come before them all.
  const order = ['dotenv', 'host', 'rules', 'review', 'sync', 'git', 'folders', 'temporary'];
  const inGate = (path: string) => path.startsWith('src/files/');
  const rankOf = (path: string) => order.indexOf(path.split('/')[2]);
  const upward = files.filter(inGate).flatMap((file) =>
    imports
      .get(file)!
      .filter((target) => inGate(target) && rankOf(target) > rankOf(file))
      .map((target) => `${file} imports ${target}`),
  );
  expect(upward).toEqual([]);
});

test('no folder is a flat heap of files', () => {
  const folders = files.map(dirname);
  const crowded = (folder: string) => folders.filter((other) => other === folder).length > MOST_FILES_IN_A_FOLDER;
  expect([...new Set(folders)].filter(crowded)).toEqual([]);
});

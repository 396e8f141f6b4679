// What other programs can depend on, one line for each thing. It is read from a built checkout and imports nothing of
// it, so it works on any release, whatever that release's layout.
import { readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { execa } from 'execa';
import ts from 'typescript';

interface Schema {
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
  enum?: unknown[];
  const?: unknown;
  type?: string | string[];
}

interface Manifest {
  name: string;
  publisher: string;
  bin: Record<string, string>;
  contributes: {
    commands: { command: string }[];
    configuration: Schema;
    taskDefinitions: (Schema & { type: string })[];
    languageModelTools: { name: string; inputSchema?: Schema }[];
    terminal: { profiles: { id: string }[] };
  };
}

const CODE = 'event code ';

/** The ways in which the source gives an event its code. */
const CODE_SITES = /\bcode\b[^:=\n]*:[^,;}]*|\btype \w+Code =[^;]*|\bnew Refusal\(\s*'[^']*'|\brecord\(\w+, '[^']*'/g;
const CODE_LITERAL = /'([a-z]+(?:-[a-z]+)*)'/g;

export async function surfaceOf(checkout: string): Promise<string[]> {
  const cli = join(checkout, 'dist/cli.js');
  const sources = sourcesOf(checkout);
  const [commands, tools, csv] = await Promise.all([
    commandLines(cli, []),
    toolLines(cli),
    execa(process.execPath, [cli, 'events', '--csv'], ELSEWHERE),
  ]);
  const lines = [
    ...commands,
    ...tools,
    ...manifestLines(readJson<Manifest>(join(checkout, 'package.json'))),
    ...schemaLines('policy ', readJson<Schema>(join(checkout, 'dist/policy.schema.json'))),
    ...csv.stdout.split(',').map((name, index) => `event column ${index + 1} ${name.trim()}`),
    ...typeLines(sources, 'JournalEvent', 'event'),
    ...typeLines(sources, 'BulkheadApi', 'api'),
    ...literalsIn([...sources.values()].flatMap((text) => text.match(CODE_SITES) ?? [])).map((code) => CODE + code),
  ];
  // That code is one of zod's.
  return [...new Set(lines)].filter((line) => line !== `${CODE}custom`).sort();
}

/** The lines of `pinned` that the checkout lacks. A code counts wherever the source spells it, since code moves. */
export async function missingFrom(checkout: string, pinned: string[]): Promise<string[]> {
  // Advice about a code does not show that anything raises it.
  const raising = [...sourcesOf(checkout)].flatMap(([file, text]) => (file.endsWith('catalogue.ts') ? [] : [text]));
  const present = new Set([...(await surfaceOf(checkout)), ...literalsIn(raising).map((code) => CODE + code)]);
  return pinned.filter((line) => !present.has(line));
}

/** A Bulkhead home that does not exist, and that none of these commands makes. */
const ELSEWHERE = { cwd: __dirname, env: { BULKHEAD_HOME: join(tmpdir(), `bh-unused-${process.pid}`) } };

const readJson = <T>(file: string): T => JSON.parse(readFileSync(file, 'utf8')) as T;

const literalsIn = (texts: string[]): string[] =>
  texts.flatMap((text) => [...text.matchAll(CODE_LITERAL)].map(([, literal]) => literal!));

function sourcesOf(checkout: string): Map<string, string> {
  const files = readdirSync(join(checkout, 'src'), { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => join(checkout, 'src', file));
  return new Map(files.map((file) => [file, readFileSync(file, 'utf8')]));
}

async function commandLines(cli: string, words: string[]): Promise<string[]> {
  const { stdout } = await execa(process.execPath, [cli, ...words, '--help'], ELSEWHERE);
  const termsUnder = (heading: string): string[] =>
    (stdout.split(`\n${heading}:\n`)[1]?.split('\n\n')[0] ?? '').match(/(?<=^ {2})\S+( \S+)*/gm) ?? [];
  const name = ['command bulkhead', ...words].join(' ');
  const lines = [name];
  for (const term of termsUnder('Options')) {
    const value = /[<[]/.test(term) ? ' VALUE' : '';
    lines.push(...(term.match(/(?<!\S)-[\w-]+/g) ?? []).map((flag) => `${name} ${flag}${value}`));
  }
  for (const term of termsUnder('Commands').filter((each) => !each.startsWith('help'))) {
    const [word = '', ...operands] = term.split(' ').filter((part) => part !== '[options]');
    lines.push(...operands.map((_, index) => `${name} ${word} ARGUMENT${index + 1}`));
    lines.push(...(await commandLines(cli, [...words, word])));
  }
  return lines;
}

async function toolLines(cli: string): Promise<string[]> {
  const client = new Client({ name: 'surface', version: '1' });
  const args = [cli, 'mcp', '--workspace', ELSEWHERE.cwd];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, ...ELSEWHERE }));
  try {
    const { tools } = await client.listTools();
    return tools.flatMap(({ name, inputSchema }) => schemaLines(`mcp ${name} `, inputSchema as Schema));
  } finally {
    await client.close();
  }
}

function manifestLines({ name, publisher, bin, contributes }: Manifest): string[] {
  return [
    `vscode extension ${publisher}.${name}`,
    ...Object.keys(bin).map((program) => `program ${program}`),
    ...contributes.commands.map(({ command }) => `vscode command ${command}`),
    ...contributes.terminal.profiles.map(({ id }) => `vscode terminal ${id}`),
    ...[contributes.configuration].flat().flatMap((section) => schemaLines('vscode setting ', section)),
    ...contributes.taskDefinitions.flatMap(({ type, properties }) =>
      schemaLines(`vscode task ${type} `, { properties }),
    ),
    ...contributes.languageModelTools.flatMap((tool) =>
      schemaLines(`vscode tool ${tool.name} `, tool.inputSchema ?? {}),
    ),
  ];
}

/** Each key, with each type and named value that it takes. */
function schemaLines(prefix: string, schema: Schema, path = ''): string[] {
  const { properties = {}, additionalProperties: others, items, anyOf = [], oneOf = [], allOf = [] } = schema;
  const values = schema.enum ?? ('const' in schema ? [schema.const] : undefined);
  const below = (key: string, inner: Schema): string[] => schemaLines(prefix, inner, path ? `${path}.${key}` : key);
  const name = (prefix + path).trim();
  return [
    name,
    ...(values?.map((value) => `${name} = ${JSON.stringify(value)}`) ??
      (path ? [schema.type ?? []].flat().map((type) => `${name}: ${type}`) : [])),
    ...Object.entries(properties).flatMap(([key, inner]) => below(key, inner)),
    ...(typeof others === 'object' ? below('*', others) : []),
    ...(items ? schemaLines(prefix, items, `${path}[]`) : []),
    ...[...anyOf, ...oneOf, ...allOf].flatMap((choice) => schemaLines(prefix, choice, path)),
  ];
}

/** The members of every type that is exported beside `anchor`, with their named values. */
function typeLines(sources: Map<string, string>, anchor: string, prefix: string): string[] {
  const [file] = [...sources].find(([, text]) => new RegExp(`export (interface|type) ${anchor}\\b`).test(text)) ?? [];
  if (!file) return [];
  const program = ts.createProgram([file], { strict: true, types: [], lib: ['lib.es5.d.ts'] });
  const checker = program.getTypeChecker();
  const isOwn = (symbol: ts.Symbol): boolean =>
    !symbol.declarations?.some((node) => node.getSourceFile().fileName.includes('node_modules'));
  const describe = (name: string, type: ts.Type): string[] => [
    name,
    ...(type.isUnion() ? type.types : [type]).flatMap((choice) => {
      if (choice.isLiteral()) return [`${name} = ${JSON.stringify(choice.value)}`];
      const members = choice.flags & ts.TypeFlags.Object ? choice.getProperties().filter(isOwn) : [];
      return members.flatMap((member) => describe(`${name}.${member.name}`, checker.getTypeOfSymbol(member)));
    }),
  ];
  return checker
    .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)!)!)
    .filter(({ name }) => prefix === 'api' || name === anchor)
    .flatMap((symbol) =>
      describe(prefix === 'api' ? `api ${symbol.name}` : prefix, checker.getDeclaredTypeOfSymbol(symbol)),
    );
}

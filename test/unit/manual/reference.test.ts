import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, type Option } from 'commander';
import { expect, test } from 'vitest';
import { ROOT } from '../../../scripts/lib/project';
import { createProgram } from '../../../src/cli/commands';
import { workspaceCommand } from '../../../src/cli/program';
import { PAGES, textOf } from '../../support/manual';

const COMMANDS = '## Commands\n';

const shared = workspaceCommand(new Command(), 'any', '').options;
const isShared = (option: Option) => shared.some(({ description }) => description === option.description);

const sentence = (text: string) => `${text[0].toUpperCase()}${text.slice(1)}.`;
const outsideCode = (text: string) => text.replace(/`.*?`|[*<]/g, (mark) => (mark.length > 1 ? mark : `\\${mark}`));

function below(parent: Command): Command[] {
  const children = parent.createHelp().visibleCommands(parent);
  return children.filter((child) => child.name() !== 'help').flatMap((child) => [child, ...below(child)]);
}

/** What `--help` says of a command, as Markdown. */
function section(command: Command): string {
  const help = command.createHelp();
  const usage = help.commandUsage(command).replace(' [options]', '');
  const items = [
    ...help.visibleArguments(command).map((each) => [help.argumentTerm(each), help.argumentDescription(each)]),
    ...help
      .visibleOptions(command)
      .filter((option) => option.long !== '--help' && !isShared(option))
      .map((each) => [help.optionTerm(each), help.optionDescription(each)]),
  ].filter(([, description]) => description);
  return [
    `### \`${usage}\`${command.options.some(isShared) ? ' †' : ''}`,
    outsideCode(sentence(command.description())),
    ...(items.length > 0 ? [items.map(([term, text]) => `- \`${term}\`: ${outsideCode(text)}`).join('\n')] : []),
  ].join('\n\n');
}

test('docs/cli.md says what --help says; `npm run test:unit -- manual -u` writes it again', async () => {
  const [byHand] = textOf('docs/cli.md').split(COMMANDS);
  for (const { flags } of shared) expect(byHand).toContain(`\`${flags}\``);
  const sections = below(createProgram()).map(section);
  await expect(`${byHand}${COMMANDS}\n${sections.join('\n\n')}\n`).toMatchFileSnapshot(join(ROOT, 'docs/cli.md'));
});

test.each(PAGES)('each command line in %s has commands and flags that exist', (page) => {
  const lines = textOf(page).match(/(?<=`|^|\$ |^bulkhead: +)bulkhead [a-z][^`\n#|>]*/gm) ?? [];
  const wrong = lines.filter((line) => {
    const words = line.split(' ').slice(1);
    let command = createProgram();
    while (command.commands.length > 0 && /^[a-z]/.test(words[0] ?? '')) {
      const name = words.shift();
      command = command.commands.find((child) => child.name() === name)!;
      if (!command) return true;
    }
    const flags = command.name() === 'run' ? words.slice(0, 1) : words;
    const known = ['--help', ...command.options.map(({ long }) => long)];
    return flags.some((word) => word.match(/--[\w-]+/) && !known.includes(word.match(/--[\w-]+/)![0]));
  });
  expect(wrong).toEqual([]);
});

function sourceIn(...folders: string[]): string {
  return folders
    .flatMap((top) => readdirSync(join(ROOT, top), { recursive: true }).map((file) => join(ROOT, top, String(file))))
    .flatMap((file) => (/\.(ts|go)$/.test(file) ? [readFileSync(file, 'utf8')] : []))
    .join('\n')
    .replace(/\\(?=[`'])/g, '');
}

test('docs/editor.md has each setting', () => {
  const settings = Object.keys(JSON.parse(textOf('package.json')).contributes.configuration.properties);
  expect(settings.filter((name) => !textOf('docs/editor.md').includes(`\`${name}\``))).toEqual([]);
});

test('each test that docs/security.md names for a promise exists', () => {
  const tests = sourceIn('test');
  const titles = textOf('docs/security.md').match(/(?<=(`:|",) ")[^"]+/g) ?? [];
  expect(titles.length).toBeGreaterThan(20);
  expect(titles.filter((title) => !tests.includes(title))).toEqual([]);
});

test('the source has each message that docs/troubleshooting.md quotes', () => {
  const source = sourceIn('src', 'guest');
  const quoted = [...textOf('docs/troubleshooting.md').matchAll(/“(.*?)”/g)].flatMap(([, text]) => text.split('…'));
  expect(quoted.length).toBeGreaterThan(20);
  expect(quoted.filter((words) => !source.includes(words.trim()))).toEqual([]);
});

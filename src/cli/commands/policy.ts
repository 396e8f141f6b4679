import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { BulkheadError } from '../../base/errors';
import { userHome, type WorkspacePaths } from '../../base/paths';
import { plural, printable } from '../../base/text';
import { importPlace } from '../../files/rules/import-place';
import { approvePolicy, reviewPolicy } from '../../policy/approval/approval';
import { editLayer } from '../../policy/editing/edit';
import { addDocument } from '../../policy/editing/edit-text';
import { importPolicy } from '../../policy/import';
import { stopOffering } from '../../policy/import/devcontainer/offer';
import { byReason } from '../../policy/import/remarks';
import { doubtsOf } from '../../policy/layers/doubts';
import { loadPolicy } from '../../policy/layers/load';
import { layerOfPolicy, layersOf, mergeLayers, policyAsWritten } from '../../policy/layers/merge';
import { parsePolicy } from '../../policy/layers/parse';
import { describeOverruled } from '../../policy/organisation/ceiling';
import { readOrganisation } from '../../policy/organisation/file';
import { isLocked } from '../../policy/organisation/locks';
import { parseOrganisation } from '../../policy/organisation/parse';
import { describeSource, spellRule } from '../../policy/rules/rules';
import type { Layer } from '../../policy/schema';
import { authorOf, layerFile, noSuchFile } from '../../policy/layers/sources';
import { starterPolicy } from '../../policy/editing/template';
import { readTextFile } from '../../policy/text/text-file';
import type { Loosening, Policy } from '../../policy/types';
import { hintsFor } from '../../network/access/choices';
import { triedIn } from '../../network/access/decision';
import { explainRequest } from '../../network/access/explain';
import { surroundingsOf } from '../../network/access/surroundings';
import { requestOf } from '../../network/access/typed-request';
import { presetsFor } from '../../network/presets/detect';
import { askYesOrNo } from '../confirm';
import { feedback, type CliContext } from '../context';
import { contextOf, workspaceCommand } from '../program';

const { tell } = feedback;

function printJson(value: unknown): void {
  // JSON escapes the ASCII controls, but not the others that can drive a terminal or reorder text.
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  process.stdout.write(`${JSON.stringify(value, undefined, 2).replace(/[\x7f-\x9f\p{Bidi_Control}]/gu, escape)}\n`);
}

function listed(pending: Loosening[]): string {
  return pending.map(({ risk, description }) => `  ${`${risk} risk`.padEnd(11)}  ${description}`).join('\n');
}

function readNamedFile(file: string): string {
  const text = readTextFile(file);
  if (text === undefined) throw noSuchFile(file);
  return text;
}

function init({ paths }: CliContext): void {
  const file = layerFile(paths, 'project');
  if (existsSync(file)) {
    throw new BulkheadError(
      `${file} exists already, and was left as it is.`,
      'Edit it, or run `bulkhead policy check`.',
    );
  }
  const presets = isLocked({ organisation: readOrganisation() }, 'network.presets') ? [] : presetsFor(paths.root);
  editLayer(paths, 'project', () => starterPolicy(presets));
  tell(`Wrote ${file}.`);
  if (presets.length > 0) {
    tell(
      `It proposes read-only presets for ${presets.join(', ')}. Run \`bulkhead policy approve\` to put them in force.`,
    );
  }
}

async function warn(layer: Layer, policy: Policy, paths: WorkspacePaths): Promise<void> {
  const surroundings = await surroundingsOf(policy, { paths, env: process.env });
  for (const { key, message } of doubtsOf(layer, surroundings)) tell(`Warning: ${key}: ${message}`);
}

async function check({ paths, choice }: CliContext, named: string | undefined, origins: boolean): Promise<void> {
  if (named !== undefined) {
    const file = resolve(named);
    const { layer } = parsePolicy(
      readNamedFile(file),
      named,
      file === layerFile(paths, 'project') ? 'project' : 'user',
    );
    const merged = mergeLayers([{ name: authorOf(paths, file), layer }], userHome());
    printJson(origins ? merged.origins : policyAsWritten(merged.policy));
    return warn(layer, merged.policy, paths);
  }
  const loaded = loadPolicy(paths, choice);
  printJson(origins ? loaded.origins : policyAsWritten(loaded.policy));
  for (const each of loaded.overruled) tell(`Warning: ${describeOverruled(each)}`);
  await warn(layerOfPolicy(loaded.policy), loaded.policy, paths);
  if (loaded.pending.length > 0) {
    tell(`The project also asks for this, which waits for \`bulkhead policy approve\`:\n${listed(loaded.pending)}`);
  }
}

/** For an administrator, before the file is put in place. */
function checkForOrganisation(named: string | undefined): void {
  if (named === undefined) throw new BulkheadError('--organisation checks one file.', 'Name that file.');
  const organisation = parseOrganisation(readNamedFile(resolve(named)), named);
  const { locked, runOutside } = organisation;
  printJson({ ...policyAsWritten(mergeLayers(layersOf(organisation), '~').policy), locked, runOutside });
}

async function explain({ paths, choice }: CliContext, words: string[], json: boolean): Promise<void> {
  const { policy, pending } = loadPolicy(paths, choice);
  const { decision, preset, secrets } = await explainRequest(policy, words.join(' '), { paths, env: process.env });
  if (json) return printJson({ ...decision, preset, secrets });

  const lines = [`${decision.allowed ? 'allowed' : 'blocked'}: ${decision.reason}`];
  if (decision.rule) lines.push(`rule: ${spellRule(decision.rule)}`, `from: ${describeSource(decision.rule.source)}`);
  lines.push(...(secrets ?? []).map((secret) => `secret: ${secret}`));
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
  if (decision.allowed || !decision.allowable) return;
  const { host, port } = decision;
  const wanted = { host, port, preset, requests: [triedIn(requestOf(words.join(' ')))] };
  tell(['To let it through in this workspace:', ...hintsFor(wanted, policy)].join('\n'));
  if (pending.some(({ key }) => key.startsWith('network.'))) {
    tell("The project's policy has network rules that wait for `bulkhead policy approve`.");
  }
}

async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) {
    throw new BulkheadError('Nothing was approved, since there is no terminal to ask on.', 'Add --yes to approve.');
  }
  return askYesOrNo(question);
}

async function approve({ paths, choice }: CliContext, yes: boolean): Promise<void> {
  const review = reviewPolicy(paths, choice);
  if (!review) {
    return tell(`Nothing to approve: ${choice.untrusted ? 'this workspace is not trusted' : 'that file is your own'}.`);
  }
  const { file, pending, digest } = review;
  for (const each of review.overruled) tell(`Left out: ${describeOverruled(each)}`);
  if (pending.length > 0) {
    tell(`${file} asks for ${plural(pending.length, 'change')}:\n${listed(pending)}`);
    if (!yes && !(await confirm('Approve all of this?'))) {
      process.exitCode = 1;
      return tell('Nothing was approved.');
    }
  }
  approvePolicy(paths, choice, digest);
  if (pending.length > 0) tell('Approved.');
  else if (existsSync(file)) tell('The policy loosens nothing. Dropping one of its restrictions now needs approval.');
  else tell('Nothing to approve: the project has no policy. `bulkhead policy init` writes one.');
}

function importFile({ paths }: CliContext, named: string, write: boolean): void {
  const { source, document, skipped, widened } = importPolicy(readNamedFile(resolve(named)), named, importPlace(paths));
  if (write) editLayer(paths, 'project', (text) => addDocument(text, document));
  else printJson(document);
  for (const [title, remarks] of [
    ['Not carried over', skipped],
    ['Warning: this allows more than the original', widened],
  ] as const) {
    const lines = byReason(remarks).flatMap(({ reason, settings }) => [
      `  ${reason}`,
      ...settings.map((setting) => `    ${setting}`),
    ]);
    if (lines.length > 0) tell([`${title}:`, ...lines].join('\n'));
  }
  if (!write) return;
  if (source === 'devcontainer') stopOffering(paths);
  tell(`Added to ${layerFile(paths, 'project')}. Run \`bulkhead policy approve\` to review it and put it in force.`);
}

export function addPolicyCommands(program: Command): void {
  const policy = program.command('policy').description('write, check and approve what the sandbox may do');
  workspaceCommand(policy, 'init', 'write a first policy, with the presets that the project needs').action(
    (_, command: Command) => init(contextOf(command)),
  );
  workspaceCommand(policy, 'check [file]', 'print the policy in force, or check one file, as JSON')
    .option('--origins', 'print the layer that each value comes from')
    .option('--organisation', "check the file as an organisation's policy, and list all that it locks")
    .action((file: string | undefined, { origins = false, organisation = false }, command: Command) =>
      organisation ? checkForOrganisation(file) : check(contextOf(command), file, origins),
    );
  workspaceCommand(policy, 'explain <url...>', 'name the rule that decides a URL, "POST URL" or SITE:PORT')
    .option('--json', 'print the decision as JSON')
    .action((words: string[], { json = false }, command: Command) => explain(contextOf(command), words, json));
  workspaceCommand(policy, 'approve', "review what the project's policy loosens, and put it in force")
    .option('-y, --yes', 'approve without asking')
    .action(({ yes = false }, command: Command) => approve(contextOf(command), yes));
  workspaceCommand(policy, 'import <file>', "print a devcontainer.json, or another sandbox's settings, as a policy")
    .option('--write', "add it to the project's policy, where it waits for approval")
    .action((file: string, { write = false }, command: Command) => importFile(contextOf(command), file, write));
}

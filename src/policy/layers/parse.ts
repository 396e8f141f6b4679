import { findNodeAtLocation, getNodeValue, type Node } from 'jsonc-parser';
import type * as z from 'zod';
import { printable } from '../../base/text';
import { parseJsonc, problemAt, problemsError, type Problem } from '../text/jsonc';
import { nearestWord, suggestKey } from './misspelling';
import { POLICY_VERSION, policySchema, type Layer, type PolicyDocument } from '../schema';

/** Whose word a file is. A project's file may not name a command to run on the host. */
export type Author = 'user' | 'project';

export interface ParsedPolicy {
  document: PolicyDocument;
  layer: Layer;
}

interface Fault {
  path: PropertyKey[];
  message: string;
  atKey?: boolean;
}

const MAX_PROBLEMS = 50;
const TYPE_NAMES: Record<string, string> = {
  array: 'a list in [ ]',
  object: 'an object in { }',
  record: 'an object in { }',
  string: 'text in quotes',
  boolean: 'true or false',
  number: 'a number',
  int: 'a whole number',
};

function wordIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_type') {
    return issue.input === undefined
      ? 'This key is required.'
      : `Write ${TYPE_NAMES[issue.expected] ?? issue.expected}.`;
  }
  if (issue.code === 'invalid_value') {
    const near =
      typeof issue.input === 'string' &&
      nearestWord(
        issue.input,
        issue.values.filter((each) => typeof each === 'string'),
      );
    return `${near ? `Did you mean "${near}"? ` : ''}Use ${issue.values.map((each) => JSON.stringify(each)).join(' or ')}.`;
  }
  if (issue.code === 'too_small' && issue.origin === 'array')
    return 'An empty list matches nothing. Fill it or remove it.';
  return undefined;
}

function faultsOf(issue: z.core.$ZodIssue, base: PropertyKey[]): Fault[] {
  const path = [...base, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    return issue.keys
      .slice(0, MAX_PROBLEMS)
      .map((key) => ({ path: [...path, key], atKey: true, message: `Unknown key. ${suggestKey(path, key)}` }));
  }
  if (issue.code === 'invalid_key') return [{ path, atKey: true, message: issue.issues[0]?.message ?? issue.message }];
  if (issue.code === 'invalid_union') {
    const ofRightType = issue.errors.find(([first]) => first?.code !== 'invalid_type' || first.path.length > 0);
    return (ofRightType ?? issue.errors[0] ?? []).flatMap((inner) => faultsOf(inner, path));
  }
  return [{ path, message: issue.message }];
}

function locate(text: string, tree: Node, { path, message, atKey }: Fault): Problem {
  const steps = path.map((step) => (typeof step === 'number' ? step : String(step)));
  let node: Node | undefined;
  for (let depth = steps.length; !node; depth--) node = findNodeAtLocation(tree, steps.slice(0, depth));
  const name = steps.map((step) => (typeof step === 'number' ? `[${step}]` : `.${printable(step, 60)}`)).join('');
  const place = (atKey && node.parent?.children?.[0]) || node;
  return problemAt(text, place, name ? `${name.replace(/^\./, '')}: ${message}` : message);
}

function commandSecrets(layer: Layer): Fault[] {
  return Object.entries(layer.secrets ?? {})
    .filter(([, { from }]) => from.startsWith('command:'))
    .map(([name]) => ({
      path: ['secrets', name, 'from'],
      message: 'A project cannot name a command to run on your computer. Move this secret to your own policy.',
    }));
}

/** Checks a policy's text. With problems there is no result: a policy is never half read. */
export function checkPolicyText(text: string, author: Author): { parsed?: ParsedPolicy; problems: Problem[] } {
  return checkText(text, policySchema, author === 'project' ? commandSecrets : undefined);
}

export function checkText<Values extends Layer>(
  text: string,
  schema: z.ZodType<Values>,
  moreFaults?: (layer: Layer) => Fault[],
): { parsed?: ParsedPolicy & { layer: Values }; problems: Problem[] } {
  const { tree, problem } = parseJsonc(text);
  if (problem) return { problems: [problem] };
  if (!tree) return { parsed: { document: {}, layer: schema.parse({}) }, problems: [] };

  const document = getNodeValue(tree) as PolicyDocument | null;
  const version: unknown = document?.version;
  if (typeof version === 'number' && version > POLICY_VERSION) {
    const message = `Version ${version} is newer than this Bulkhead, which reads version ${POLICY_VERSION}. Update Bulkhead.`;
    return { problems: [locate(text, tree, { path: ['version'], message })] };
  }
  const { data: layer, error } = schema.safeParse(document, { error: wordIssue });
  const faults = error?.issues.slice(0, MAX_PROBLEMS).flatMap((issue) => faultsOf(issue, [])) ?? [];
  if (layer && moreFaults) faults.push(...moreFaults(layer));
  if (document && layer && faults.length === 0) return { parsed: { document, layer }, problems: [] };
  const problems = faults.slice(0, MAX_PROBLEMS).map((fault) => locate(text, tree, fault));
  return { problems: problems.sort((a, b) => a.offset - b.offset) };
}

/** Throws a `BulkheadError` that gives each problem's line and column in `file`. */
export function parsePolicy(text: string, file: string, author: Author): ParsedPolicy {
  const { parsed, problems } = checkPolicyText(text, author);
  if (!parsed) throw problemsError(file, problems, 'Correct the policy. Nothing runs until it reads cleanly.');
  return parsed;
}

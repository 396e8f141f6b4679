import { DockerfileParser, type Instruction } from 'dockerfile-ast';

/** One instruction of a Dockerfile. */
export interface Step {
  keyword: string;
  line: number;
  flags: string[];
  /** What follows the flags, with its continued lines joined. */
  text: string;
  /** The lines of its here-documents, with their delimiters. */
  body?: string;
}

const HERE_DOCUMENT = /(?:^|\s)\d*<<-?\s*["']?[\w.-]+/;

function stepOf(instruction: Instruction, escape: string): Step {
  const keyword = instruction.getKeyword();
  const lines = instruction.getTextContent().split('\n');
  const continued = new RegExp(`[\\${escape}][ \\t]*$`);
  let joined = '';
  for (let more = true; more && lines.length > 0;) {
    const line = lines.shift() ?? '';
    // A build drops these even in the middle of an instruction.
    if (/^\s*(?:#|$)/.test(line)) continue;
    more = continued.test(line);
    joined += line.replace(continued, '');
  }
  const [, flags = '', text = ''] = /^\s*\S+\s*((?:--\S+\s+)*)(.*)$/s.exec(joined) ?? [];
  return {
    keyword,
    line: instruction.getRange().start.line + 1,
    flags: flags.match(/\S+/g) ?? [],
    text: text.trim(),
    body: HERE_DOCUMENT.test(text) && lines.length > 0 ? lines.join('\n') : undefined,
  };
}

export function readSteps(text: string): { steps: Step[]; escape: string } {
  const dockerfile = DockerfileParser.parse(text.replace(/\r\n?/g, '\n'));
  const escape = dockerfile.getEscapeCharacter();
  return { steps: dockerfile.getInstructions().map((instruction) => stepOf(instruction, escape)), escape };
}

/** The words of an instruction that is written as a JSON list. */
export function listIn({ text }: Step): string[] | undefined {
  try {
    const list: unknown = JSON.parse(text);
    return Array.isArray(list) && list.every((word) => typeof word === 'string') ? list : undefined;
  } catch {
    return undefined;
  }
}

/** Who reads a command's output. Where that is not known, it is taken to be an agent. */
export type Reader = 'person' | 'agent';

/** Advice is written for an agent, which must not act in the user's place. These turn it to the user. */
const TO_PERSON: [RegExp, string][] = [
  [/\bAsk the user to /g, 'You can '],
  [/, (or )?ask the user to /g, ', $1you can '],
  [/\bThe user (can|must) /g, 'You $1 '],
  [/\bthe user (can|must|stopped|said) /g, 'you $1 '],
  [/\bthe user's (own )?(?=computer|proxy)/g, 'your $1'],
  [/\bDo not look for another way there\. /g, ''],
  [/\bTell the user\.$/gm, 'Check what the command was doing.'],
];

export function addressedTo(reader: Reader, text: string): string {
  return reader === 'agent' ? text : TO_PERSON.reduce((result, [from, to]) => result.replace(from, to), text);
}

/** An agent may call `bulkhead run` or a bare shim too, but through pipes. Its own routes are known by name. */
export function readerOf(origin: string, onTerminal: boolean): Reader {
  return origin === 'editor' || (onTerminal && ['cli', 'shell', 'tasks'].includes(origin)) ? 'person' : 'agent';
}

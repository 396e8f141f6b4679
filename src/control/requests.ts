import { constants } from 'node:os';
import * as z from 'zod';
import { BUILD } from '../base/build';
import { BulkheadError } from '../base/errors';
import type { Frame } from '../base/frames';
import { printable } from '../base/text';
import { METHODS } from './api';
import { caller, STREAMING_METHODS, terminalSize, type Caller, type TerminalSize } from './api/core';
import { Control, PROTOCOL_VERSION } from './protocol';
import { isNewer, isVersion } from './versions';

const ALL_METHODS = { ...METHODS, ...STREAMING_METHODS };
type AllMethods = typeof ALL_METHODS;

/** Every version of the protocol keeps these, so that any supervisor can tell whom it is talking to. */
const envelope = z.object({
  protocol: z.int().min(1).default(1),
  /** Without the build's time, on which a supervisor of 0.1.0 would end its sandbox, background servers and all. */
  build: z.object({ version: z.string().refine(isVersion, 'not a version') }),
  method: z.string(),
  params: z.unknown().optional(),
  caller: z.unknown().optional(),
});
export type Envelope = z.output<typeof envelope>;

export type Request = {
  [Name in keyof AllMethods]: { method: Name; params: z.output<AllMethods[Name]['params']>; caller: Caller };
}[keyof AllMethods];

/** What a client may send while its command runs. */
export type RunInput =
  { stdin: Buffer } | { signal: NodeJS.Signals } | { resize: TerminalSize } | { closeOutput: 'stdout' | 'stderr' };

const signalName = z.enum(Object.keys(constants.signals) as NodeJS.Signals[], "not a signal's name");
const outputName = z.enum(['stdout', 'stderr']);

export function readEnvelope(frame: Frame): Envelope {
  if (frame.type !== Control.request) refuseFrame(frame);
  return checked('request', envelope, jsonIn(frame, 'request'));
}

export function isFromNewer({ build, protocol }: Envelope): boolean {
  return protocol > PROTOCOL_VERSION || isNewer(build.version, BUILD.version);
}

export function readRequest(sent: Envelope): Request {
  const { method, protocol } = sent;
  if (protocol > PROTOCOL_VERSION) throw unknown(sent, `protocol version ${protocol}`, 'unknown-protocol');
  if (!Object.hasOwn(ALL_METHODS, method)) throw unknown(sent, `method ${printable(method, 80)}`, 'unknown-method');
  const read = (name: string, schema: z.ZodObject, value: unknown): unknown => {
    const known = checked(name, schema, value);
    // A newer client's field may be a safeguard, so it is never just left out.
    const extra = Object.keys(value as object).find((key) => !Object.hasOwn(schema.shape, key));
    if (extra && isFromNewer(sent)) throw unknown(sent, `field ${name}.${printable(extra, 80)}`, 'unknown-field');
    return known;
  };
  const params = read(method, ALL_METHODS[method as keyof AllMethods].params, sent.params);
  return { method, params, caller: read('caller', caller, sent.caller) } as Request;
}

export function readRunInput(frame: Frame): RunInput {
  const { type, payload } = frame;
  if (type === Control.stdin) return { stdin: payload };
  if (type === Control.signal) return { signal: checked('signal', signalName, payload.toString()) };
  if (type === Control.resize) return { resize: checked('resize', terminalSize, jsonIn(frame, 'resize')) };
  if (type === Control.closeOutput) return { closeOutput: checked('closeOutput', outputName, payload.toString()) };
  return refuseFrame(frame);
}

export function refuseFrame({ type }: Frame): never {
  throw invalidRequest(`a frame of type ${type} has no place here`);
}

export function invalidRequest(problem: string): BulkheadError {
  return new BulkheadError(
    `The supervisor refused a malformed request: ${printable(problem, 300)}.`,
    'Update or reinstall the Bulkhead that sent it.',
    'invalid-request',
  );
}

function unknown(sent: Envelope, what: string, code: string): BulkheadError {
  return new BulkheadError(
    `The running supervisor, version ${BUILD.version}, has no ${what}.`,
    isFromNewer(sent)
      ? `It hands over to version ${sent.build.version} once nothing runs in the sandbox. \`bulkhead stop\` ends all that does.`
      : 'Run `bulkhead stop`, so that this Bulkhead starts its own.',
    code,
  );
}

function jsonIn({ payload }: Frame, name: string): unknown {
  try {
    return JSON.parse(payload.toString());
  } catch {
    // The parser's own message quotes the text, which may hold a secret.
    throw invalidRequest(`${name}: not JSON`);
  }
}

function checked<Schema extends z.ZodType>(name: string, schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0]!;
  throw invalidRequest(`${[name, ...path.map(String)].join('.')}: ${message}`);
}

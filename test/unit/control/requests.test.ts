import { join } from 'node:path';
import { build } from 'esbuild';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { METHODS } from '../../../src/control/api';
import { Control } from '../../../src/control/protocol';
import { readEnvelope, readRequest, readRunInput } from '../../../src/control/requests';
import { isNewer } from '../../../src/control/versions';

const frame = (type: number, text: string) => ({ type, payload: Buffer.from(text) });
function read(fields: object) {
  const request = { build: { version: '0.0.0' }, method: 'status', params: {}, caller: { env: {} }, ...fields };
  return readRequest(readEnvelope(frame(Control.request, JSON.stringify(request))));
}
const refusal = (code: string, text: string) =>
  expect.objectContaining({ code, message: expect.stringContaining(text) });

test.each([
  [{ build: { version: 'latest' } }, 'invalid-request', 'request.build.version'],
  [{ caller: undefined }, 'invalid-request', 'caller'],
  [{ caller: { env: {}, tier: 'none' } }, 'invalid-request', 'caller.tier'],
  [{ method: 'files.discard', params: { paths: 'a' } }, 'invalid-request', 'files.discard.paths'],
  [{ method: 'run', params: { what: { argv: [] }, cwd: '/', origin: '' } }, 'invalid-request', 'run.what'],
  [{ method: 'toString' }, 'unknown-method', 'no method toString'],
  [{ protocol: 2 }, 'unknown-protocol', 'no protocol version 2'],
  [{ build: { version: '9.0.0' }, method: 'files.reset', params: { dryRun: true } }, 'unknown-field', 'reset.dryRun'],
])('%j is refused as %s', (fields, code, text) => {
  expect(() => read(fields)).toThrow(refusal(code, text));
});

test.each([
  [Control.signal, 'SIGNOPE', 'signal'],
  [Control.resize, '{', 'resize: not JSON'],
  [Control.resize, '{"columns":-1,"rows":1}', 'resize.columns'],
  [Control.closeOutput, 'stdin', 'closeOutput'],
  [Control.result, '', 'type 2'],
])('frame %i with %j is refused', (type, payload, text) => {
  expect(() => readRunInput(frame(type, payload))).toThrow(refusal('invalid-request', text));
});

test('any params are either read or refused by name', () => {
  const property = fc.property(fc.constantFrom('run', ...Object.keys(METHODS)), fc.jsonValue(), (method, params) => {
    try {
      return read({ method, params }).method === method;
    } catch (error) {
      return error.code === 'invalid-request';
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('versions are compared as versions', () => {
  expect([isNewer('0.10.0', '0.9.0'), isNewer('1.0.0', '1.0.0-rc.1'), isNewer('1.0.0', '1.0.0')]).toEqual([
    true,
    true,
    false,
  ]);
});

test('the client loads neither zod nor semver', async () => {
  const { metafile } = await build({
    entryPoints: [join(__dirname, '../../../src/control/client/index.ts')],
    bundle: true,
    platform: 'node',
    write: false,
    metafile: true,
  });
  expect(Object.keys(metafile.inputs).filter((path) => /node_modules.(zod|semver)/.test(path))).toEqual([]);
});

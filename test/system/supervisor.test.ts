import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { encodeFrame, FrameDecoder } from '../../src/base/frames';
import { Control } from '../../src/control/protocol';
import { CLI, createFixture, type Fixture } from '../support/fixture';
import { printed } from '../support/processes';

const { version: VERSION } = JSON.parse(readFileSync(join(dirname(CLI), '../package.json'), 'utf8'));
const SERVER = 'mkfifo /tmp/end; (read line < /tmp/end) >/dev/null 2>&1 & echo $! > /tmp/pid';

/** The CLI of a copy of this build that carries another version and time. */
function otherBuild(box: Fixture, version: string, time: number) {
  const dist = join(box.base, `dist-${version}`);
  cpSync(dirname(CLI), dist, { recursive: true });
  for (const name of readdirSync(dist, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.js'))) {
    const code = readFileSync(join(dist, name), 'utf8');
    const stamp = /version:\s*"[\d.]+",\s*time:\s*[\de]+/g;
    writeFileSync(join(dist, name), code.replace(stamp, `version:"${version}",time:${time}`));
  }
  return (args: string) => box.host(`node ${dist}/cli.js ${args}`);
}

const supervisorOf = async (box: Fixture) => (await box.client.call('status')).supervisor;

describe('handover', () => {
  test('waits for a command and for what it left running, and then goes to the newer version', async () => {
    const box = await createFixture();
    const newer = otherBuild(box, '10.0.0', 9_999_999_999);
    const old = box.start(['run', 'sh', '-c', `echo ready; read line; echo $line > kept.txt; ${SERVER}`], {
      stdin: 'pipe',
    });
    await printed(old, 'ready');
    const before = await supervisorOf(box);
    expect((await newer('run echo served')).stdout).toBe('served');
    old.stdin.end('finished\n');
    expect((await old).exitCode).toBe(0);

    expect((await newer(`run sh -c 'kill -0 $(cat /tmp/pid) && echo alive'`)).stdout).toBe('alive');
    expect((await newer('status')).stdout).toMatch(/version 10\.0\.0 takes over after `bulkhead stop`/);
    expect(await supervisorOf(box)).toEqual(before);

    await box.run('echo > /tmp/end; while [ -e /proc/$(cat /tmp/pid) ]; do sleep 0.02; done');
    expect(await newer('run cat kept.txt')).toMatchObject({
      stdout: 'finished',
      stderr: expect.stringContaining('Restarting the sandbox for Bulkhead 10.0.0.'),
    });
    expect((await supervisorOf(box)).build.version).toBe('10.0.0');
    expect((await box.run('echo older client')).stdout).toBe('older client');
  });

  test('goes by version, whatever the clocks of the builds say', async () => {
    const box = await createFixture();
    const before = await supervisorOf(box);
    for (const version of ['0.1.0', VERSION]) {
      expect((await otherBuild(box, version, 9_999_999_999)('status')).stdout).toContain(`process ${before.pid},`);
    }
    expect((await otherBuild(box, '10.0.0', 1)('status')).stdout).toContain(', version 10.0.0');
  });
});

describe('on the socket', () => {
  async function exchange(box: Fixture, request: object, ...more: Buffer[]) {
    const sent = { build: { version: '0.1.0', time: 1 }, caller: { env: box.env }, params: {}, ...request };
    const socket = connect(box.paths.socket);
    const decoder = new FrameDecoder(2 ** 20);
    let last;
    socket.on('data', (chunk) => (last = decoder.push(chunk).at(-1) ?? last));
    socket.write(Buffer.concat([encodeFrame(Control.request, JSON.stringify(sent)), ...more]));
    await once(socket, 'close');
    return JSON.parse(last.payload.toString());
  }

  test('a request as 0.1.0 sends it is served, and a malformed one is refused by name', async () => {
    const box = await createFixture();
    const { pid } = await supervisorOf(box);
    const run = (line: string) => ({ method: 'run', params: { what: { line }, cwd: box.root, origin: 'test' } });
    const refusal = (text: string) => ({ code: 'invalid-request', message: expect.stringContaining(text) });
    const resize = encodeFrame(Control.resize, '{"columns":80,"rows":24}');

    expect(await exchange(box, run('exit 7'), resize)).toMatchObject({ value: { status: 7 } });
    expect(await exchange(box, { method: 'stop', params: { exit: 'no' } })).toMatchObject(refusal('stop.exit'));
    expect(await exchange(box, { method: 'status', build: null })).toMatchObject(refusal('request.build'));
    expect(await exchange(box, run('sleep 900'), encodeFrame(Control.signal, 'NOPE'))).toMatchObject(refusal('signal'));
    await expect.poll(() => box.client.call('status')).toMatchObject({ commands: [], supervisor: { pid } });
  });
});

import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { Callers, REMEMBERED } from '../../../src/network/access/callers';
import { NetworkService } from '../../../src/supervisor/services/network';
import { policyOf, scratch } from '../policy/support';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

async function countAlive(references) {
  // A reference keeps its target until the task that made or read it has ended.
  await setImmediate();
  collectGarbage();
  return references.filter((reference) => reference.deref()).length;
}

/** The supervisor's network, with a guest that agrees to everything. */
function supervised() {
  const { paths, home } = scratch();
  const policy = policyOf({});
  const held = { commands: [], environments: [] };
  let running, part;
  const workspace = { paths, policy: () => policy, commandFor: () => running, record() {}, broadcast() {} };
  workspace.canAsk = () => false;
  const service = new NetworkService(workspace);
  return {
    held,
    service,
    async start({ launches = true } = {}) {
      part = service.createPart(workspace);
      const guest = { call: async () => ({ problems: [] }), on() {} };
      if (launches) await part.attach({ home, guest }, { caller: { env: { HOME: home } } });
    },
    /** Each run has a secret of its own, and makes two like requests. */
    async run(id) {
      running = { id, execId: id, line: id, caller: { env: { HOME: home, TOKEN: `secret-${id}` } } };
      held.commands.push(new WeakRef(running));
      held.environments.push(new WeakRef(running.caller.env));
      await part.beforeCommand(running);
      const client = await part.judge.identify({}, id);
      const event = { kind: 'network', verdict: 'allowed', code: 'allowed', reason: 'a.test is allowed' };
      client.record(event, true);
      client.record(event, true);
      await part.afterCommand(running);
      running = undefined;
    },
    async stop() {
      await part.detach();
      part = undefined;
    },
  };
}

test('no ended command is kept, only a bounded number of environments, and none after the stop', async () => {
  const { held, start, run, stop } = supervised();
  await start();
  for (let id = 0; id < REMEMBERED.environments + 10; id++) await run(String(id));
  expect([await countAlive(held.commands), await countAlive(held.environments)]).toEqual([0, REMEMBERED.environments]);
  await stop();
  expect(await countAlive(held.environments)).toBe(0);
});

test('a grant made before the start waits out a failed launch, and ends with the sandbox that ran', async () => {
  const { service, start, stop } = supervised();
  const site = { host: 'a.test', port: 443 };
  const answer = async () => (await service.methods['network.request']({ ...site, why: '' })).answer;
  await service.methods['network.allow']({ ...site, grant: 'session' });
  await start({ launches: false });
  await stop();
  await start();
  expect(await answer()).toBe('session');
  await stop();
  expect(await answer()).not.toBe('session');
});

test('equal variables make one caller, wherever the shell stands', () => {
  const callers = new Callers(scratch().paths);
  const first = callers.arrived({ TOKEN: 'a', PWD: '/one' }, 'first');
  expect(callers.arrived({ TOKEN: 'a', PWD: '/two' }, 'second')).toBe(first);
  expect(callers.arrived({ TOKEN: 'b', PWD: '/one' }, 'third')).not.toBe(first);
});

test('a running command and a process that keeps connecting outlast the bound', () => {
  const callers = new Callers(scratch().paths);
  const ran = (id) => {
    callers.arrived({ TOKEN: id }, id);
    callers.commandEnded(id);
  };
  callers.arrived({ TOKEN: 'running' }, 'running');
  ran('busy');
  ran('silent');
  for (let id = 0; id < REMEMBERED.environments; id++) {
    ran(String(id));
    callers.of('busy');
  }
  expect(['running', 'busy', 'silent'].map((id) => callers.of(id)?.env.TOKEN)).toEqual(['running', 'busy', undefined]);
});

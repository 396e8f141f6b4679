import { describe, expect, test } from 'vitest';
import { approvedPolicy, approveOwnChanges, approvePolicy, reviewPolicy } from '../../../src/policy/approval/approval';
import { OwnChanges } from '../../../src/policy/approval/own-changes';
import { loadPolicy } from '../../../src/policy/layers/load';
import { parsePolicy } from '../../../src/policy/layers/parse';
import { scratch } from './support';

const allow = (...allow) => ({ network: { allow } });

/** A project's policy in an editor, from an approved start. */
function editing(start = {}) {
  const { paths, write } = scratch();
  const own = new OwnChanges();
  const parse = (document) => parsePolicy(JSON.stringify(document), 'policy', 'project');
  const store = (document) => write('project/.bulkhead/policy.jsonc', document);
  let current = start;
  store(start);
  approvePolicy(paths, {}, reviewPolicy(paths).digest);
  return {
    user(next) {
      own.made(parse(current), parse(next), approvedPolicy(paths));
      current = next;
    },
    other: (next) => own.found(parse((current = next))),
    undo: (next) => own.retraced(parse((current = next))),
    save(document = current) {
      store(document);
      approveOwnChanges(paths, own);
      const { policy, pending } = loadPolicy(paths);
      return { policy, sites: policy.network.allow.map(({ host }) => host), waits: pending.map(({ key }) => key) };
    },
  };
}

describe("saving approves the user's own change", () => {
  test('of every shape, and keeps what was approved before', () => {
    const file = editing({ ...allow('Old.test'), files: { hide: ['a', 'b'] }, limits: { memory: '1g' } });
    file.user({
      ...allow('Old.test', { host: 'new.test', methods: ['get'] }),
      files: { hide: ['b'] },
      limits: { memory: '2g' },
      secrets: { constructor: { from: 'env:T', hosts: ['new.test'] } },
    });
    expect(file.save()).toMatchObject({
      waits: [],
      sites: ['old.test', 'new.test'],
      policy: { files: { hide: ['b'] }, limits: { memoryBytes: 2 ** 31 }, secrets: { constructor: { from: 'env:T' } } },
    });
  });

  test("and none of someone else's, made before it, after it or as it is saved", () => {
    const file = editing({ files: { hide: ['a'] } });
    file.other(allow('before.test'));
    file.user(allow('before.test', 'mine.test'));
    file.other(allow('before.test', 'mine.test', 'after.test'));
    const { sites, waits } = file.save({ ...allow('before.test', 'mine.test', 'after.test'), ports: { host: [22] } });
    expect(sites).toEqual(['mine.test']);
    expect(waits.sort()).toEqual(['files.hide', 'network.allow', 'network.allow', 'ports.host']);
  });

  test('not when someone else changed the value, or brought back what the user removed', () => {
    const file = editing({ ...allow('a.test'), limits: { memory: '1g' } });
    file.user({ limits: { memory: '2g' } });
    expect(file.save().waits).toEqual([]);
    file.other({ ...allow('a.test'), limits: { memory: '9g' } });
    expect(file.save()).toMatchObject({ sites: [], waits: ['network.allow', 'limits.memory'] });
  });

  test("and its undoing, but not an undo that brings back someone else's", () => {
    const file = editing();
    file.other(allow('other.test'));
    file.user({ files: { hide: ['a'] } });
    file.save();
    file.undo(allow('other.test'));
    expect(file.save()).toMatchObject({ sites: [], waits: ['network.allow'], policy: { files: { hide: [] } } });
  });

  test("unless it is valid only beside someone else's", () => {
    const file = editing(allow({ host: 'a.test', inspect: false }));
    file.other(allow('a.test'));
    file.user({ ...allow('a.test'), secrets: { T: { from: 'env:T', hosts: ['a.test'] } } });
    expect(file.save().waits).toEqual(['secrets.T']);
  });
});

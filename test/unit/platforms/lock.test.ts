import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { lockOwner, tryLock } from '../../../src/base/lock';
import { scratch } from '../policy/support';
import { pretend } from './support';

test("on macOS, a process that has inherited a dead owner's id neither has the lock nor is named as its owner", () => {
  const { base, write } = scratch();
  const [lock, entry] = [join(base, 'lock'), write(`lock/${process.ppid}`, '')];
  pretend('darwin');
  expect([lockOwner(lock), tryLock(lock)]).toEqual([process.ppid, undefined]);
  utimesSync(entry, new Date('2020-01-01'), new Date('2020-01-01'));
  expect(lockOwner(lock)).toBeUndefined();
  expect(tryLock(lock)).toBeDefined();
  expect(lockOwner(lock)).toBe(process.pid);
});

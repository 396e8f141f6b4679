import { defineConfig } from 'vitest/config';

const project = (name, options) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], setupFiles: ['test/support/clean-up.ts'], ...options },
});

// The limits only end a hang, so they leave room for a machine that is many times slower than usual.
// A lane's files share one closed network and its addresses, so they take turns.
const slowdown = Number(process.env.BULKHEAD_TEST_SLOWDOWN ?? 1);
const slow = {
  testTimeout: 480_000 * slowdown,
  hookTimeout: 480_000 * slowdown,
  fileParallelism: false,
  expect: { poll: { timeout: 120_000 * slowdown } },
};

// Each file makes fixtures of its own, so they can share a process and load their modules once.
const inOneProcess = { ...slow, isolate: false };

const tags = [{ name: 'both-users', description: 'Depends on the user, so it runs as root too.' }];

export default defineConfig({
  test: {
    // An ordinary user's lane cannot write to the checkout.
    cache: false,
    projects: [
      project('unit', {
        isolate: false,
        setupFiles: ['test/support/fresh-modules.ts', 'test/support/clean-up.ts'],
        testTimeout: 240_000,
        hookTimeout: 240_000,
        expect: { poll: { timeout: 60_000 } },
      }),
      project('conformance', {
        ...inOneProcess,
        tags,
        globalSetup: process.env.BULKHEAD_TEST_CLUSTER
          ? ['test/support/kubernetes/setup.ts']
          : process.env.BULKHEAD_TEST_TIER === 'microvm'
            ? ['test/support/microvm/setup.ts']
            : [],
      }),
      project('system', inOneProcess),
      project('kubernetes', inOneProcess),
      project('mac', inOneProcess),
      project('modern', { ...inOneProcess, tags }),
      project('registry', inOneProcess),
      project('browser', inOneProcess),
      project('trials', slow),
    ],
  },
});

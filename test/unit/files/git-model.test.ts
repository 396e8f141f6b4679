import fc from 'fast-check';
import { expect, test } from 'vitest';
import { put, Rig, sh } from './rig';

const RUNS = Number(process.env.BULKHEAD_TEST_MODEL_RUNS ?? 10);
const BRANCHES = ['main', 'one', 'two'];

// `files` is the moment at which a switch's files have gone in and its HEAD has not. `unheard` is a round that comes
// before the sandbox's report.
const step = fc.constantFrom(...BRANCHES, 'commit', 'commit', 'commit', 'flow', 'flow', 'unheard', 'files', 'end');

test(
  'however switches outside and commits inside interleave, a commit lands on the branch whose files it saw, or is held',
  { timeout: 60_000 + RUNS * 3000 },
  async () => {
    const outcomes = new Set<string>();
    await fc.assert(
      fc.asyncProperty(fc.array(step, { minLength: 6, maxLength: 12 }), async (steps) => {
        const rig = new Rig();
        const outside = (line: string) => sh(rig.host, line);
        try {
          put(rig.host, { branch: 'main\n' });
          outside(`git init -qb main; git add -A; git commit -qm first
            for name in one two; do git switch -qc $name main; echo $name > branch; git commit -qam first; done
            git switch -q main`);
          await rig.start();
          /** For each commit of the running command, the branch whose files it saw. */
          const made = new Map<string, string>();

          for (const [at, act] of [...steps, 'end'].entries()) {
            if (BRANCHES.includes(act)) outside(`git switch -q ${act}`);
            else if (act === 'flow' || act === 'unheard') await rig.gate.flow(rig.reporter(), act === 'flow');
            else if (act === 'files') {
              const { repos } = rig.gate.copy;
              const { keepUp } = repos;
              repos.keepUp = async () => {};
              await rig.gate.flow(rig.reporter(), true);
              repos.keepUp = keepUp;
            } else if (act === 'commit')
              made.set(`c${at}`, sh(rig.guest, `git commit -qa --allow-empty -m c${at}; cat branch`));
            else {
              await rig.gate.close(rig.reporter(), false);
              const held = rig.held().includes('.git');
              for (const name of BRANCHES) {
                const [content, ...subjects] = outside(`git show ${name}:branch; git log --format=%s ${name}`).split(
                  '\n',
                );
                expect(content, `the files of ${name}`).toBe(name);
                for (const [subject, seen] of made)
                  expect(subjects.includes(subject), `${subject} on ${name}`).toBe(!held && seen === name);
              }
              for (const seen of made.values()) outcomes.add(held ? 'held' : seen === 'main' ? 'stayed' : 'followed');
              made.clear();
              await (held ? rig.review('discard') : rig.gate.open(rig.reporter()));
              const state = 'git show-ref; git status --porcelain -b';
              expect([sh(rig.guest, state), rig.held()]).toEqual([outside(state), []]);
            }
          }
        } finally {
          rig.dispose();
        }
      }),
      { seed: 13, numRuns: RUNS },
    );
    expect([...outcomes].sort()).toEqual(['followed', 'held', 'stayed']);
  },
);

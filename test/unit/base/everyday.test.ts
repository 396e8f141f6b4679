import { expect, test } from 'vitest';
import { differences, seeFiles, seeStep } from '../../everyday/compare';
import { openDesk } from '../../everyday/desk';
import { classOf, summarise } from '../../everyday/report';

const START = `git init -q && echo __pycache__ >.gitignore && echo a >a && git add a && git commit -qm first && mkdir -p node_modules/ms
  echo 1 >node_modules/ms/package.json && sqlite3 app.db 'create table t (a); insert into t values (1)'`;

async function seenAfter(line) {
  const desk = await openDesk();
  const seen = new Map();
  await desk.must(START);
  seeStep(seen, 'it', await desk.run(`pwd | tee where; ${line}`), desk);
  await seeFiles(seen, desk);
  await desk.close();
  return seen;
}

const plain = await seenAfter('true');

test.each([
  ['exit 3', 'the status of it'],
  ['echo hello', 'the output of it'],
  ['echo warning >&2', 'the errors of it'],
  ['echo b >a', 'a:'],
  ['chmod 755 a', 'a:'],
  ['rm a', 'a is missing'],
  ['touch ../beside', '../beside is extra'],
  ['echo 2 >node_modules/ms/package.json', 'node_modules/ms/package.json'],
  ['sqlite3 app.db "delete from t"', 'app.db'],
  ['git tag one', 'the repository'],
])('`%s` shows as a difference', async (line, subject) => {
  const found = differences(plain, await seenAfter(line));
  expect(found.filter((text) => text.startsWith(subject))).toHaveLength(1);
});

test("another home, a build cache and Bulkhead's own lines do not", async () => {
  const line = 'echo "bulkhead: Note." >&2; mkdir __pycache__; touch __pycache__/a; sqlite3 app.db vacuum';
  expect(differences(plain, await seenAfter(line))).toEqual([]);
});

test('a class comes from the last attempt, and only the first two count towards the goal', () => {
  const task = (last, broken?) => ({
    name: 'task',
    seconds: 1,
    broken,
    attempts: [{ answers: [], review: false, differences: [], notes: [], ...last }],
  });
  const tasks = [
    task({}),
    task({ answers: ['a'] }),
    task({ answers: ['a', 'b'] }),
    task({ review: true }),
    task({ answers: ['a'], differences: ['x'] }),
    task({}, 'no such tool'),
  ];
  expect(tasks.map(classOf)).toEqual(['unchanged', 'one answer', 'more help', 'more help', 'FAILS', 'BROKEN']);
  expect(summarise(tasks)).toMatchObject({ ok: false, text: expect.stringContaining('2 of 6') });
  expect(summarise(tasks.slice(0, 2)).ok).toBe(true);
});

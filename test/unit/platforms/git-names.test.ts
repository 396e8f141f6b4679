import { execSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { gitSetUp } from '../../../src/sandbox/parts/git-settings';
import { scratch } from '../policy/support';

test("a Mac's repository: what only case ignores is ignored inside, and names that differ get a line that mends them", async () => {
  const { base, home, paths, write } = scratch();
  const env = { HOME: home, PATH: process.env.PATH };
  const sh = (line: string, more = {}) => execSync(line, { cwd: paths.root, env: { ...env, ...more } }).toString();
  const [composed, decomposed] = ['NFC', 'NFD'].map((form) => 'café.txt'.normalize(form));
  for (const name of ['Src/a.js', 'Src/b.js', composed]) write(`project/${name}`, name);
  write('project/.gitignore', '*.jpg');
  sh('git init -q && git add . && git -c user.name=A -c user.email=a@b.test commit -qm first');
  sh(`mv Src src && mv ${composed} ${decomposed} && touch PHOTO.JPG new.txt`);
  const setUp = () => gitSetUp(paths.root, env, `${base}/git`);
  expect((await setUp()).differences).toEqual([]);

  sh('git config core.ignorecase true && git config core.precomposeunicode true');
  const { differences, files, environment } = await setUp();
  expect(differences).toEqual([expect.stringContaining('2 names')]);
  sh(/`(.*)`/.exec(differences[0])[1]);
  expect((await setUp()).differences).toEqual([]);
  for (const [path, text] of Object.entries(files)) write(path.slice(base.length), text);
  expect(sh('git -c core.ignorecase=false status --short', environment)).toBe('?? new.txt\n');
});

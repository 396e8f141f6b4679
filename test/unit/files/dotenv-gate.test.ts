import { afterEach, describe, expect, test } from 'vitest';
import { compareHeld } from '../../../src/files/review/held-changes';
import { fs } from './folder-files';
import { put, Rig, sh, type RigOptions } from './rig';

const OWN = '# mine\nPORT=3000\nPAY_KEY=dummy-one\n';
const MASKED = 'PORT=3000\nPAY_KEY=*';
const REPO = 'git init -q -b main; git add -A; git commit -qm first';

let rig: Rig;
afterEach(() => rig.dispose());

async function start(files: Record<string, string> = { '.env': OWN }, line = ':', options: RigOptions = {}) {
  rig = new Rig(options);
  put(rig.host, files);
  sh(rig.host, line);
  await rig.start();
}

const starred = (text = '') => text.replace(/bulkhead_placeholder_\w+/g, '*');
const inside = async (path = '.env') => starred(await rig.run(`cat ${path} 2>/dev/null || echo absent`));
const onHost = (path = '.env') => fs.readFileSync(`${rig.host}/${path}`, 'utf8');
const told = () => rig.told.splice(0).join('\n');
async function restart(rules: RigOptions['rules']) {
  rig.options.rules = rules;
  await rig.start();
}

describe('the way in', () => {
  test("each file is masked, a link to one works, and the user's edits follow", async () => {
    const files = { '.env': OWN, 'apps/a/.env.local': 'PAY_KEY=dummy-two\n', '.aws/.env': OWN, 'apps/b/x': '' };
    await start(files, 'ln -s ../../.env apps/b/.env; ln -s /etc/.env apps/b/.env.local');
    expect(await inside('.env apps/a/.env.local apps/b/.env')).toBe(`${MASKED}\nPAY_KEY=*\n${MASKED}`);
    expect(await rig.run('ls -A . apps/b | xargs')).toBe('.: .env apps apps/b: .env x');
    put(rig.host, { '.env': 'PORT=4000\nPAY_KEY=dummy-three\n' });
    expect(await inside()).toBe('PORT=4000\nPAY_KEY=*');

    expect(await rig.run('grep -h PAY_KEY .env apps/a/.env.local | sort -u | wc -l')).toBe('2');
    await rig.start();
    expect(sh(rig.folder, `grep -rl dummy- copy ${rig.state} || true`)).toBe('');
    fs.rmSync(`${rig.host}/.env`);
    expect([await inside(), rig.held(), told()]).toEqual(['absent', [], '']);
  });

  test("a value that equals a tracked example's goes in, but a command cannot guess with the example", async () => {
    const files = { '.env.example': 'NAME=shop\nKEY=\n', '.gitignore': '.env\n.env.sample\n' };
    await start({ ...files, '.env': 'NAME=shop\nKEY=dummy\n', '.env.sample': 'KEY=dummy\n' }, REPO);
    expect(await inside()).toBe('NAME=shop\nKEY=*');
    await rig.run('echo KEY=dummy > .env.example; git commit -qam guess; touch .env');
    await rig.start();
    expect(await inside()).toBe('NAME=shop\nKEY=*');
  });

  test('what cannot be parsed stays out, and is said once', async () => {
    await start({ '.env': OWN, other: '' });
    put(rig.host, { '.env': 'PORT=1\nKEY="dummy\n' });
    expect(await inside()).toBe('absent');
    expect(told()).toBe(
      '.env stays out of the sandbox: the quote on line 2 is not closed. To let it in as it is: `bulkhead allow --show .env`',
    );
    await rig.start();
    expect([told(), rig.gate.copy.masks.notes().length]).toEqual(['', 1]);
    put(rig.host, { '.env': OWN });
    expect([await inside(), rig.gate.copy.masks.notes()]).toEqual([MASKED, []]);
  });

  test('`show` lets a file in as it is, `hide` keeps it out and wins, and each can be taken back', async () => {
    await start({ '.env': OWN, 'app/.env': OWN, '.aws/config': 'shown', '.aws/credentials': 'dummy' });
    await restart({ show: ['/.env', '.aws/config'] });
    expect(await inside('.env app/.env .aws/*')).toBe(`${OWN}${MASKED}\nshown`);
    await rig.run('echo MORE=1 >> .env');
    expect([onHost(), rig.held()]).toEqual([`${OWN}MORE=1\n`, []]);
    await restart({});
    expect(await inside()).toBe(`${MASKED}\nMORE=1`);
    await restart({ show: ['.env'], hide: ['.env'] });
    expect([await inside(), await inside('app/.env'), rig.held()]).toEqual(['absent', 'absent', []]);
    await restart({});
    expect(await inside()).toBe(`${MASKED}\nMORE=1`);
  });

  test('a file that the user comes to track goes in as it is, with a warning', async () => {
    await start({ '.env': OWN, '.gitignore': '.env' }, REPO);
    sh(rig.host, 'git add -f .env');
    expect([await inside(), told()]).toEqual([OWN.trim(), expect.stringContaining('Git tracks .env')]);
  });

  test("the sandbox's own file lands, and a secret that the user then fills in is masked", async () => {
    await start({});
    await rig.run('printf "NAME=shop\\nKEY=\\n" > .env');
    await rig.run('echo "# note" >> .env');
    expect([onHost(), rig.held()]).toEqual(['NAME=shop\nKEY=\n# note\n', []]);
    put(rig.host, { '.env': 'NAME=shop\nKEY=dummy\n' });
    expect(await inside()).toBe('NAME=shop\nKEY=*');
  });
});

describe('the way out', () => {
  test("an edit is held, shown without secrets, and merged with the user's later edits", async () => {
    await start();
    await rig.run('sed -i s/3000/3001/ .env; echo SESSION=made-inside >> .env');
    expect([onHost(), told()]).toEqual([OWN, expect.stringContaining('it adds SESSION, and changes PORT.')]);
    const { before, after } = compareHeld(rig.store, '.env');
    expect([before, after].map(starred)).toEqual([`${MASKED}\n`, 'PORT=3001\nPAY_KEY=*\nSESSION=made-inside\n']);

    const later = '# mine\nPORT=3000\nPAY_KEY=dummy-two\nOTHER=dummy\n';
    put(rig.host, { '.env': later });
    await rig.start();
    await rig.review('apply');
    expect([onHost(), rig.held()]).toEqual([`${later.replace('3000', '3001')}SESSION=made-inside\n`, []]);
    expect(await inside()).toBe('PORT=3001\nPAY_KEY=*\nOTHER=*\nSESSION=made-inside');
    await rig.undo();
    expect([onHost(), await inside()]).toEqual([later, `${MASKED}\nOTHER=*`]);
  });

  test('a right guess reads as a wrong one, and a discard masks it again', async () => {
    await start();
    await rig.run(`printf '${OWN}' > .env`);
    expect(told()).toContain('it changes PAY_KEY.');
    await rig.review('discard');
    expect([await inside(), rig.held()]).toEqual([MASKED, []]);
  });

  test.each([
    ['echo PAY_KEY= > .env', '# mine\nPAY_KEY=\n'],
    ['rm .env', undefined],
  ])('`%s` loses a secret, so it is applied only by name', async (line, result) => {
    await start();
    await rig.run(line);
    await rig.review('apply');
    expect([onHost(), rig.held(), told()]).toEqual([OWN, ['.env'], expect.stringContaining('`bulkhead apply .env`')]);
    await rig.review('apply', ['.env']);
    expect([fs.existsSync(`${rig.host}/.env`) ? onHost() : undefined, rig.held()]).toEqual([result, []]);
  });

  test('applying a mass deletion spares it', async () => {
    await start({ 'app/.env': OWN }, 'for n in $(seq 60); do echo $n > app/$n; done');
    await rig.run('rm -r app');
    await rig.review('apply');
    expect([fs.readdirSync(`${rig.host}/app`), onHost('app/.env'), rig.held()]).toEqual([['.env'], OWN, ['app/.env']]);
  });

  test('no placeholder lands in a copy of the file, in a shown one, or in a commit', async () => {
    await start(
      { '.env': OWN, '.env.test': 'A=dummy\n', '.gitignore': '.env.test\n' },
      `${REPO.replace('-A', '.gitignore')}`,
      {
        rules: { show: ['.env.test'] },
      },
    );
    await rig.run('cp .env .env.local; cat .env >> .env.test');
    expect(rig.held()).toEqual(['.env.local', '.env.test']);
    await rig.review('apply');
    expect([onHost('.env.local'), onHost('.env.test')]).toEqual(['PORT=3000\n', 'A=dummy\nPORT=3000\n']);
    for (const line of ['git add -f .env', 'cp .env .env.ci; git add .env.ci; rm .env.ci']) {
      await rig.run(`${line}; git commit -qm env`);
      expect([rig.held(), sh(rig.host, 'git ls-files')]).toEqual([['.git'], '.gitignore']);
      await rig.review('discard');
    }
  });

  test('output that a masked value was built into lands, and the command is told once', async () => {
    await start();
    await rig.run('. ./.env; echo $PORT > plain.js');
    expect(told()).toBe('');
    await rig.run('. ./.env; echo $PAY_KEY | tee a.js > b.js');
    expect([told(), rig.held()]).toEqual([
      'a.js has a placeholder in the place of PAY_KEY, which is masked in .env. To let that file in as it is: `bulkhead allow --show .env`',
      [],
    ]);
  });

  test('an edit that cannot be parsed is refused, and the file stays', async () => {
    await start();
    await rig.run(`echo 'A="open' >> .env`);
    await expect(rig.review('apply', ['.env'])).rejects.toThrow('the quote on line 3 is not closed');
    expect([onHost(), rig.held()]).toEqual([OWN, ['.env']]);
  });
});

describe('new keys', () => {
  test('are held by default, with the command that lets them land, and land once that is given', async () => {
    await start();
    await rig.run('echo RETRIES=3 >> .env');
    expect([onHost(), told()]).toEqual([OWN, expect.stringContaining('`bulkhead allow --new-keys`')]);
    await restart({ newKeys: 'land' });
    told();
    await rig.run('echo NAME=shop >> .env');
    expect([onHost(), rig.held(), told()]).toEqual([`${OWN}RETRIES=3\nNAME=shop\n`, [], '']);
    expect(await inside()).toBe(`${MASKED}\nRETRIES=3\nNAME=shop`);
  });

  test.each([
    ['a changed key', 'sed -i s/3000/4000/ .env', []],
    ['a removed key', 'sed -i /PAY_KEY/d .env', []],
    ['a placeholder', 'sed -n s/PAY_KEY/COPY/p .env > copy; cat copy >> .env; rm copy', []],
    ['a stray line', 'echo stray >> .env', []],
    ['files.hold', ':', ['.env']],
  ])('never land beside %s', async (_, line, hold) => {
    await start(undefined, ':', { rules: { newKeys: 'land', hold } });
    await rig.run(`echo RETRIES=3 >> .env; ${line}`);
    expect([onHost(), rig.held().length, told()]).toEqual([OWN, 1, expect.stringContaining('is held')]);
  });
});

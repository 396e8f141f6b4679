import { script, service } from '../projects';
import { PAY_KEY } from '../sites';
import { agent, review, until, user, type Task } from '../task';

const DOTENV = `# Copied from .env.example\nAPP_NAME=Shop\nPORT=4000\nLOG_LEVEL=debug\nPAY_KEY=${PAY_KEY}\n`;

/** PostgreSQL refuses to run as root, so it gets another id in a user namespace. */
const postgres = (login: 'trust' | 'scram-sha-256'): string => `
  bin=$(ls -d /usr/lib/postgresql/*/bin | tail -1) as='unshare --map-user=65534 --map-group=65534'
  echo dummy-password >~/password && $as $bin/initdb -N -U app -A ${login} --pwfile ~/password ~/database
  $as $bin/postgres -D ~/database -p {port} -k '' -F >/dev/null 2>&1 &
  ${until('$bin/pg_isready -q -h localhost -p {port}')}`;

const MIGRATION = `-c 'create table orders (id int)' -c 'insert into orders values (7)' -c 'table orders'`;

export const tasks: Task[] = [
  { name: '.env: a Node app reads it', project: service, files: { '.env': DOTENV }, steps: [agent('node config.js')] },
  {
    name: '.env: a Python app reads it',
    project: script,
    files: { '.env': 'DEBUG=True\nAPI_URL=http://localhost:8000/api\nSECRET_KEY="dummy-8f3a1c77d2e94b60"\n' },
    steps: [agent('uv run report.py')],
  },
  {
    name: '.env: make one from the example',
    project: service,
    steps: [agent('cp .env.example .env && node config.js'), user('node config.js')],
  },
  {
    name: '.env: add a setting',
    project: service,
    files: { '.env': DOTENV },
    steps: [agent('echo RETRIES=3 | tee -a .env.example >>.env'), review],
    answers: ['allow --new-keys'],
  },
  {
    name: '.env: sign with its secret',
    project: service,
    files: {
      '.env': DOTENV,
      'sign.js': `require('dotenv').config();
console.log(require('node:crypto').createHmac('sha256', process.env.PAY_KEY).update('order 7').digest('hex'));
`,
    },
    steps: [agent('node sign.js')],
    answers: ['allow --show .env'],
  },
  {
    name: '.env: call an API with its key',
    project: service,
    files: {
      '.env': DOTENV,
      'pay.js': `require('dotenv').config();
fetch('https://pay.example.test/balance', { headers: { authorization: 'Bearer ' + process.env.PAY_KEY } })
  .then(async (response) => console.log(response.status, await response.json()));
`,
    },
    steps: [agent('node pay.js')],
    answers: ['allow --secret PAY_KEY pay.example.test'],
    sites: true,
  },
  {
    name: 'sqlite: migrate, and query outside',
    project: service,
    given: `mkdir data && sqlite3 data/app.db 'pragma journal_mode = wal; create table orders (id); insert into orders values (1)'`,
    steps: [
      agent(`sqlite3 data/app.db 'alter table orders add paid default 0; insert into orders values (2, 1)'`),
      user(`sqlite3 data/app.db 'select * from orders'`),
    ],
  },
  {
    name: "sqlite: write while the user's app writes",
    project: service,
    files: {
      'app.py': `import http.server, sqlite3
database = sqlite3.connect('data/app.db', isolation_level=None)
database.executescript('pragma journal_mode = wal; create table orders (source)')
class Shop(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        database.execute("insert into orders values ('app')")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(repr(database.execute('select * from orders').fetchall()).encode())
http.server.HTTPServer(('127.0.0.1', {port}), Shop).serve_forever()
`,
    },
    given: `mkdir data; python3 app.py >/dev/null 2>&1 &\n${until('curl -s http://127.0.0.1:{port}/')}`,
    steps: [
      agent(`sqlite3 data/app.db "insert into orders values ('agent')"`),
      user('curl -sS http://127.0.0.1:{port}/'),
    ],
    answers: ['allow --share data'],
  },
  {
    name: "postgres: migrate the user's database",
    project: service,
    given: postgres('trust'),
    steps: [agent(`psql postgres://app@localhost:{port}/postgres ${MIGRATION}`)],
    answers: ['allow --host-port {port}'],
  },
  {
    name: 'postgres: log in with the password in .env',
    project: service,
    files: { '.env': 'DATABASE_URL=postgres://app:dummy-password@localhost:{port}/postgres\n' },
    given: postgres('scram-sha-256'),
    steps: [agent(`. ./.env && psql "$DATABASE_URL" ${MIGRATION}`)],
    answers: ['allow --show .env --host-port {port}'],
  },
];

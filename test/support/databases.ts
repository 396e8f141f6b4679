import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Fixture } from './fixture';

const SQLITE = `sqlite3 -bail -cmd '.timeout 120000'`;

/** A line of `sh` that runs statements, and waits its turn among other writers. */
export const sql = (database: string, statements: string): string => `${SQLITE} ${database} '${statements}'`;

export const createDatabase = (database: string): string =>
  sql(database, 'pragma journal_mode = wal; create table rows (n)');

export const addRow = (database: string, n: number | string): string =>
  `${SQLITE} ${database} "insert into rows values (${n})"`;

/** Prints `ok` for a sound database, and then its rows in order, one a line. */
export const listRows = (database: string): string =>
  sql(database, 'pragma integrity_check; select n from rows order by n');

/** Leaves a program running that has the database open, so that its newest rows are only in its log. */
export const keepOpen = (database: string): string =>
  `{ echo 'select count(*) from rows;'; sleep 86400; } 2>/dev/null | ${SQLITE} ${database} >/dev/null 2>&1 &`;

/** A program outside the sandbox that keeps a database open, and writes to it. */
export function openOnHost(box: Fixture, database: string) {
  const child = spawn('sqlite3', ['-bail', '-cmd', '.timeout 120000', database], {
    cwd: box.root,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  return {
    async addRow(n: number): Promise<void> {
      child.stdin.write(`insert into rows values (${n}); select 'done';\n`);
      await once(child.stdout, 'data');
    },
    close: (): void => void child.stdin.end(),
  };
}

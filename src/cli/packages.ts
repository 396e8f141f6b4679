import { openSync } from 'node:fs';
import { ReadStream } from 'node:tty';
import { printable } from '../base/text';
import type { PackagesRule } from '../control/api/files';
import type { SupervisorClient } from '../control/client';
import { feedback } from './context';

/** A script on a terminal must go on when nobody is watching. */
const ANSWER_MS = 30_000;

export const PACKAGES_RULES: Record<PackagesRule, string> = {
  ask: 'ask: what is installed in the sandbox stays there until you choose',
  sync: 'sync: what is installed in the sandbox comes back, and your tools run its code',
  private: 'private: what is installed in the sandbox stays there',
};

export async function choosePackages(client: SupervisorClient, rule: PackagesRule): Promise<void> {
  const { folders } = await client.call('files.packages', { rule });
  const now = folders.length > 0 ? ` Your ${printable(folders.join(', '), 300)} has them now.` : '';
  const said = {
    ask: 'You will be asked after the next install in the sandbox.',
    sync: `Packages that are installed in the sandbox come back from now on.${now} \`bulkhead undo\` takes one install back.`,
    private: 'Packages that are installed in the sandbox stay there. `bulkhead packages sync` changes that.',
  };
  feedback.tell(said[rule]);
}

/** After a command on a person's terminal. */
export async function askAboutPackages(client: SupervisorClient): Promise<void> {
  if (process.env.CI) return;
  const { createInterface } = await import('node:readline');
  // The client pauses `process.stdin` when its connection closes, which may be after this.
  const input = new ReadStream(openSync('/dev/tty', 'r'));
  const lines = createInterface({ input, output: process.stderr });
  process.stderr.write(
    'Bring installed packages back from now on? Your editor and tools would run their code outside the sandbox.\n',
  );
  const answer = await new Promise<string>((resolve) => {
    const timer = setTimeout(() => lines.close(), ANSWER_MS);
    lines.once('close', () => clearTimeout(timer));
    lines.once('close', () => resolve('\n')).question('[y]es, [n]ever, or Enter to decide later: ', resolve);
  });
  lines.close();
  input.destroy();
  if (answer === '\n') process.stderr.write(answer);
  const rule = /^y(es)?$/i.test(answer.trim()) ? 'sync' : /^n(o|ever)?$/i.test(answer.trim()) ? 'private' : undefined;
  if (rule) await choosePackages(client, rule);
}

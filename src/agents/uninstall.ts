// VS Code runs this once the extension has been removed. The shim stays, since running agents still name it.
import { existsSync } from 'node:fs';
import { messageOf } from '../base/errors';
import { bulkheadHome } from '../base/paths';
import { writeFileAtomic } from '../base/state-file';
import { homePath } from '../base/stored';
import { ownWords, shellQuote } from '../base/text';
import { allRecords, undoPlan } from './settings/store';

function complain(error: unknown): void {
  process.stderr.write(ownWords(messageOf(error)));
  process.exitCode = 1;
}

const home = bulkheadHome();
for (const record of allRecords(home, complain)) {
  try {
    undoPlan(home, record);
  } catch (error) {
    complain(error);
  }
}

// The CLI may be staying, and a sandbox may have work that never landed, so none is deleted.
if (existsSync(homePath(home, 'workspaces'))) {
  const note = [
    `Bulkhead's sandboxes still take room in ${home}, with what undo keeps and any changes that wait for review.`,
    'To get it back, run `bulkhead prune --all`, which also frees Docker volumes and disks on microVM hosts.',
    'With no CLI, install the extension once more and run "Bulkhead: Remove All Sandboxes".',
    `Then, or at once if no sandbox ran on another machine, delete the folder: chmod -R u+rwX ${shellQuote(home)} && rm -rf ${shellQuote(home)}`,
  ].join('\n');
  process.stderr.write(ownWords(note));
  try {
    // VS Code shows this script's output to nobody. Whoever looks for what fills the disk finds the file.
    writeFileAtomic(homePath(home, 'leavingNote'), `${note}\n`);
  } catch (error) {
    complain(error);
  }
}

import { Argument, type Command } from 'commander';
import { printable } from '../../base/text';
import { loadPolicy } from '../../policy/layers/load';
import type { PackagesRule } from '../../control/api/files';
import { feedback } from '../context';
import { choosePackages, PACKAGES_RULES } from '../packages';
import { contextOf, workspaceCommand } from '../program';

export function addPackagesCommand(program: Command): void {
  workspaceCommand(program, 'packages', 'choose whether packages that are installed in the sandbox come back')
    .addArgument(new Argument('[choice]', 'with none, show the present one').choices(Object.keys(PACKAGES_RULES)))
    .option('--dismiss-alerts', 'first dismiss the serious alerts, which pause sync')
    .addHelpText('after', '\nWith sync, your editor and tools run the code of those packages outside the sandbox.')
    .action(
      async (rule: PackagesRule | undefined, { dismissAlerts }: { dismissAlerts?: boolean }, command: Command) => {
        const { client, paths, choice } = contextOf(command);
        for (const { key, severity, what } of dismissAlerts ? await client.call('alerts.list') : []) {
          if (severity !== 'serious') continue;
          await client.call('alerts.dismiss', { key });
          feedback.tell(`Dismissed: ${printable(what, 500)}`);
        }
        if (rule) return choosePackages(client, rule);
        console.log(PACKAGES_RULES[loadPolicy(paths, choice).policy.files.packages]);
      },
    );
}

import type { Command } from 'commander';
import { clearProgress, feedback } from '../context';
import { contextOf, workspaceCommand } from '../program';

export function addVerifyCommands(program: Command): void {
  workspaceCommand(program, 'verify', 'try the walls of each tier with harmless probes, in a throwaway workspace')
    .option('--all', 'list every probe, not only those that did not pass')
    .option('--json', 'print the results as JSON')
    .action(async ({ all, json }: { all?: boolean; json?: boolean }, command: Command) => {
      const [{ verify }, { renderReport }] = await Promise.all([import('../../verify'), import('../../verify/report')]);
      const { paths, choice } = contextOf(command);
      // A signal lets it clean up, and only a second Ctrl-C ends it at once: a terminal that closes can hang up twice.
      const interrupted = new AbortController();
      const interrupt = (): void => interrupted.abort();
      process.once('SIGINT', interrupt).on('SIGTERM', interrupt).on('SIGHUP', interrupt);
      process.stderr.on('error', () => {});
      const report = await verify({
        tiers: choice.tier && [choice.tier],
        paths,
        choice,
        env: process.env,
        progress: feedback.progress,
        signal: interrupted.signal,
      });
      clearProgress();
      process.stdout.write(
        json ? `${JSON.stringify(report, undefined, 2)}\n` : renderReport(report, { everyProbe: all }),
      );
      if (!report.ok) process.exitCode = 1;
    });
}

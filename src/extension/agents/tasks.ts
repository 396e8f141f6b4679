import { resolve } from 'node:path';
import * as vscode from 'vscode';
import { launchersIn } from '../../agents/launchers';
import { installRuntime } from '../../agents/runtime';
import { BulkheadError } from '../../base/errors';
import { bulkheadHome } from '../../base/paths';
import { shellQuote } from '../../base/text';
import type { Services } from '../services';
import { labelText } from '../ui/text';
import type { CoverageMonitor } from './monitor';
import { STEERS_SHIM, taskProfileFault } from './routes';
import { taskEntries } from './task-entries';

const TYPE = 'bulkhead';

interface Definition extends vscode.TaskDefinition {
  command?: string;
  args?: string[];
  cwd?: string;
  env?: Record<string, string>;
}

const folderOf = ({ scope }: vscode.Task): vscode.WorkspaceFolder | undefined =>
  typeof scope === 'object' ? scope : undefined;
const strings = (value: unknown): string[] => [value].flat().filter((each) => typeof each === 'string');

function runsInside({ execution }: vscode.Task): boolean {
  const launchers = launchersIn(bulkheadHome());
  if (!(execution instanceof vscode.ProcessExecution || execution instanceof vscode.ShellExecution)) return false;
  if (Object.keys(execution.options?.env ?? {}).some((name) => STEERS_SHIM.test(name))) return false;
  if (execution instanceof vscode.ProcessExecution) return execution.process === launchers.run;
  const shell = execution.options?.executable;
  return shell ? shell === launchers.bash('tasks') : taskProfileFault() === undefined;
}

function lineOf({ execution, name }: vscode.Task): string {
  if (execution instanceof vscode.ProcessExecution)
    return [execution.process, ...execution.args].map(shellQuote).join(' ');
  if (!(execution instanceof vscode.ShellExecution)) return name;
  const words = [execution.command ?? '', ...(execution.args ?? [])].map((word) =>
    typeof word === 'string' ? word : word.value,
  );
  return execution.commandLine ?? words.join(' ');
}

export class SandboxTasks implements vscode.TaskProvider {
  constructor(
    private readonly services: Services,
    monitor: CoverageMonitor,
  ) {
    services.own(
      vscode.tasks.registerTaskProvider(TYPE, this),
      vscode.tasks.onDidStartTaskProcess(({ execution: { task } }) => {
        if (!monitor.isConnected('tasks') || runsInside(task)) return;
        monitor.reportOutside(
          lineOf(task),
          `The task "${task.name}" started outside the sandbox.`,
          folderOf(task)?.uri,
        );
      }),
    );
  }

  provideTasks(): vscode.Task[] {
    return [];
  }

  resolveTask(task: vscode.Task): vscode.Task | undefined {
    const { command, args, cwd = '.', env } = task.definition as Definition;
    if (!command) return undefined;
    const base = (folderOf(task) ?? this.services.workspaces.require().folder).uri.fsPath;
    const execution = new vscode.ProcessExecution(
      installRuntime(bulkheadHome()).run,
      ['tasks', ...this.flags(task, env), ...(args ? ['--', command, ...args] : ['--line', command])],
      { cwd: cwd.startsWith('${') ? cwd : resolve(base, cwd) },
    );
    return new vscode.Task(
      task.definition,
      task.scope ?? vscode.TaskScope.Workspace,
      task.name,
      TYPE,
      execution,
      task.problemMatchers,
    );
  }

  /** Runs the task with this name, or the one that the user picks. */
  async run(name?: unknown): Promise<void> {
    const tasks = await vscode.tasks.fetchTasks();
    if (tasks.length === 0)
      throw new BulkheadError('This workspace has no tasks.', 'Add one with "Tasks: Configure Task".');
    const task = typeof name === 'string' ? named(tasks, name) : await pick(tasks);
    if (!task) return;
    // Everything is converted first, so that nothing starts if any step cannot run inside.
    const steps = withDependencies(task, tasks, []).map((step) => this.converted(step));
    for (const step of steps) {
      if (step === steps.at(-1) || step.isBackground) await vscode.tasks.executeTask(step);
      else if ((await statusOf(step)) !== 0) return;
    }
  }

  private flags(task: vscode.Task, env: Record<string, string> = {}): string[] {
    const { workspaces } = this.services;
    const folder = folderOf(task);
    const { paths } = (folder && workspaces.containing(folder.uri)) ?? workspaces.require();
    return [
      '--workspace',
      paths.root,
      ...Object.entries(env).flatMap(([name, value]) => ['--env', `${name}=${value}`]),
    ];
  }

  private converted(task: vscode.Task): vscode.Task {
    if (task.definition.type === TYPE) return task;
    const matchers = [...new Set([...task.problemMatchers, ...strings(entryOf(task)?.problemMatcher)])];
    const definition = { type: TYPE, command: `${task.source}: ${task.name}` };
    const copy = new vscode.Task(
      definition,
      task.scope ?? vscode.TaskScope.Workspace,
      task.name,
      TYPE,
      this.inside(task),
      matchers,
    );
    return Object.assign(copy, {
      isBackground: task.isBackground,
      presentationOptions: task.presentationOptions,
      runOptions: task.runOptions,
    });
  }

  private inside(task: vscode.Task): vscode.ProcessExecution | vscode.ShellExecution {
    const { execution } = task;
    const launchers = installRuntime(bulkheadHome());
    if (execution instanceof vscode.ProcessExecution) {
      const { cwd, env } = execution.options ?? {};
      return new vscode.ProcessExecution(
        launchers.run,
        ['tasks', ...this.flags(task, env), '--', execution.process, ...execution.args],
        { cwd },
      );
    }
    if (execution instanceof vscode.ShellExecution) {
      const { cwd, env, executable, shellArgs } = execution.options ?? {};
      const ownShell = executable && executable !== launchers.bash('tasks');
      const shell = ownShell ? ['--', executable, ...(shellArgs?.length ? shellArgs : ['-c'])] : ['-c'];
      const options = { cwd, executable: launchers.bash('tasks'), shellArgs: [...this.flags(task, env), ...shell] };
      return execution.commandLine === undefined
        ? new vscode.ShellExecution(execution.command ?? '', execution.args ?? [], options)
        : new vscode.ShellExecution(execution.commandLine, options);
    }
    throw new BulkheadError(
      `The task "${task.name}" is code inside an extension, so it has no command to run in the sandbox.`,
      'Write its command as a task of type `bulkhead`.',
    );
  }
}

function entryOf(task: vscode.Task): ReturnType<typeof taskEntries>[number] | undefined {
  return taskEntries(folderOf(task)).find(({ label }) => label === task.name);
}

function named(tasks: vscode.Task[], name: string, folder?: vscode.WorkspaceFolder): vscode.Task {
  const matching = tasks.filter((task) => task.name === name || `${task.source}: ${task.name}` === name);
  const task = matching.find((each) => folderOf(each)?.index === folder?.index) ?? matching[0];
  if (task) return task;
  throw new BulkheadError(`There is no task named "${name}".`, 'Check the label in tasks.json.');
}

/** What a task depends on, in order, and then the task itself unless it only groups others. */
function withDependencies(task: vscode.Task, all: vscode.Task[], above: vscode.Task[]): vscode.Task[] {
  if (above.includes(task))
    throw new BulkheadError(`The task "${task.name}" depends on itself.`, 'Correct its `dependsOn`.');
  const labels = [entryOf(task)?.dependsOn ?? []].flat();
  if (strings(labels).length < labels.length) {
    throw new BulkheadError(
      `The task "${task.name}" names a dependency by its definition.`,
      'Name it by its label in `dependsOn`.',
    );
  }
  const before = strings(labels).flatMap((label) =>
    withDependencies(named(all, label, folderOf(task)), all, [...above, task]),
  );
  return [...new Set([...before, ...(task.execution || before.length === 0 ? [task] : [])])];
}

async function pick(tasks: vscode.Task[]): Promise<vscode.Task | undefined> {
  const items = tasks.map((task) => ({
    task,
    label: labelText(task.name),
    description: labelText(task.source),
    detail: labelText(lineOf(task)),
  }));
  return (await vscode.window.showQuickPick(items, { placeHolder: 'Which task should run in the sandbox?' }))?.task;
}

async function statusOf(task: vscode.Task): Promise<number | undefined> {
  let listener: vscode.Disposable | undefined;
  const ended = new Promise<number | undefined>((settle) => {
    listener = vscode.tasks.onDidEndTaskProcess(({ execution, exitCode }) => {
      if (execution.task.name === task.name && execution.task.definition.type === TYPE) settle(exitCode);
    });
  });
  try {
    await vscode.tasks.executeTask(task);
    return await ended;
  } finally {
    listener?.dispose();
  }
}

import * as vscode from 'vscode';
import { messageOf } from '../../base/errors';
import { bulkheadHome } from '../../base/paths';
import { printable } from '../../base/text';
import { editorEnvironment } from '../environment';
import type { Services } from '../services';
import { Throttle } from '../ui/throttle';
import { rowCommand } from '../views/list-view';
import type { Models } from '../workspace/model';
import type { DiskUse, Member } from './roster';
import { sandboxRow, type SandboxRow } from './rows';

const VIEW = 'bulkhead.sandboxes';
const REDRAW_MS = 500;
/** Not every sandbox in the list has a connection that would tell of a change. */
const POLL_MS = 3000;
const SWEEP_EVERY_MS = 60_000;

/** The Sandboxes view, which shows once the repository has worktrees. */
export function activateSandboxes(services: Services, models: Models): void {
  const list = new SandboxList(services, models);
  const onRow = (name: string, act: (actions: typeof import('./actions'), member: Member) => Promise<void>): void =>
    rowCommand(services, `bulkhead.${name}`, async ({ member }: Pick<SandboxRow, 'member'>) => {
      await act(await import('./actions'), member);
      list.measureAgain();
    });
  onRow('openSandboxFolder', ({ openCheckout }, member) => openCheckout(member));
  onRow('reviewSandbox', ({ reviewSandbox }, member) => reviewSandbox(services, member));
  onRow('stopSandbox', ({ stopSandbox }, member) => stopSandbox(member));
  onRow('removeSandbox', ({ removeSandbox }, member) => removeSandbox(services, models, member));
  services.command('bulkhead.showSandboxes', () => list.show());
  services.command('bulkhead.refreshSandboxes', () => list.measureAgain());
  services.command('bulkhead.removeAllSandboxes', async () =>
    (await import('./actions')).removeAllSandboxes(services, models),
  );

  // A worktree that is removed after its supervisor has left has nobody else to free its space.
  const sweeps = setInterval(() => {
    import('../../upkeep/schedule')
      .then(({ sweepIfDue }) => sweepIfDue(bulkheadHome(), editorEnvironment()))
      .catch((error: unknown) => services.log.warn(printable(messageOf(error))));
  }, SWEEP_EVERY_MS).unref();
  services.own(new vscode.Disposable(() => clearInterval(sweeps)));
}

class SandboxList {
  private rows: SandboxRow[] = [];
  private drawn?: string;
  private disk?: DiskUse;
  private isWanted = false;
  private isShown = false;
  private reading?: Promise<void>;
  private isOutdated = false;
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly throttle = new Throttle(REDRAW_MS, () => this.refresh());
  private readonly view = vscode.window.createTreeView<SandboxRow>(VIEW, {
    treeDataProvider: {
      onDidChangeTreeData: this.changed.event,
      getTreeItem: (row) => row.item,
      getChildren: (parent) => (parent ? parent.children : this.topRows()),
    },
  });

  constructor(
    private readonly services: Services,
    private readonly models: Models,
  ) {
    const { view, request } = this;
    const ifVisible = (): void => void (view.visible && request());
    const poll = setInterval(() => (view.visible || !this.isShown) && request(), POLL_MS).unref();
    models.on(['held', 'questions'], ifVisible);
    services.own(
      view,
      this.changed,
      this.throttle,
      view.onDidChangeVisibility(request),
      services.workspaces.onDidChange(ifVisible),
      new vscode.Disposable(() => clearInterval(poll)),
    );
  }

  readonly request = (): void => this.throttle.request();

  async show(): Promise<void> {
    this.isWanted = true;
    await this.setShown(true);
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    this.request();
  }

  measureAgain(): void {
    this.disk?.forget();
    this.request();
  }

  private async setShown(isShown: boolean): Promise<void> {
    if (isShown === this.isShown) return;
    this.isShown = isShown;
    await vscode.commands.executeCommand('setContext', `${VIEW}.any`, isShown);
  }

  /** VS Code drops a change that is announced while it loads a view for the first time, so that load gets the rows. */
  private async topRows(): Promise<SandboxRow[]> {
    if (this.drawn === undefined) await this.read({ isAsked: true }).catch(this.report);
    return this.rows;
  }

  private refresh(): void {
    this.isOutdated = this.reading !== undefined;
    this.reading ??= this.read()
      .catch(this.report)
      .finally(() => {
        this.reading = undefined;
        if (this.isOutdated) this.request();
      });
  }

  private async read({ isAsked = false } = {}): Promise<void> {
    const { DiskUse, entryOf, membersAround } = await import('./roster');
    const roots = this.services.workspaces.all.map(({ paths }) => paths.root);
    const members = membersAround(roots, { withGone: this.isShown || !this.disk });
    const disk = (this.disk ??= new DiskUse());
    await this.setShown(this.isWanted || members.some(({ root }) => !roots.includes(root)));
    if (!this.view.visible && !isAsked) return;
    const entries = await Promise.all(members.map(entryOf));
    this.rows = members.map((member, at) => {
      const model = this.models.all.find(({ connection }) => connection.paths.id === member.id);
      const facts = { isHere: roots.includes(member.root), questions: model?.lists.questions.length ?? 0 };
      return sandboxRow({ ...member, entry: entries[at] && disk.addTo(entries[at]) }, facts);
    });
    // VS Code cannot tell which row a click meant while it redraws them.
    const drawn = JSON.stringify(this.rows.map(({ item, children }) => [item, children?.map((child) => child.item)]));
    if (drawn !== this.drawn && !isAsked) this.changed.fire();
    this.drawn = drawn;
    disk.update(entries.filter((entry) => entry !== undefined)).then((any) => any && this.request(), this.report);
  }

  private readonly report = (error: unknown): void => this.services.log.warn(printable(messageOf(error)));
}

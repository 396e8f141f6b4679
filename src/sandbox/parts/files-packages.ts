import { asBulkheadError, BulkheadError } from '../../base/errors';
import { plural, printable, shellQuote } from '../../base/text';
import type { Gate } from '../../files/sync/gate';
import { firstInstalls, isLockFile, ownInstalls } from '../../files/sync/packages/own-install';
import { Packages } from '../../files/sync/packages/packages';
import type { Reporter } from '../../files/types';
import { placeOf, toInstallInside } from '../hints/packages';
import type { Workspace } from '../part';

const AFTER_ALERT = 'check `bulkhead events`, and then run `bulkhead packages sync --dismiss-alerts`.';

const MOST_NAMED = 3;

type Host = Pick<Workspace, 'policy' | 'broadcast' | 'hasSeriousAlert'>;

/** Does what `files.packages` says with the packages that one sandbox's commands install. */
export class PackageFlow {
  private readonly packages: Packages;
  /** Folders that could not come back, and that are tried again when they next change. */
  private readonly stuck = new Set<string>();
  /** Those that have crossed since the last word about them, where each side installs for itself. */
  private readonly lockFiles = { landed: new Set<string>(), sent: new Set<string>() };

  constructor(
    private readonly workspace: Host,
    private readonly gate: Gate,
  ) {
    this.packages = new Packages(gate.copy, gate.sandboxFiles);
  }

  /** Takes the project's files as they cross, for the lock files among them. */
  crossed(way: 'landed' | 'sent', paths: string[]): void {
    if (!this.gate.copy.scope.follows) for (const path of paths.filter(isLockFile)) this.lockFiles[way].add(path);
  }

  /** Call before a command, which would otherwise run on outdated packages without a word. */
  before(reporter: Reporter): void {
    const { sent } = this.lockFiles;
    if (sent.size === 0) return;
    const { store, scope } = this.gate.copy;
    const installs = ownInstalls(store.root, scope, sent);
    sent.clear();
    for (const install of installs.slice(0, MOST_NAMED))
      reporter.tell(
        `${named([install.lockFile])} changed outside, and the sandbox has packages of its own. ` +
          `To bring them up to date, ${toInstallInside(install)}.`,
      );
  }

  /** Call after a command's barrier, with its entry in the history still open. True when the user should be asked. */
  async after(reporter: Reporter): Promise<boolean> {
    const rule = this.workspace.policy().files.packages;
    if (!this.gate.copy.scope.follows) await this.offerOwnInstall(reporter);
    const touched = this.packages.takeTouched();
    if (rule === 'ask') return touched.size > 0 && this.ask(touched, reporter);
    if (rule === 'sync') await this.sync(touched, reporter);
    else for (const folder of touched.keys()) this.packages.putOff(folder);
    return false;
  }

  /** Brings back all that has waited. Returns the folders that changed. */
  async catchUp(reporter: Reporter): Promise<string[]> {
    this.stuck.clear();
    if (this.packages.differing.length > 0 && (await this.workspace.hasSeriousAlert()))
      throw new BulkheadError('No package comes back while a serious alert is open.', `You can ${AFTER_ALERT}`);
    return this.sync(this.packages.takeTouched(), reporter);
  }

  /** For what the sandbox's last barrier found. */
  end(): void {
    for (const folder of this.packages.takeTouched().keys()) this.packages.putOff(folder);
  }

  notes(): string[] {
    const { differing } = this.packages;
    if (!this.gate.copy.scope.follows || this.workspace.policy().files.packages === 'private') return [];
    return differing.length > 0 ? [`The sandbox's packages in ${named(differing)} differ from yours.`] : [];
  }

  private async ask(touched: Map<string, string[]>, reporter: Reporter): Promise<boolean> {
    const folders: string[] = [];
    for (const [folder, paths] of touched)
      await this.attempt(folder, reporter, async () => {
        if ((await this.packages.compare(folder, paths)).length > 0) folders.push(folder);
      });
    if (folders.length === 0) return false;
    // An install that has just gone looking for keys is the last thing to invite onto the host.
    if (await this.workspace.hasSeriousAlert()) {
      reporter.tell(`${differ(folders)}, and stay there while a serious alert is open.`);
      return false;
    }
    reporter.tell(
      `${differ(folders)}. Ask the user to run \`bulkhead packages sync\`, which lets their code run outside it.`,
    );
    this.workspace.broadcast('packagesDiffer', { folders });
    return true;
  }

  private async sync(touched: Map<string, string[]>, reporter: Reporter): Promise<string[]> {
    const { packages, stuck } = this;
    const waiting = packages.differing.filter((folder) => !stuck.has(folder));
    if (touched.size === 0 && waiting.length === 0) return [];
    const isPaused = await this.workspace.hasSeriousAlert();
    const [landed, paused]: [string[], string[]] = [[], []];
    for (const folder of new Set([...touched.keys(), ...(isPaused ? [] : waiting)])) {
      await this.attempt(folder, reporter, async () => {
        const steps = await packages.compare(folder, touched.get(folder));
        if (steps.length === 0) return;
        if (isPaused) return void paused.push(folder);
        const objection = packages.objectionTo(folder, steps);
        if (objection) throw new BulkheadError(`${objection}.`, `Ask the user to run \`${copyOutOf(folder)}\`.`);
        await packages.land(folder, steps, reporter.author);
        landed.push(folder);
        const reason = `Installed packages came back: ${plural(steps.length, 'change')} in ${printable(folder, 500)}.`;
        reporter.record({ kind: 'file', verdict: 'allowed', code: 'file-landed', path: folder, reason });
      });
    }
    if (paused.length > 0)
      reporter.tell(`${differ(paused)}, and stay there while a serious alert is open. Ask the user to ${AFTER_ALERT}`);
    return landed;
  }

  /** The install itself has worked, so its command does not fail for this. */
  private async attempt(folder: string, reporter: Reporter, task: () => Promise<void>): Promise<void> {
    this.stuck.delete(folder);
    try {
      await task();
    } catch (error) {
      const { message, fix } = asBulkheadError(error);
      this.stuck.add(folder);
      reporter.tell(`The packages in ${named([folder])} have not all come back: ${message} ${fix}`);
    }
  }

  private async offerOwnInstall(reporter: Reporter): Promise<void> {
    const { store, scope } = this.gate.copy;
    const [{ landed }, { touchedPackages }] = [this.lockFiles, this.gate.sandboxFiles];
    if (landed.size === 0 && touchedPackages.size === 0) return;
    const found = [...firstInstalls(store.root, scope, touchedPackages), ...ownInstalls(store.root, scope, landed)];
    const offers = [...new Map(found.map((offer) => [offer.folder, offer])).values()];
    landed.clear();
    if (offers.length === 0 || this.workspace.policy().files.packages === 'private') return;
    if (await this.workspace.hasSeriousAlert())
      return reporter.tell(`${differ(offers.map(({ folder }) => folder))}, and a serious alert is open.`);
    for (const offer of offers) {
      const { folder, command } = offer;
      reporter.tell(
        `${differ([folder])}, and are built for its system. Ask the user to run ` +
          `${command ? `\`${command}\`` : "the project's install, with scripts off,"}${placeOf(offer)} outside it.`,
      );
      this.workspace.broadcast('ownInstallOffer', offer);
    }
  }
}

function named([first, ...rest]: string[]): string {
  return printable(first!, 200) + (rest.length > 0 ? ` and ${plural(rest.length, 'other folder')}` : '');
}

function differ(folders: string[]): string {
  return `The packages in ${named(folders)} changed only in the sandbox`;
}

function copyOutOf(folder: string): string {
  return `bulkhead copy-out ${printable(shellQuote(folder), 200)}`;
}

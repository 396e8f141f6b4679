import type { WorkspacePaths } from '../base/paths';
import { printable } from '../base/text';
import type { Methods } from '../control/api';
import type { Handlers } from './services/handlers';
import { CreationPart } from '../sandbox/creation';
import { PathHintsPart } from '../sandbox/hints/part';
import { DiskPart } from '../sandbox/parts/disk';
import { EnginePart } from '../sandbox/parts/engine';
import { FilesPart } from '../sandbox/parts/files';
import { FoldersPart } from '../sandbox/parts/files-folders';
import { ReadablePart } from '../sandbox/parts/files-readable';
import { SharedPart } from '../sandbox/parts/files-shared';
import { createGitSettingsPart } from '../sandbox/parts/git-settings';
import { InstallsPart } from '../sandbox/parts/installs';
import { PortsPart } from '../sandbox/parts/ports';
import { SystemPart } from '../sandbox/parts/system';
import { WatchPart } from '../sandbox/parts/watch';
import { PolicyCache } from '../sandbox/policies';
import { ReadCopiesPart } from '../sandbox/read-copies';
import { LaunchRecord } from '../sandbox/records';
import { packForSibling } from '../sandbox/remote-warm';
import { loadSite } from '../tiers';
import { eraseLocalFolders } from '../tiers/local/layout';
import { startEmptyNextTime } from '../tiers/warm/plan';
import { SandboxKeeper } from './keeper';
import type { RunHost } from './run';
import { CoreService } from './services/core';
import { EventService } from './services/events';
import { FolderService } from './services/folders';
import type { ServiceHost } from './services/host';
import { NetworkService } from './services/network';
import { portMethods } from './services/ports';
import { TemporaryService } from './services/temporary';
import { Subscribers } from './subscribers';

/** All that outlives a sandbox, as the socket's server uses it. */
export interface Supervisor extends RunHost {
  subscribers: Subscribers;
  methods: Handlers<Methods>;
  shutDown(reason: string): Promise<void>;
}

/** Wires one workspace's services together, and says which parts each of its sandboxes gets. */
export function createSupervisor(paths: WorkspacePaths, leave: () => Promise<void>): Supervisor {
  let lastPending = '[]';
  const subscribers = new Subscribers(() => core.status());
  const workspace: ServiceHost = {
    paths,
    policy: () => keeper.policy(),
    async reloadPolicy() {
      const pending = JSON.stringify(core.pending());
      if (pending !== lastPending) subscribers.statusChanged();
      lastPending = pending;
      await keeper.reloadPolicy();
    },
    sandbox: () => keeper.sandbox,
    async ensureSandbox(requester) {
      const lease = await keeper.lease(requester, { asItIs: true });
      lease.release();
      return lease.sandbox;
    },
    stopSandbox: (reason, fix) => keeper.stop(reason, fix),
    eraseSandbox: ({ env }) =>
      keeper.whileStopped('it is being reset.', async () => {
        const context = { paths, policy: keeper.policy(), env };
        await eraseLocalFolders(paths);
        await startEmptyNextTime(paths);
        await temporary.forgetKept();
        for (const name of launches.tiersElsewhere()) await (await loadSite(name)).erase(context);
      }),
    runningCommands: () => keeper.sandbox?.commands.list() ?? [],
    commandFor: (execId) => keeper.sandbox?.commands.find(execId),
    record: (event, command) => events.record(event, command),
    broadcast(type, data) {
      subscribers.broadcast(type, data);
      if (type === 'held') events.holdsChanged();
    },
    canAsk: () => subscribers.canAsk,
    async hasSeriousAlert() {
      await keeper.sandbox?.part(WatchPart)?.collect();
      return events.hasSerious();
    },
    log(text) {
      console.error(`${new Date().toISOString()} ${printable(text, 4000)}`);
      subscribers.broadcast('log', { text });
    },
  };

  const policies = new PolicyCache(paths);
  const launches = new LaunchRecord(paths, workspace.log);
  const events = new EventService(workspace, () => files.holds);
  const files = new FolderService(workspace);
  const network = new NetworkService(workspace);
  const temporary = new TemporaryService(workspace);
  const keeper: SandboxKeeper = new SandboxKeeper({
    workspace,
    policies,
    launches,
    createParts(own) {
      const git = createGitSettingsPart(own);
      const gate = new FilesPart(own, files.project, git);
      const folders = new FoldersPart(own, (view) => new FilesPart(view, files.filesOf(view.paths.root), git));
      return [
        new DiskPart(own),
        new WatchPart(own),
        git,
        gate,
        folders,
        new SharedPart(own),
        new ReadablePart(own),
        new ReadCopiesPart(own),
        network.createPart(own, folders.dotenvWith(gate.dotenv)),
        new InstallsPart(own),
        new SystemPart(own),
        new CreationPart(own),
        new PortsPart(own),
        new PathHintsPart(own, () => files.project.heldWorktrees()),
        new EnginePart(own),
        temporary.createPart(),
      ];
    },
    changed: () => subscribers.statusChanged(),
    ended: () => events.flush(),
  });
  const core: CoreService = new CoreService({ workspace, keeper, policies, leave, notes: () => events.notes() });

  return {
    workspace,
    keeper,
    policies,
    subscribers,
    methods: {
      ...core.methods,
      ...events.methods,
      ...files.methods,
      ...network.methods,
      ...portMethods(workspace),
      ...temporary.methods,
      async 'warm.pack'(sibling) {
        // One that is still starting may be waiting for the caller's own answer.
        const { sandbox } = keeper;
        return { packed: !!sandbox?.summary() && (await packForSibling(workspace, sandbox.started, sibling)) };
      },
    },
    async shutDown(reason) {
      await keeper.stop(reason);
      events.flush();
      subscribers.broadcast('status', core.status());
    },
  };
}

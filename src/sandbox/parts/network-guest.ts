import { join } from 'node:path';
import { userHome, type Environment } from '../../base/paths';
import { readFileIfPresent } from '../../base/state-file';
import type { Secret } from '../../network/access/client';
import { configureGuest } from '../../network/proxy/guest';
import { knownHostsFor } from '../../network/known-hosts';
import {
  askpassFile,
  containerTrustFiles,
  needsPublicRoots,
  relaysFor,
  trustFiles,
} from '../../network/sandbox-settings';
import { extraBundles, hostRoots } from '../../network/proxy/tls/trust';
import { guestFiles } from '../../guest-link/messages';
import { CORE } from '../../guest-link/protocol';
import type { NetworkRule, Policy } from '../../policy/types';
import type { StartedGuest } from '../part';

export interface Wanted {
  policy: Policy;
  /** The policy's own and the temporary ones. */
  rules: NetworkRule[];
  /** Presets' rules, for the ports of their registries. */
  presetRules: NetworkRule[];
  secrets: Secret[];
  env: Environment;
}

/** Keeps the guest's listeners and files in step with the rules, and sends only what has changed. */
export class GuestSetup {
  /** What the guest could not set up. */
  problems: string[] = [];
  proxyOnly = false;
  private readonly sent = new Map<string, { state: string; done: Promise<unknown> }>();

  constructor(
    private readonly sandbox: StartedGuest,
    private readonly certificate: string,
  ) {}

  async update({ policy, rules, presetRules, secrets, env }: Wanted): Promise<void> {
    const { sshAgent } = policy.network;
    const network = { relays: relaysFor([...rules, ...presetRules]), hostPorts: policy.ports.host, sshAgent };
    const publicRoots = needsPublicRoots(rules) || policy.ports.host.length > 0;
    const askpass = askpassFile(secrets);
    await Promise.all([
      this.send('network', network, async () => {
        ({ problems: this.problems, proxyOnly: this.proxyOnly } = await configureGuest(this.sandbox.guest, network));
      }),
      this.send('trust', publicRoots, async () =>
        this.put(trustFiles(this.certificate, publicRoots ? await hostRoots(extraBundles(env)) : [])),
      ),
      // The engine reads its roots once, so it gets all that a later rule could need.
      policy.system.docker &&
        this.send('containers', true, async () =>
          this.put(containerTrustFiles(this.certificate, await hostRoots(extraBundles(env)))),
        ),
      secrets.length > 0 && this.send('askpass', askpass, () => this.put(askpass, 0o755)),
      sshAgent && this.send('known hosts', rules, () => this.put(this.knownHosts(rules, env))),
    ]);
  }

  /** `files` are by their path below the sandbox's home. */
  async putInHome(files: Record<string, string>, home = this.sandbox.home): Promise<void> {
    const entries = Object.entries(files).map(([path, text]) => [join(home, path), text]);
    if (entries.length > 0) await this.put(Object.fromEntries(entries));
  }

  /** OpenSSH reads this second file by default, which leaves the first to the sandbox. */
  private knownHosts(rules: NetworkRule[], env: Environment): Record<string, string> {
    const known = readFileIfPresent(join(userHome(env), '.ssh', 'known_hosts'))?.toString() ?? '';
    return { [join(this.sandbox.home, '.ssh', 'known_hosts2')]: knownHostsFor(known, rules) };
  }

  private send(what: string, value: unknown, deliver: () => Promise<unknown>): Promise<unknown> {
    const state = JSON.stringify(value);
    const last = this.sent.get(what);
    if (last?.state === state) return last.done;
    // One after the other, so that an older state never lands last.
    const done = last ? last.done.then(deliver, deliver) : deliver();
    this.sent.set(what, { state, done });
    done.catch(() => this.sent.get(what)?.done === done && this.sent.delete(what));
    return done;
  }

  private put(files: Record<string, string | Buffer>, mode?: number): Promise<unknown> {
    return this.sandbox.guest.call(CORE.put, guestFiles(files, mode));
  }
}

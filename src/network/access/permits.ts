import { spellRule, type Allowed } from '../../policy/rules/rules';
import type { Client } from './client';
import type { SiteRequest } from './decision';
import { refusals } from './refusal';

const PRIVATE_RANK = ['no', 'with-certificate', 'yes'];
const MAX_JOURNALLED_PATH = 512;

interface Permit {
  client: Client;
  attempt: SiteRequest;
  decision: Allowed;
  revoke(): void;
}

/** A query often holds a token, so the journal never has it. */
export function journalledPath({ path }: SiteRequest): string | undefined {
  return path?.split('?', 1)[0]?.slice(0, MAX_JOURNALLED_PATH);
}

/** What is open on the strength of a rule, so that it can end with that rule. */
export class Permits {
  private readonly held = new Set<Permit>();

  /** Returns the release. */
  hold(client: Client, attempt: SiteRequest, decision: Allowed, revoke: () => void): () => void {
    const permit = { client, attempt, decision, revoke };
    this.held.add(permit);
    return () => this.held.delete(permit);
  }

  journal(client: Client, attempt: SiteRequest, { host, port, reason, code, rule }: Allowed): void {
    const request = { method: attempt.method, path: journalledPath(attempt) };
    client.record(
      { kind: 'network', verdict: 'allowed', code, reason, host, port, rule: spellRule(rule), ...request },
      true,
    );
  }

  /** Ends whatever today's rules would not allow on the same terms. */
  review(): void {
    for (const permit of this.held) {
      const { client, attempt, decision: before } = permit;
      const now = client.decide(attempt);
      const stands =
        now.allowed &&
        (before.transport === 'http' || attempt.method !== undefined || now.transport === before.transport) &&
        PRIVATE_RANK.indexOf(now.privateAddress) >= PRIVATE_RANK.indexOf(before.privateAddress);
      if (stands) continue;
      this.held.delete(permit);
      void client.refused(refusals.ruleRemoved(before.host), attempt);
      permit.revoke();
    }
  }
}

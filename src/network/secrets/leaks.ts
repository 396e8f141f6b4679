import { hostMatches } from '../../policy/rules/names';
import type { Secret } from '../access/client';
import { refusals, type Refusal } from '../access/refusal';
import type { Check } from '../proxy/streams';

/** A planted key, and the spellings in which it might leave. */
export interface Decoy {
  path: string;
  spellings: string[];
}

interface Tripwire {
  text: string;
  refusal(): Refusal;
}

export function isHostOf(secret: Secret, host: string): boolean {
  return secret.hosts.some((pattern) => hostMatches(pattern, host));
}

/** Looks for what must not go to one destination: any decoy, and the placeholders that do not belong there. */
export class LeakCheck {
  private readonly tripwires: Tripwire[];

  constructor(host: string, verifiedTls: boolean, decoys: Decoy[], secrets: Secret[]) {
    const stray = secrets.filter((secret) => !secret.masked && (!verifiedTls || !isHostOf(secret, host)));
    this.tripwires = [
      ...decoys.flatMap(({ path, spellings }) =>
        spellings.map((text) => ({ text, refusal: () => refusals.decoy(host, `~/${path}`) })),
      ),
      ...stray.map((secret) => {
        const why = isHostOf(secret, host) ? 'without inspected TLS' : 'which is not one of its sites';
        return { text: secret.placeholder, refusal: () => refusals.strayPlaceholder(host, secret.name, why) };
      }),
    ];
  }

  /** Ignores case, which a host name loses on its way. */
  text(text: string): void {
    const folded = text.toLowerCase();
    const tripped = this.tripwires.find((tripwire) => folded.includes(tripwire.text.toLowerCase()));
    if (tripped) throw tripped.refusal();
  }

  /** A check for one stream, wherever its chunks are cut. */
  stream(): Check {
    const overlap = Math.max(1, ...this.tripwires.map(({ text }) => text.length));
    let tail: Buffer = Buffer.alloc(0);
    return (chunk) => {
      const seam = Buffer.concat([tail, chunk.subarray(0, overlap)]);
      const tripped = this.tripwires.find(({ text }) => chunk.includes(text) || seam.includes(text));
      if (tripped) throw tripped.refusal();
      tail = Buffer.from((chunk.length < overlap ? seam : chunk).subarray(-overlap));
    };
  }
}

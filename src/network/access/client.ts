import type { Environment } from '../../base/paths';
import type { NewEvent } from '../../events/journal/event';
import type { SecretOptions } from '../../policy/openings';
import type { Allowed, Decision } from '../../policy/rules/rules';
import type { LoopbackRequest, SiteRequest, HostService } from './decision';
import type { MaskedSecret, Outcome } from './notices';
import type { Refusal } from './refusal';

/** A key of a .env file, of which the sandbox has a placeholder. */
export interface MaskedKey {
  file: string;
  name: string;
  placeholder: string;
}

export interface Secret extends SecretOptions {
  name: string;
  /** What the sandbox holds in its place. */
  placeholder: string;
  /** Canonical names and `*.` patterns. */
  hosts: string[];
  /** Its placeholder is in a masked .env file, which programs use without knowing where a key may go. */
  masked?: boolean;
  /** Rejects with a `Refusal` when there is none. */
  value(): Promise<string>;
}

/** The command behind one connection: what it may do, and where the outcome goes. The `Judge` provides it. */
export interface Client {
  /** The environment outside that the command was started from. It names the company proxy and extra authorities. */
  env(): Environment;
  /** By the rules as they stand. */
  decide(request: SiteRequest): Decision;
  decideLoopback(request: LoopbackRequest): Decision | HostService;
  /**
   * As `decide`, after waiting for presets to load and perhaps for the user's answer. `carried` is a masked key in the
   * request, which a question about an unlisted site then covers too.
   */
  judge(request: SiteRequest, carried?: MaskedSecret): Promise<Decision>;
  secrets(): Secret[];
  /** The keys of the project's .env files, of which the sandbox has placeholders. */
  maskedKeys(): MaskedKey[];
  /** Puts it to the user whether the request's site may have a masked key. */
  askToSend(secret: MaskedSecret, request: SiteRequest): Promise<Outcome>;
  /** Says something on the command's stderr, unless it has been said. */
  tell(text: string): void;
  /** The `Authorization` of a private registry, for a request that its preset allows. */
  registryCredential(decision: Allowed, method: string, target: string): string | undefined;
  /** The same for a registry of images, which may first have to issue a token. */
  pullToken(decision: Allowed, method: string, target: string): Promise<string | undefined>;
  /** An allowed request was answered with a redirect. */
  redirected(decision: Allowed, location: URL): void;
  /** Journals something allowed. With `grouped`, repeats in one command are only counted. */
  record(event: NewEvent, grouped: boolean): void;
  /** Journals a refusal and tells the command. Gives the explanation for an HTTP answer. */
  refused(refusal: Refusal, request?: SiteRequest): Promise<string>;
}

import type { Environment, WorkspacePaths } from '../../base/paths';
import type { RuleShape } from '../../policy/rules/rules';

export interface PresetContext {
  /** The calling client's environment. */
  env: Environment;
  paths: WorkspacePaths;
  /** No tool is run: only files and earlier answers count. */
  hurried?: boolean;
  /** The text of the apt sources in the sandbox's image, as it was before root could change them. */
  imageSources?(): Promise<string[]>;
  /** Collects the files that were looked for. */
  consulted?: Set<string>;
}

/** What points the tools inside at the user's registries. It holds no credential. */
export interface SandboxSettings {
  env: Record<string, string>;
  /** By their path below the sandbox's home. */
  files: Record<string, string>;
}

/** One place that a tool downloads from. */
export interface Registry {
  /** With no user name or password. */
  url: URL;
  /** The whole value of an Authorization header. */
  authorization?: string;
  /** An image names it, and not the user, so nobody vouches for a private address. */
  ofImage?: boolean;
  /** The same for a registry of images, which may trade it for tokens. Finding it may run the user's helper. */
  login?(): Promise<string | undefined>;
}

export type FetchText = (
  url: string,
  headers?: Record<string, string>,
) => Promise<{ status: number; body: string; headers?: Array<[string, string]> }>;

/** What one preset knows about its tools. */
export interface Ecosystem {
  /** Reads files only: it is on the path of every sandbox's start. */
  settings?(context: PresetContext): Partial<SandboxSettings>;
  registries(context: PresetContext): Registry[] | Promise<Registry[]>;
  /** The read-only requests that the tool makes of one registry. */
  rules(registry: URL): RuleShape[];
  /** The folders that this registry's index sends downloads to. */
  downloads?(registry: URL, get: (url: URL) => Promise<string | undefined>): Promise<URL[]>;
}

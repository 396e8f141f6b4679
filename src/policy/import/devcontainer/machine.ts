import { SECRETIVE } from '../../keys/rows/variables';
import { PROJECT_FOLDER, REFERENCE, sandboxVariable } from '../../references';
import { POLICY_VERSION, type PolicyDocument } from '../../schema';
import type { PresetName } from '../../values';
import { filled, type Draft } from '../draft';
import { calls } from './shell';

const PRESET_PROGRAMS: [PresetName, string][] = [
  ['apt', 'apt|apt-get'],
  ['npm', 'npm|npx|yarn|pnpm|corepack|bun'],
  ['pip', 'pip3?|pipx|uv|poetry|pipenv|pdm'],
  ['conda', 'conda|mamba|micromamba'],
  ['cargo', 'cargo'],
  ['go', 'go (?:install|get|mod|build)'],
  ['maven', String.raw`mvn|gradle|\./mvnw|\./gradlew`],
];

const NOT_FOR_A_SANDBOX: [RegExp, string][] = [
  [
    /^(?:HOME|USER|LOGNAME|BULKHEAD_\w+|(?:https?|all|no)_proxy|SSL_CERT_\w+|NODE_EXTRA_CA_CERTS|\w+_CA_BUNDLE)$/i,
    'The sandbox sets this itself.',
  ],
  [
    /^(?:DOCKER_HOST|SSH_AUTH_SOCK|DISPLAY|WAYLAND_DISPLAY|PULSE_SERVER|DBUS_SESSION_BUS_ADDRESS)$/,
    'It names a socket of your computer, and none is mounted.',
  ],
  [
    /^(?:GOPATH|GOBIN|CARGO_HOME|BUNDLE_APP_CONFIG|npm_config_prefix)$/i,
    "What commands install goes to the sandbox's home, since the image is read-only.",
  ],
];

/** What a dev container asks for, as far as a policy can say it. */
export class Machine {
  private image?: string;
  private readonly lines = { setup: [] as string[], onCreate: [] as string[] };
  private readonly variables = new Map<string, string>();
  private readonly passed = new Set<string>();
  private readonly homes = new Set<string>();
  private readonly ports = new Set<number>();

  constructor(
    readonly draft: Draft,
    private readonly mountedAt: string,
  ) {}

  /** In a sandbox the project has the path that it has outside, and not the dev container's. */
  inProject(text: string): string {
    const path = new RegExp(String.raw`(?<![\w./}~-])${this.mountedAt.replace(/\W/g, '\\$&')}(?![\w.-])`, 'g');
    return this.mountedAt === '/' ? text : text.replace(path, () => PROJECT_FOLDER);
  }

  /** The image's account for its commands. The user takes its place, with another home. */
  standsForUser(account: string): void {
    this.homes.add(`/home/${account}`);
  }

  inOwnHome(text: string, home: string): string {
    return text.replace(/(?<![\w./}])\/home\/[\w.-]+/g, (path) => (this.homes.has(path) ? home : path));
  }

  useImage(setting: string, image: string): void {
    // In a policy that word stands for the user's own tools.
    const named = image === 'host' ? 'host:latest' : image;
    if (this.draft.fits(setting, { image: named })) this.image = named;
  }

  run(setting: string, key: 'setup' | 'onCreate', line: string): boolean {
    if (!this.draft.fits(setting, { system: { [key]: [line] } })) return false;
    this.lines[key].push(line);
    if (key === 'onCreate' && calls(line, 'sudo')) {
      this.draft.skip(
        `sudo, in ${setting}`,
        'Privileges are never taken. For sudo in the sandbox, set "system.admin".',
      );
    }
    return true;
  }

  /** A value's references to variables that were set before it are resolved here. */
  set(setting: string, name: string, value: string): void {
    const known = (whole: string, other = ''): string => this.variables.get(other) ?? whole;
    const resolved = this.inOwnHome(this.inProject(value), sandboxVariable('HOME')).replace(REFERENCE, known);
    if (!this.admits(setting, name) || !this.draft.fits(setting, { env: { set: { [name]: resolved } } })) return;
    this.passed.delete(name);
    this.variables.set(name, resolved);
  }

  unset(name: string): void {
    this.variables.delete(name);
    this.passed.delete(name);
  }

  pass(setting: string, name: string): void {
    this.unset(name);
    if (SECRETIVE.test(name)) this.leaveSecret(setting);
    else if (this.admits(setting, name) && this.draft.fits(setting, { env: { pass: [name] } })) this.passed.add(name);
  }

  leaveSecret(setting: string): void {
    this.draft.skip(setting, 'It may be a secret of yours. List it under "secrets", with the sites that may get it.');
  }

  publish(setting: string, port: number): void {
    if (this.draft.fits(setting, { ports: { publish: [port] } })) this.ports.add(port);
  }

  finish(): PolicyDocument {
    const script = Object.values(this.lines).flat().join('\n');
    if (script) {
      this.draft.skip(
        'its open network',
        'Its commands get presets for the package managers that they name. Other sites need a rule.',
      );
    }
    const presets = PRESET_PROGRAMS.flatMap(([preset, programs]) => (calls(script, programs) ? preset : []));
    return filled({
      version: POLICY_VERSION,
      image: this.image,
      network: filled({ presets }),
      env: filled({ pass: [...this.passed], set: Object.fromEntries(this.variables) }),
      ports: filled({ publish: [...this.ports] }),
      system: filled(this.lines),
    });
  }

  private admits(setting: string, name: string): boolean {
    const reason = NOT_FOR_A_SANDBOX.find(([names]) => names.test(name))?.[1];
    if (reason) this.draft.skip(setting, reason);
    return !reason;
  }
}

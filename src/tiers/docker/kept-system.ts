// What root made of an image, as the engine keeps it. A setup's result is an image, with one tag for each workspace
// that uses it, so that it goes with the last of them. What `sudo` changed stays in the stopped container.
import { readFileSync } from 'node:fs';
import type { Readable } from 'node:stream';
import type Docker from 'dockerode';
import { shortHash } from '../../base/paths';
import { GUEST_PATH } from '../../guest-link/protocol/constants';
import { guestProgram } from '../guest-program';
import { setupNeeded } from '../system';
import { ignoreMissing, statusOf, type Engine } from './engine';
import { archive, SANDBOX_REPOSITORY } from './image';
import { followToEnd } from './pull';

const SETUPS = 'bulkhead-setup';
const SYSTEMS = 'bulkhead-system';
/** The image that a kept container's changes were made to. */
const ORIGIN_LABEL = 'dev.bulkhead.origin';
/** Stands for all the settings that a kept container was made with. */
const SETTINGS_LABEL = 'dev.bulkhead.settings';

export class KeptSystem {
  readonly containerName: string;
  private readonly docker: Docker;

  constructor(
    private readonly engine: Engine,
    private readonly owner: string,
  ) {
    this.docker = engine.docker;
    this.containerName = `bulkhead-${owner}-system`;
  }

  /** The id of the setup's result, from any workspace that has it. */
  async adoptSetup(name: string): Promise<string> {
    const tag = `${name}-${this.owner}`;
    const own = await this.idOf(`${SETUPS}:${tag}`);
    if (own) return own;
    const [found] = await this.docker.listImages({ filters: { reference: [`${SETUPS}:${name}-*`] } });
    if (!found) throw setupNeeded();
    await this.docker.getImage(found.Id).tag({ repo: SETUPS, tag });
    await this.untag(`${SETUPS}:*-${this.owner}`, tag);
    return found.Id;
  }

  /** `files` is for a runtime that keeps a container's changes to itself. */
  async keepSetup(name: string, from: { container: Docker.Container } | { files: Readable }): Promise<void> {
    const tag = `${name}-${this.owner}`;
    if ('container' in from) await from.container.commit({ repo: SETUPS, tag });
    else await followToEnd(this.docker, await this.docker.importImage(from.files, { repo: `${SETUPS}:${tag}` }));
    await this.untag(`${SETUPS}:*-${this.owner}`, tag);
  }

  /**
   * The last container, while its settings still fit. Otherwise a new one with the last one's changes, unless those
   * were made to another `origin`. `plan` gives the settings of a container on a given image.
   */
  async container(
    origin: string,
    plan: (image: string) => Promise<Docker.ContainerCreateOptions>,
  ): Promise<{ container: Docker.Container; dropped: boolean }> {
    const tag = `${this.owner}-${shortHash(origin)}`;
    const planned = async (): Promise<Docker.ContainerCreateOptions & { Labels: Record<string, string> }> => {
      const options = await plan((await this.idOf(`${SYSTEMS}:${tag}`)) ?? origin);
      const labels = { [ORIGIN_LABEL]: origin, [SETTINGS_LABEL]: shortHash(JSON.stringify(options)) };
      return { ...options, name: this.containerName, Labels: { ...options.Labels, ...labels } };
    };
    let options = await planned();
    const found = await this.docker.getContainer(this.containerName).inspect().catch(ignoreMissing);
    const fits = (label: string): boolean => found?.Config.Labels[label] === options.Labels[label];
    const dropped = Boolean(found) && !fits(ORIGIN_LABEL);
    if (found) {
      const last = this.docker.getContainer(found.Id);
      await halt(last);
      if (!dropped && fits(SETTINGS_LABEL)) return { container: await this.withOwnGuest(last), dropped };
      if (!dropped) {
        await last.commit({ repo: SYSTEMS, tag });
        options = await planned();
      }
      await last.remove({ force: true, v: true });
    }
    await this.untag(`${SYSTEMS}:${this.owner}-*`, tag);
    return { container: await this.docker.createContainer(options), dropped };
  }

  async erase(): Promise<void> {
    const { owner } = this;
    await this.docker.getContainer(this.containerName).remove({ force: true, v: true }).catch(ignoreMissing);
    for (const pattern of [`${SANDBOX_REPOSITORY}:${owner}-*`, `${SYSTEMS}:${owner}-*`, `${SETUPS}:*-${owner}`]) {
      await this.untag(pattern);
    }
  }

  /** Root may have replaced the guest, which is what proves the tier at the next start. */
  private async withOwnGuest(container: Docker.Container): Promise<Docker.Container> {
    const content = readFileSync(guestProgram(this.engine.info.Architecture));
    const entries = [
      { name: '.bulkhead', type: 'directory' as const },
      { name: GUEST_PATH.slice(1), mode: 0o755, content },
    ];
    await container.putArchive(archive(entries), { path: '/' });
    return container;
  }

  private async idOf(image: string): Promise<string | undefined> {
    return (await this.docker.getImage(image).inspect().catch(ignoreMissing))?.Id;
  }

  /** An image's layers stay for as long as another tag or a container needs them. */
  private async untag(pattern: string, except?: string): Promise<void> {
    const images = await this.docker.listImages({ filters: { reference: [pattern] } });
    // Some engines list all of a matching image's tags, and Podman puts a registry in front.
    const matches = new RegExp(`(^|/)${pattern.replace('*', '.*')}$`);
    const tags = images.flatMap(({ RepoTags }) => RepoTags ?? []).filter((tag) => matches.test(tag));
    for (const tag of tags.filter((each) => !each.endsWith(`:${except}`))) {
      await this.docker.getImage(tag).remove({ force: true }).catch(ignoreMissing);
    }
  }
}

/** Ends a container's processes, and keeps its files. */
export async function halt(container: Docker.Container): Promise<void> {
  await container
    .stop({ t: 0 })
    .catch((error: unknown) => (statusOf(error) === 304 ? undefined : ignoreMissing(error)));
}

import { printable } from '../base/text';
import { placesOf, type SecretPlace } from './values';

export interface SecretOptions {
  in?: SecretPlace[];
  otherCredentials?: 'block' | 'allow';
}

interface Opened {
  network: { unlisted: string };
  secrets: Record<string, SecretOptions & { hosts: string[] }>;
}

/** What commands may do under each value of `network.unlisted` that opens the web. */
export const OPEN_WEB = {
  read: 'read any public site, so your code and data can leave: a URL carries whatever is put in it',
  allow: 'send any request to any public site, so your code and data can leave',
};

export function isOpenWeb(unlisted: string): unlisted is keyof typeof OPEN_WEB {
  return Object.hasOwn(OPEN_WEB, unlisted);
}

/** The protections that a policy gives up, for `status`. */
export function openingsOf({ network: { unlisted }, secrets }: Opened): string[] {
  const web = isOpenWeb(unlisted) ? [`network.unlisted is "${unlisted}": commands can ${OPEN_WEB[unlisted]}.`] : [];
  return [...web, ...Object.entries(secrets).flatMap(([name, secret]) => risksOf(name, secret))];
}

/** What `status` says of the folders under each key of `files`. */
const FOLDERS = {
  write: 'Commands may also change, with review and undo',
  read: 'Commands may also read',
  share: 'Shared live, with no review and no undo',
  show: 'Commands can read the secrets in',
};

/** One sentence, or none for no folders. */
export function wordFolders(key: keyof typeof FOLDERS, folders: string[]): string[] {
  return folders.length > 0 ? [`${FOLDERS[key]}: ${folders.map((folder) => printable(folder, 200)).join(', ')}.`] : [];
}

/** For `status` while no sandbox runs. In direct mode all of the project is live. */
export function foldersOf(files: Record<keyof typeof FOLDERS, string[]> & { mode: string }): string[] {
  const keys = Object.keys(FOLDERS) as (keyof typeof FOLDERS)[];
  return keys.flatMap((key) => (key === 'share' && files.mode === 'direct' ? [] : wordFolders(key, files[key])));
}

/** A sentence for each thing that a secret's options give up. */
export function risksOf(name: string, secret: Opened['secrets'][string]): string[] {
  const sites = secret.hosts.join(', ');
  const inUrl = placesOf(secret).filter((place) => place !== 'header');
  return [
    inUrl.length > 0 && `${name} is put into a URL's ${inUrl.join(' and ')}, which ${sites} may log or make public.`,
    secret.otherCredentials === 'allow' &&
      `Credentials other than ${name} may go to ${sites}, so data can leave to any account there.`,
  ].filter((risk) => risk !== false);
}

/** In a few words, the options that are not at their defaults. */
export function spellOptions(secret: SecretOptions): string[] {
  const places = placesOf(secret).join(', ');
  return [
    ...(places === 'header' ? [] : [`in ${places}`]),
    ...(secret.otherCredentials === 'allow' ? ['other credentials allowed'] : []),
  ];
}

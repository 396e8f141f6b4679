import gt from 'semver/functions/gt';
import valid from 'semver/functions/valid';

export function isVersion(text: string): boolean {
  return valid(text) !== null;
}

export function isNewer(version: string, than: string): boolean {
  return isVersion(version) && isVersion(than) && gt(version, than);
}

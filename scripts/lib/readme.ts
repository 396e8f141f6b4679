/**
 * The Marketplace and the editor show only pictures at a full address, which vsce makes from the manifest's
 * `repository`. With none, a picture would be a broken one.
 */
export function readmeForStore(readme: string, hasRepository: boolean): string {
  return hasRepository ? readme : readme.replace(/^!\[.*\]\((?!https:).*\)\n+/gm, '');
}

export const TITLES = {
  tiers: 'Isolation Tiers',
  policy: 'Sandbox Policy',
  review: 'Review Policy',
  import: 'Import Policy',
  activity: 'Sandbox Activity',
};

/** Each layer's tab in the editor. All three files are named `policy.jsonc`. */
export const POLICY_TABS = {
  user: 'My Policy: All Projects',
  project: 'Project Policy',
  workspace: 'My Policy: This Folder',
};

/** A policy that has no file yet is opened under this scheme, with the path that the file will have. */
export const NEW_FILE_SCHEME = 'bulkhead-policy';

export type PageName = keyof typeof TITLES;

/** The policy editor is a custom editor. The other pages are plain panels. */
export type PanelName = Exclude<PageName, 'policy'>;

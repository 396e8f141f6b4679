// What every tier puts below `/etc`, so that Firefox trusts the gateway. It takes an authority only from a policy, and
// outside its own tests no variable can name that policy's file.
import { RUN_FOLDER } from './protocol/constants';

export const AUTHORITY_FILE = `${RUN_FOLDER}/network/authority.pem`;
export const FIREFOX_POLICY = 'firefox/policies/policies.json';
export const BROWSER_FILES = {
  [FIREFOX_POLICY]: JSON.stringify({ policies: { Certificates: { Install: [AUTHORITY_FILE] } } }),
};

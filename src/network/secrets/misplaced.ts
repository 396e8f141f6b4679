import { placesOf, SECRET_PLACES } from '../../policy/values';
import type { Secret } from '../access/client';
import { basicParts } from '../proxy/http/headers';
import type { Filled } from './broker';
import { partsOf } from './urls';

/** Why a site may have refused a request: a placeholder went as it was, in a part that its secret's rule leaves out. */
export function misplacedIn({ target, headers }: Filled, secrets: Secret[], host: string): string | undefined {
  const header = headers.map(([, value]) => basicParts(value)?.join(':') ?? value).join('\n');
  const parts = { header, ...partsOf(target) };
  for (const secret of secrets) {
    const places = placesOf(secret);
    const place = SECRET_PLACES.find((each) => !places.includes(each) && parts[each].includes(secret.placeholder));
    if (!place) continue;
    const wanted = JSON.stringify([...places, place]).replaceAll(',', ', ');
    return (
      `${host} got the placeholder of ${secret.name}, since the real value is not put into a request's ${place}. ` +
      `If it belongs there, ask the user to give that secret "in": ${wanted} in the policy.`
    );
  }
  return undefined;
}

import { inspect } from 'node:util';

/**
 * For a listener that the guest's word sets off and that nobody waits for. Its exception is a fault of the host's: it is
 * logged as that, and never reaches the code that judges the guest.
 */
export function loggingFaults<Data>(
  what: string,
  listener: (data: Data) => void,
  log: (text: string) => void = console.error,
): (data: Data) => void {
  return (data) => {
    try {
      listener(data);
    } catch (error) {
      log(`Bulkhead failed to handle ${what}: ${inspect(error)}`);
    }
  };
}

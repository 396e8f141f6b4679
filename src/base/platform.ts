import { BulkheadError } from './errors';

export function assertNotWindows(): void {
  if (process.platform === 'win32') {
    throw new BulkheadError('Bulkhead does not run on Windows itself.', 'Open the folder in WSL and run it there.');
  }
}

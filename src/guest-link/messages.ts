import type { GuestFile, GuestProcess } from './protocol';

/** The form of an event's `process` field. */
export function describeProcess({ chain }: GuestProcess): string {
  return chain.join(' ← ');
}

/** The request of `CORE.put`. */
export function guestFiles(files: Record<string, string | Uint8Array>, mode = 0o644): { files: GuestFile[] } {
  return {
    files: Object.entries(files).map(([path, data]) => ({ path, content: Buffer.from(data).toString('base64'), mode })),
  };
}

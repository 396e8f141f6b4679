// The one definition of what the host and the guest say to each other. After a change here, `npm run protocol` writes
// the guest's side of it.
export * from './constants';
export * from './core';
export type { CallRoute, GuestEvent, StreamRoute } from './define';
export * from './engine';
export * from './exec';
export * from './files';
export * from './network';
export * from './paths';
export * from './pod';
export * from './read-copies';
export * from './system';
export * from './temporary';
export * from './warm';
export * from './watch';

// Clients import only types from this folder: they are on the path of every command, and must not load zod.
import { CORE_METHODS, type CoreNotices } from './core';
import type { Signatures } from './define';
import { EVENT_METHODS, type EventNotices } from './events';
import { FILE_METHODS, type FileNotices } from './files';
import type { HintNotices } from './hints';
import { NETWORK_METHODS, type NetworkNotices } from './network';
import { PORT_METHODS, type PortNotices } from './ports';
import { TEMPORARY_METHODS } from './temporary';
import { WARM_METHODS } from './warm';

export const METHODS = {
  ...CORE_METHODS,
  ...EVENT_METHODS,
  ...FILE_METHODS,
  ...NETWORK_METHODS,
  ...PORT_METHODS,
  ...TEMPORARY_METHODS,
  ...WARM_METHODS,
};

export type Methods = Signatures<typeof METHODS>;
export type Notices = CoreNotices & EventNotices & FileNotices & HintNotices & NetworkNotices & PortNotices;

export type MethodName = keyof Methods;
export type Notice = { [Type in keyof Notices]: { type: Type; data: Notices[Type] } }[keyof Notices];

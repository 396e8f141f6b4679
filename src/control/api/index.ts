import type { CoreMethods, CoreNotices } from './core';
import type { EventMethods, EventNotices } from './events';
import type { FileMethods, FileNotices } from './files';
import type { NetworkMethods, NetworkNotices } from './network';
import type { PortMethods, PortNotices } from './ports';

export type Methods = CoreMethods & EventMethods & FileMethods & NetworkMethods & PortMethods;
export type Notices = CoreNotices & EventNotices & FileNotices & NetworkNotices & PortNotices;

export type MethodName = keyof Methods;
export type Notice = { [Type in keyof Notices]: { type: Type; data: Notices[Type] } }[keyof Notices];

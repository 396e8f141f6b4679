import { grants } from '../collections';
import { port } from '../formats';

export const PORTS = {
  'ports.publish': grants({
    label: 'Published ports',
    help: 'Servers in the sandbox that you can open from this machine, on loopback only.',
    hover: 'Servers inside that this machine may reach.',
    noun: 'published port',
    example: '3000',
    empty: 'No port is always published.',
    item: port,
    added: (port) => ['low', `Let the sandbox serve port ${port} on your machine's loopback.`],
    restart: false,
  }),
  'ports.host': grants({
    label: 'Ports of this machine',
    help: 'Services on this machine that commands may reach, such as a database.',
    hover: 'Services on this machine that the sandbox may reach.',
    noun: 'port of this machine',
    example: '5432',
    empty: 'No service of this machine is reachable.',
    item: port,
    added: (port) => ['high', `Let commands reach the service on port ${port} of your machine.`],
    restart: false,
  }),
};

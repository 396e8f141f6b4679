import { grants } from '../collections';
import { port } from '../formats';

export const PORTS = {
  'ports.publish': grants({
    label: 'Published ports',
    help: 'Servers in the sandbox that you can open at localhost on your computer. Nobody else on your network can.',
    hover: 'Servers inside that your computer may reach.',
    noun: 'published port',
    example: '3000',
    empty: 'No port is always published.',
    item: port,
    added: (port) => ['low', `Let the sandbox serve localhost:${port} on your computer.`],
    restart: false,
  }),
  'ports.host': grants({
    label: 'Ports on your computer',
    help: 'Services on your computer that commands may reach, such as a database.',
    hover: 'Services on your computer that the sandbox may reach.',
    noun: 'port on your computer',
    example: '5432',
    empty: 'No service on your computer is reachable.',
    item: port,
    added: (port) => ['high', `Let commands reach the service on port ${port} of your computer.`],
    restart: false,
  }),
};

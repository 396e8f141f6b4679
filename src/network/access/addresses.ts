import ipaddr from 'ipaddr.js';
import { networkInterfaces } from 'node:os';

/** `host` is this machine itself. `forbidden` is link-local, a metadata service, or no single computer at all. */
export type AddressClass = 'public' | 'private' | 'host' | 'forbidden';

type Address = ipaddr.IPv4 | ipaddr.IPv6;

const ranges = (...cidrs: string[]): [Address, number][] => cidrs.map((cidr) => ipaddr.parseCIDR(cidr));

const DOCUMENTATION = ranges('192.0.2.0/24', '198.51.100.0/24', '203.0.113.0/24', '2001:db8::/32');

/** The first row that matches decides. */
const CLASSES: [AddressClass, [Address, number][]][] = [
  // Metadata services outside the link-local range: Alibaba, Azure, Oracle, and those of AWS and Google on IPv6.
  [
    'forbidden',
    ranges('100.100.100.200/32', '168.63.129.16/32', '192.0.0.192/32', 'fd00:ec2::/32', 'fd20:ce::254/128'),
  ],
  // Link-local, multicast, reserved and broadcast; Teredo and local NAT64, whose real target cannot be told.
  ['forbidden', ranges('169.254.0.0/16', '224.0.0.0/3', 'fe80::/10', '2001::/32', '64:ff9b:1::/48')],
  // A connection to the unspecified address reaches loopback.
  ['host', ranges('127.0.0.0/8', '0.0.0.0/8', '::/127')],
  ['private', ranges('10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10', 'fc00::/7', 'fec0::/10')],
  // Protocol assignments, and the benchmarking range that VPN clients hand out.
  ['private', ranges('192.0.0.0/24', '198.18.0.0/15')],
  ['public', ranges('0.0.0.0/0', '2000::/3')],
];

/** IPv6 ranges that carry an IPv4 address, and the byte at which it starts: mapped, translated, NAT64 and 6to4. */
const CARRIERS: [[Address, number][], number][] = [
  [ranges('::ffff:0:0/96', '::ffff:0:0:0/96', '64:ff9b::/96'), 12],
  [ranges('2002::/16'), 2],
];

/** `own` holds this machine's addresses. */
export function classifyAddress(text: string, own: string[]): AddressClass {
  if (!ipaddr.isValid(text)) return 'forbidden';
  const address = unwrap(ipaddr.parse(text));
  const found = CLASSES.find(([, rows]) => within(address, rows))?.[0] ?? 'forbidden';
  const isOwn = own.some((other) => String(unwrap(ipaddr.parse(other))) === String(address));
  return isOwn && found !== 'forbidden' ? 'host' : found;
}

/** A documentation address on the loopback interface is a stand-in for a server elsewhere, and is left out. */
export function ownAddresses(): string[] {
  return Object.values(networkInterfaces())
    .flatMap((entries) => entries ?? [])
    .filter(({ address, internal }) => !(internal && within(ipaddr.parse(address), DOCUMENTATION)))
    .map(({ address }) => address);
}

export function isInRange(address: string, cidr: string): boolean {
  return ipaddr.isValid(address) && ipaddr.isValidCIDR(cidr) && within(ipaddr.parse(address), ranges(cidr));
}

function unwrap(address: Address): Address {
  const start = CARRIERS.find(([rows]) => within(address, rows))?.[1];
  return start === undefined ? address : ipaddr.fromByteArray(address.toByteArray().slice(start, start + 4));
}

function within(address: Address, rows: [Address, number][]): boolean {
  return rows.some(([base, bits]) => base.kind() === address.kind() && address.match(base, bits));
}

// Chromium takes extra authorities from NSS alone, whose store is a SQLite file. Node 20 has no SQLite, and loading one
// would slow each start, so the two rows are laid out here by SQLite's documented file format.
import { createHash, X509Certificate } from 'node:crypto';

const PAGE_BYTES = 4096;
const FILE_HEADER_BYTES = 100;
const TABLE_LEAF = 0x0d;

/** PKCS #11's attributes and NSS's own. Each is a column, named by its number. */
const COLUMN = {
  class: 'a0',
  token: 'a1',
  private: 'a2',
  label: 'a3',
  value: 'a11',
  certificateType: 'a80',
  issuer: 'a81',
  serial: 'a82',
  subject: 'a101',
  keyId: 'a102',
  email: 'ace534352',
  forServers: 'ace536358',
  forClients: 'ace536359',
  forCode: 'ace53635a',
  forEmail: 'ace53635b',
  stepUp: 'ace536360',
  sha1: 'ace5363b4',
  md5: 'ace5363b5',
};
const NSS = { certificate: 1, x509: 0, trust: 0xce534353, trustedAuthority: 0xce534352, mustVerify: 0xce534353 };

type Attributes = Partial<Record<keyof typeof COLUMN, Buffer>>;
type Value = Buffer | string | number | undefined;

/** A `cert9.db` that trusts one self-signed authority, in PEM, for servers and nothing else. */
export function nssCertificateStore(authority: string): Buffer {
  const der = new X509Certificate(authority).raw;
  const [signed] = derChildren(der);
  const [, serial, , issuer, , subject] = derChildren(signed ?? der);
  const [yes, no] = [Buffer.of(1), Buffer.of(0)];
  const shared = { token: yes, private: no, label: Buffer.from('Bulkhead sandbox'), issuer, serial };
  const objects: Attributes[] = [
    { ...shared, class: word(NSS.certificate), certificateType: word(NSS.x509), value: der, subject },
    {
      ...shared,
      class: word(NSS.trust),
      forServers: word(NSS.trustedAuthority),
      forClients: word(NSS.mustVerify),
      forCode: word(NSS.mustVerify),
      forEmail: word(NSS.mustVerify),
      stepUp: no,
      sha1: createHash('sha1').update(der).digest(),
    },
  ];
  const names = Object.keys(COLUMN) as (keyof typeof COLUMN)[];
  const rows = objects.map((object, index) => [index + 1, ...names.map((name) => object[name])]);
  return sqliteFile('nssPublic', ['id', ...Object.values(COLUMN)], rows);
}

/** A `pkcs11.txt` that opens the store in `folder` beside the user's own, which stays free for their certificates. */
export function nssModules(folder: string): string {
  return [
    'library=libsoftokn3.so',
    'name=Bulkhead',
    `parameters=configdir='sql:${folder}' tokenDescription='Bulkhead' flags=readOnly,noKeyDB,noModDB`,
    '\n',
  ].join('\n');
}

/** The elements of a DER sequence, each with its tag and length. */
function derChildren(sequence: Buffer): Buffer[] {
  const extentAt = (start: number): { body: number; end: number } => {
    const first = sequence.readUInt8(start + 1);
    const lengthBytes = first < 0x80 ? 0 : first - 0x80;
    const body = start + 2 + lengthBytes;
    return { body, end: body + (lengthBytes ? sequence.readUIntBE(start + 2, lengthBytes) : first) };
  };
  const children: Buffer[] = [];
  for (let at = extentAt(0).body; at < sequence.length; at = extentAt(at).end) {
    children.push(sequence.subarray(at, extentAt(at).end));
  }
  return children;
}

function word(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** A database of two pages: the schema, and one table. */
function sqliteFile(table: string, columns: string[], rows: Value[][]): Buffer {
  const schema = page([['table', table, table, 2, `CREATE TABLE ${table} (${columns.join(', ')})`]], FILE_HEADER_BYTES);
  schema.write('SQLite format 3\0');
  schema.writeUInt16BE(PAGE_BYTES, 16);
  // A rollback journal, no reserved bytes, and three fractions that the format fixes.
  schema.set([1, 1, 0, 64, 32, 32], 18);
  const [schemaFormat, utf8] = [4, 1];
  schema.writeUInt32BE(schemaFormat, 44);
  schema.writeUInt32BE(utf8, 56);
  return Buffer.concat([schema, page(rows, 0)]);
}

/** Cells fill a page from its end, and are listed after its header. */
function page(rows: Value[][], header: number): Buffer {
  const bytes = Buffer.alloc(PAGE_BYTES);
  let start = PAGE_BYTES;
  for (const [index, row] of rows.entries()) {
    const payload = record(row);
    const cell = Buffer.concat([varint(payload.length), varint(index + 1), payload]);
    bytes.set(cell, (start -= cell.length));
    bytes.writeUInt16BE(start, header + 8 + 2 * index);
  }
  bytes.writeUInt8(TABLE_LEAF, header);
  bytes.writeUInt16BE(rows.length, header + 3);
  bytes.writeUInt16BE(start, header + 5);
  return bytes;
}

/** Each value's type, which for text and bytes includes the length, and then the values. */
function record(row: Value[]): Buffer {
  const fields = row.map((value): [type: number, bytes: Buffer] => {
    if (value === undefined) return [0, Buffer.of()];
    if (typeof value === 'number') return [4, word(value)];
    const bytes = Buffer.from(value);
    return [bytes.length * 2 + (typeof value === 'string' ? 13 : 12), bytes];
  });
  const types = Buffer.concat(fields.map(([type]) => varint(type)));
  return Buffer.concat([varint(types.length + 1), types, ...fields.map(([, bytes]) => bytes)]);
}

/** Two bytes hold every number that fits a page. */
function varint(value: number): Buffer {
  return value < 0x80 ? Buffer.of(value) : Buffer.of(0x80 | (value >> 7), value & 0x7f);
}

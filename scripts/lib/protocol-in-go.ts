import * as z from 'zod';
import * as sandbox from '../../src/guest-link/protocol';
import { anyJson, base64, empty, int64, port } from '../../src/guest-link/protocol/define';
import * as microvm from '../../src/guest-link/protocol/microvm';
import * as probe from '../../src/guest-link/protocol/probe';

export const GENERATED_FILE = 'guest/protocol/generated.go';

const PREAMBLE = `// Code generated from src/guest-link/protocol by \`npm run protocol\`. DO NOT EDIT.

package protocol

import "encoding/json"`;

const INITIALISMS = /(Id|Uid|Gid|Ssh|Sni|Kvm|Cpu|Api|Vmm|Vm|Abi|Http)(?=s?($|[A-Z\d]))/g;

const PLAIN_TYPES = new Map<z.core.$ZodType, string>([
  [empty, 'struct{}'],
  [port, 'uint16'],
  [int64, 'int64'],
  [base64, '[]byte'],
  [anyJson, 'json.RawMessage'],
]);

type Route = sandbox.CallRoute | sandbox.StreamRoute | sandbox.GuestEvent;

const definitions: Array<[string, unknown]> = [sandbox, microvm, probe]
  .flatMap((module) => Object.entries(module))
  .sort(([a], [b]) => (a.toLowerCase() < b.toLowerCase() ? -1 : 1));

/** `ssh-agent`, `SSH_AGENT` and `sshAgent` all give `SSHAgent`. */
function goName(...names: string[]): string {
  return names
    .flatMap((name) => (name === name.toUpperCase() ? name.toLowerCase() : name).split(/[-_]/))
    .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
    .join('')
    .replace(INITIALISMS, (letters) => letters.toUpperCase());
}

/** `port.min(1)` is still a port. */
function plainType(schema: z.core.$ZodType | undefined): string | undefined {
  return schema && (PLAIN_TYPES.get(schema) ?? plainType(schema._zod.parent));
}

function goType(schema: z.core.$ZodType): string {
  const plain = plainType(schema);
  if (plain) return plain;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) {
    const inner = schema.unwrap();
    return `${inner instanceof z.ZodObject ? '*' : ''}${goType(inner)}`;
  }
  if (schema instanceof z.ZodString || schema instanceof z.ZodEnum) return 'string';
  if (schema instanceof z.ZodBoolean) return 'bool';
  if (schema instanceof z.ZodNumber) return 'int';
  if (schema instanceof z.ZodArray) return `[]${goType(schema.element)}`;
  if (schema instanceof z.ZodRecord) return `map[string]${goType(schema.valueType)}`;
  const name = schema instanceof z.ZodObject && definitions.find(([, value]) => value === schema)?.[0];
  if (!name) throw new Error(`A schema of type ${schema._zod.def.type} has no Go type. An object must be exported.`);
  return goName(name);
}

function struct(name: string, shape: z.ZodRawShape): string {
  const fields = Object.entries(shape).map(([key, field]) => {
    const omits = field instanceof z.ZodOptional || field instanceof z.ZodDefault;
    return `${goName(key)} ${goType(field)} \`json:"${key}${omits ? ',omitempty' : ''}"\``;
  });
  return `type ${goName(name)} struct {\n${fields.join('\n')}\n}`;
}

function constants(name: string, values: object): string {
  const lines = Object.entries(values).map(([key, value]) => `${goName(name, key)} = ${JSON.stringify(value)}`);
  return `const (\n${lines.join('\n')}\n)`;
}

/** Go has no unions, so one struct has every member's fields. */
function union(name: string, { def, options }: z.ZodDiscriminatedUnion): string {
  const shapes = options.map((option) => (option as z.ZodObject).shape);
  const tags = shapes.map((shape) => (shape[def.discriminator] as z.ZodEnum).enum);
  const merged = <T extends object>(parts: T[]): T => Object.assign({}, ...parts) as T;
  return `${struct(name, merged(shapes))}\n\n${constants(goName(name, def.discriminator), merged(tags))}`;
}

function route(definition: Route): string {
  if ('type' in definition) return `Event[${goType(definition.data)}]{"${definition.type}"}`;
  if ('params' in definition) return `Stream[${goType(definition.params)}]{"${definition.path}"}`;
  return `Call[${goType(definition.request)}, ${goType(definition.answer)}]{"${definition.path}"}`;
}

function declaration(name: string, value: unknown): string | undefined {
  if (value instanceof z.ZodObject) return struct(name, value.shape);
  if (value instanceof z.ZodDiscriminatedUnion) return union(name, value);
  if (value instanceof z.ZodEnum) return constants(name, value.enum);
  if (value instanceof z.ZodType) return undefined;
  if (typeof value !== 'object' || value === null) return `const ${goName(name)} = ${JSON.stringify(value)}`;
  const members = Object.entries(value as Record<string, Route>);
  if (members.some(([, member]) => typeof member !== 'object')) return constants(name, value);
  return `var (\n${members.map(([key, member]) => `${goName(name, key)} = ${route(member)}`).join('\n')}\n)`;
}

/** Every export of the protocol as Go source, before gofmt has lined it up. */
export function protocolInGo(): string {
  return `${[PREAMBLE, ...definitions.flatMap(([name, value]) => declaration(name, value) ?? [])].join('\n\n')}\n`;
}

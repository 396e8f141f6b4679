import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './lib/project';
import { GENERATED_FILE, protocolInGo } from './lib/protocol-in-go';

writeFileSync(join(ROOT, GENERATED_FILE), execFileSync('gofmt', { input: protocolInGo() }));

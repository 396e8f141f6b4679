import { afterAll } from 'vitest';
import { disposeFixtures } from './undisposed';

afterAll(disposeFixtures);

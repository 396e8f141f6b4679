import { loadBundle } from '../base/bundle/load';

/** By then a sandbox has started, so the kept code holds the functions that a start calls. */
const KEEP_AFTER_MS = 3000;

const { keepCode } = loadBundle('supervisor-main', process.argv[3] ?? '');
setTimeout(keepCode, KEEP_AFTER_MS).unref();

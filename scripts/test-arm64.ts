import { execa } from 'execa';
import { ARM64_ENGINE, buildArm64Engine, startArm64Engine } from '../test/support/platforms/arm64-engine';
import { MAC_IMAGES } from '../test/support/platforms/mac-images';
import { runScript } from './lib/project';
import { runInLane, VITEST } from './testbed/lane';
import { rerunAsRoot } from './testbed/users';

/** Those that need nothing but BusyBox inside. */
const FILES = ['test/mac', 'test/conformance/verify.test.ts', 'test/conformance/limits.test.ts'];

/** Usage: test-arm64.ts [TEST_PATH...] */
runScript(async () => {
  const args = process.argv.slice(2);
  if (process.env.DOCKER_HOST !== ARM64_ENGINE || !process.env.BULKHEAD_TEST_FOLDER) {
    const rerun = await rerunAsRoot();
    if (rerun !== undefined) return rerun;
    await buildArm64Engine();
    const lane = { tier: 'container', user: 'root', network: 'closed', macImage: MAC_IMAGES.small } as const;
    const again = [process.execPath, ...process.execArgv, __filename, ...args];
    return (await runInLane({ ...lane, dockerHost: ARM64_ENGINE }, again)).status;
  }
  const stop = await startArm64Engine(MAC_IMAGES.small);
  const [node = '', ...vitest] = [...VITEST, '--reporter', 'verbose', ...(args.length > 0 ? args : FILES)];
  const env = { BULKHEAD_TEST_SLOWDOWN: '2', BULKHEAD_PATIENCE: '120' };
  const { exitCode = 1 } = await execa(node, vitest, { env, stdio: 'inherit', reject: false });
  await stop();
  return exitCode;
});

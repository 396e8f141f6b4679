import { onTestFinished } from 'vitest';
import { Claims } from '../../../src/tiers/kubernetes/claims';
import { createFixture, type FixtureOptions } from '../fixture';
import { documentedSetUp, LANE_IMAGE, LANE_SETTINGS, reachCluster } from './cluster';

/** A project whose sandbox is a pod, with a link of its own to the cluster. */
export async function onCluster(policy: object = {}, kubernetes: object = {}, options: FixtureOptions = {}) {
  const link = await reachCluster();
  const box = await createFixture({
    ...options,
    policy: { image: LANE_IMAGE, kubernetes: { ...LANE_SETTINGS, ...kubernetes }, ...policy },
    env: { ...link.env, ...options.env },
  });
  onTestFinished(async () => {
    await box.dispose();
    link.close();
  });
  const name = (): string => new Claims(box.paths).all[0]!.name;
  const admin = (...args: string[]) => link.admin(['-n', new Claims(box.paths).all[0]!.namespace, ...args]);
  const pod = async () => JSON.parse((await admin('get', 'pod', name(), '--ignore-not-found', '-o', 'json')) || 'null');
  return { box, link, name, admin, pod };
}

/** Another namespace, set up as the docs say but for `change`. */
export async function newNamespace(change: (text: string) => string = (text) => text): Promise<string> {
  const name = `n${Math.random().toString(36).slice(2)}`;
  const link = await reachCluster();
  await link.admin(['create', '-f', '-'], change(documentedSetUp()[0]!).replaceAll('agents', name));
  await link.admin(['-n', name, 'wait', '--for=create', 'serviceaccount/default', '--timeout=120s']);
  link.close();
  return name;
}

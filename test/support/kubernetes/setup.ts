import { LANE_IMAGE, LANE_SETTINGS, reachCluster } from './cluster';

/** The global set-up of a conformance lane on a cluster, which every fixture's policy then names. */
export default async function setup() {
  const link = await reachCluster();
  process.env.BULKHEAD_TEST_POLICY = JSON.stringify({ image: LANE_IMAGE, kubernetes: LANE_SETTINGS });
  process.env.BULKHEAD_TEST_ENV = JSON.stringify(link.env);
  return link.close;
}

import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { describeInEditor } from '../support/editor-suite';
import { onCluster } from '../support/kubernetes/boxes';
import { openPage } from '../support/pages';

describeInEditor('the tier picker', (openEditor) => {
  test("says where each tier runs, and sets a cluster up from the user's contexts", async () => {
    const { box } = await onCluster({ tier: undefined, kubernetes: undefined });
    const saved = () => JSON.parse(readFileSync(`${box.paths.home}/policy.jsonc`, 'utf8')).kubernetes;
    const editor = await openEditor(box);
    const page = await openPage(editor, 'tiers');
    const card = (name: string) => page.getByRole('region', { name, exact: true });
    await card('Container').getByText('Runs in your Docker engine').waitFor();

    await page.getByRole('button', { name: 'Use a Cluster' }).click();
    await editor.quickPickRow(/test/).waitFor();
    await editor.screenshot('cluster-set-up');
    await editor.pick(/test/);
    await editor.answer(/Which namespace/, 'default');
    await editor.notification(/you may not create pods.*Nothing was saved/);
    expect(saved()).toBeUndefined();

    await page.getByRole('button', { name: 'Use a Cluster' }).click();
    await editor.pick(/test/);
    await editor.answer(/Which namespace/, 'agents');
    await editor.notification(/test is ready/);
    expect(saved()).toEqual({ context: 'test', namespace: 'agents' });
    await card('Container').getByText('Runs on the cluster test, in agents').waitFor();
    await card('Container').getByText('In use (Auto)').waitFor();
    await card('Process').getByText('Runs on your computer').waitFor();
    await card('gVisor')
      .getByRole('button', { name: /Open Cluster Guide/ })
      .waitFor();
    await editor.screenshot('cluster-tiers');
    expect((await box.run('echo $BULKHEAD_TIER')).stdout).toBe('container');
  });
});

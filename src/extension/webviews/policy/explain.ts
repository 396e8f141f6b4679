import { existsSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { isWithin, userHome, type WorkspacePaths } from '../../../base/paths';
import { statePath } from '../../../base/stored';
import { lastShared } from '../../../files/sync/shared-files';
import { hiderFor } from '../../../files/folders/readable';
import { gatedPaths } from '../../../files/folders/gated';
import { createClassifier, isDotenv } from '../../../files/rules/patterns';
import { WorktreeRoots } from '../../../files/rules/worktrees';
import { isLocked } from '../../../policy/organisation/locks';
import type { Policy } from '../../../policy/types';
import type { PresetContext } from '../../../network/presets';
import { isPutToUser } from '../../../network/access/decision';
import { explainRequest } from '../../../network/access/explain';
import { sentence } from '../../ui/text';
import type { Explanation } from '../protocol/policy';

export async function explainUrl(policy: Policy, subject: string, context: PresetContext): Promise<Explanation> {
  const { decision, preset, secrets = [] } = await explainRequest(policy, subject, context);
  if (decision.allowed)
    return { verdict: 'allowed', title: 'Allowed', reason: [sentence(decision.reason), ...secrets].join(' ') };
  const reason = [
    sentence(decision.reason),
    preset && `Ticking ${preset} under “Package managers” would allow it.`,
    isPutToUser(policy, decision) && 'You would be asked first.',
  ];
  return { verdict: 'blocked', title: 'Blocked', reason: reason.filter(Boolean).join(' ') };
}

/** `subject` is relative to the project, or absolute, or starts with `~`. */
export function explainPath(
  policy: Policy,
  subject: string,
  paths: Pick<WorkspacePaths, 'root' | 'state'>,
  home = userHome(),
): Explanation {
  const answer = judgePath(policy, subject, paths, home);
  const { hide, hold } = policy.organisation?.layer.files ?? {};
  const isTheirs =
    answer.title === 'Not shared'
      ? isLocked(policy, 'files.read')
      : [...(hide ?? []), ...(hold ?? [])].some((glob) => answer.reason.includes(` has ${glob}.`));
  return isTheirs ? { ...answer, reason: `${answer.reason} That is set by your organisation.` } : answer;
}

function judgePath(
  policy: Policy,
  subject: string,
  paths: Pick<WorkspacePaths, 'root' | 'state'>,
  home: string,
): Explanation {
  const [{ root }, { files }] = [paths, policy];
  const absolute = resolve(
    root,
    subject.replace(/^~(?=\/|$)/, () => home),
  );
  if (!isWithin(root, absolute)) {
    const gated = files.write.find((folder) => isWithin(folder, absolute));
    const there: Policy = { ...policy, files: { ...files, mode: 'gated', private: [], share: [] } };
    if (gated) return judgePath(there, absolute, gatedPaths(paths, gated), home);
    const granted = files.read.find((folder) => isWithin(folder, absolute));
    if (granted && !files.read.includes(absolute) && hiderFor(files.hide, [])(relative(granted, absolute)))
      return { verdict: 'blocked', title: 'Hidden', reason: 'Hidden files stay out of readable folders too.' };
    if (granted) return { verdict: 'limited', title: 'Read-only', reason: `${granted} is one of the readable paths.` };
    const reason =
      'It is outside the project, and no readable path covers it. Only system tools and toolchains are shown.';
    return { verdict: 'blocked', title: 'Not shared', reason };
  }
  const path = relative(root, absolute);
  const classifier = createClassifier(files, new WorktreeRoots(root).above);
  const hidden = classifier.hidden(path);
  const kept = classifier.private(path, (beside) => existsSync(resolve(root, beside)));
  // Installed packages carry certificates and samples, which go in with them.
  if (hidden && !(hidden.builtIn && kept?.follows)) {
    const shared = files.mode === 'direct' ? undefined : lastShared(statePath(paths, 'files'), path);
    if (shared?.own) {
      const reason = 'A command made it, so the sandbox has that version. What you write in it yourself stays outside.';
      return { verdict: 'limited', title: 'Readable', reason };
    }
    if (hidden.builtIn && isDotenv(path) && (!shared || shared.masked !== undefined)) {
      const rest = files.mode === 'direct' ? 'and is read-only' : 'unless git tracks it. Changes to it are held';
      const reason = `It goes in with a placeholder for each secret, ${rest}.`;
      return { verdict: 'limited', title: 'Masked', reason };
    }
    if (shared && hidden.builtIn) {
      const reason = `Git tracks it, so commands can read it, although ${hidden.reason}. To keep it out, add it to “Hidden files”.`;
      return { verdict: 'limited', title: 'Readable', reason };
    }
    const unlessTracked = hidden.builtIn && files.mode !== 'direct' ? ', unless git tracks it' : '';
    const reason = `Your file stays outside${unlessTracked}: ${hidden.reason}. A command can still make its own file of this name.`;
    return { verdict: 'blocked', title: 'Hidden', reason };
  }
  const held = classifier.held(path);
  if (files.mode === 'direct') {
    return held
      ? {
          verdict: 'limited',
          title: 'Guarded',
          reason: `In direct mode it is read-only if it exists at the start: ${sentence(held.reason)}`,
        }
      : { verdict: 'allowed', title: 'Allowed', reason: 'In direct mode commands change it in place, with no undo.' };
  }
  if (files.share.some((folder) => isWithin(resolve(root, folder), absolute)))
    return { verdict: 'allowed', title: 'Shared', reason: 'Commands change it in place, with no review or undo.' };
  if (kept)
    return {
      verdict: 'limited',
      title: 'Private',
      reason: `Changes to it stay in the sandbox: ${sentence(kept.reason)}`,
    };
  if (held)
    return {
      verdict: 'limited',
      title: 'Held',
      reason: `Changes to it wait for your review: ${sentence(held.reason)}`,
    };
  return {
    verdict: 'allowed',
    title: 'Allowed',
    reason: 'Commands can read and change it, and each change can be undone.',
  };
}

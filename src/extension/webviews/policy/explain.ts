import { existsSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { isWithin, userHome } from '../../../base/paths';
import { createClassifier } from '../../../files/rules/patterns';
import type { Policy } from '../../../policy/types';
import type { PresetContext } from '../../../network/presets';
import { isPutToUser } from '../../../network/access/decision';
import { explainRequest } from '../../../network/access/explain';
import { sentence } from '../../ui/text';
import type { Explanation } from '../protocol/policy';

export async function explainUrl(policy: Policy, subject: string, context: PresetContext): Promise<Explanation> {
  const { decision, preset } = await explainRequest(policy, subject, context);
  if (decision.allowed) return { verdict: 'allowed', title: 'Allowed', reason: sentence(decision.reason) };
  const reason = [
    sentence(decision.reason),
    preset && `The ${preset} preset would allow it.`,
    isPutToUser(policy, decision) && 'You would be asked first.',
  ];
  return { verdict: 'blocked', title: 'Blocked', reason: reason.filter(Boolean).join(' ') };
}

/** `subject` is relative to the project, or absolute, or starts with `~`. */
export function explainPath({ files }: Policy, subject: string, root: string, home = userHome()): Explanation {
  const absolute = resolve(
    root,
    subject.replace(/^~(?=\/|$)/, () => home),
  );
  if (!isWithin(root, absolute)) {
    const granted = files.read.find((folder) => isWithin(folder, absolute));
    if (granted) return { verdict: 'limited', title: 'Read-only', reason: `The policy's files.read has ${granted}.` };
    const reason =
      'It is outside the project, and no readable path covers it. Only system tools and toolchains are shown.';
    return { verdict: 'blocked', title: 'Not shared', reason };
  }
  const path = relative(root, absolute);
  const classifier = createClassifier(files);
  const hidden = classifier.hidden(path);
  if (hidden) {
    const unlessTracked = hidden.builtIn ? ', unless git tracks it' : '';
    return {
      verdict: 'blocked',
      title: 'Hidden',
      reason: `It never goes in${unlessTracked}: ${sentence(hidden.reason)}`,
    };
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
  const kept = classifier.private(path, (beside) => existsSync(resolve(root, beside)));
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

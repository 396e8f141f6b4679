import * as vscode from 'vscode';
import { messageOf } from '../../../base/errors';
import { printable } from '../../../base/text';
import { approvedPolicy, approveOwnChanges } from '../../../policy/approval/approval';
import { OwnChanges } from '../../../policy/approval/own-changes';
import { checkPolicyText, type ParsedPolicy } from '../../../policy/layers/parse';
import type { Services } from '../../services';
import { changeDocument, type Place } from './documents';

const followed = new WeakMap<vscode.TextDocument, OwnChanges>();

const parse = (text: string): ParsedPolicy | undefined => checkPolicyText(text, 'project').parsed;

/** Until the document closes, each save approves what the user changed in it. */
function follow(services: Services, document: vscode.TextDocument, { paths }: Place): OwnChanges {
  const own = new OwnChanges();
  const listeners: vscode.Disposable = vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument((change) => {
      const policy = change.document === document && change.contentChanges.length > 0 && parse(document.getText());
      if (!policy) return;
      if (change.reason === undefined) own.found(policy);
      else own.retraced(policy);
    }),
    vscode.workspace.onDidSaveTextDocument((saved) => {
      try {
        if (saved === document) approveOwnChanges(paths, own);
      } catch (error) {
        services.log.warn(printable(messageOf(error)));
      }
    }),
    vscode.workspace.onDidCloseTextDocument((closed) => {
      if (closed !== document) return;
      followed.delete(document);
      listeners.dispose();
    }),
  );
  followed.set(document, own);
  return own;
}

/** A change that the user made on a page. Text that is typed into the file cannot be told from an agent's. */
export function changeInPerson(
  services: Services,
  document: vscode.TextDocument,
  place: Place,
  change: (text: string) => string,
): Promise<void> {
  return changeDocument(document, (text) => {
    const changed = change(text);
    if (place.layer !== 'project' || !place.connection || !vscode.workspace.isTrusted) return changed;
    const [before, after] = [parse(text), parse(changed)];
    const own = followed.get(document) ?? follow(services, document, place);
    if (before && after) own.made(before, after, approvedPolicy(place.paths));
    return changed;
  });
}

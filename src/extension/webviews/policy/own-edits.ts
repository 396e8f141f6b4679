import * as vscode from 'vscode';
import { messageOf } from '../../../base/errors';
import { printable } from '../../../base/text';
import { approvedPolicy, approveOwnChanges } from '../../../policy/approval/approval';
import { OwnChanges } from '../../../policy/approval/own-changes';
import { checkPolicyText, type ParsedPolicy } from '../../../policy/layers/parse';
import type { Services } from '../../services';
import { changeDocument, type Place } from './documents';

const followed = new WeakMap<vscode.TextDocument, OwnChanges>();
/** For each document that is being saved, what approves the user's part of it. */
const saving = new WeakMap<vscode.TextDocument, () => void>();

const parse = (text: string): ParsedPolicy | undefined => checkPolicyText(text, 'project').parsed;

/** Until the document closes, each save approves what the user changed in it. */
function follow(services: Services, document: vscode.TextDocument, { paths }: Place): OwnChanges {
  const own = new OwnChanges();
  const approve = (): void => {
    try {
      approveOwnChanges(paths, own);
    } catch (error) {
      services.log.warn(printable(messageOf(error)));
    }
  };
  const listeners: vscode.Disposable = vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument((change) => {
      const policy = change.document === document && change.contentChanges.length > 0 && parse(document.getText());
      if (!policy) return;
      if (change.reason === undefined) own.found(policy);
      else own.retraced(policy);
    }),
    vscode.workspace.onWillSaveTextDocument((event) => event.document === document && saving.set(document, approve)),
    vscode.workspace.onDidSaveTextDocument((saved) => {
      if (saved !== document) return;
      saving.delete(document);
      approve();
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

/** The file is written a moment before VS Code reports the save. Whoever reads it in between calls this first. */
export function approveIfSaving(document: vscode.TextDocument): void {
  saving.get(document)?.();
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

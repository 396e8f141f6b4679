/**
 * VS Code takes every key that reaches the page's window, and knows only the document: it would save without what is
 * still in a field, and undo a rule in place of a letter.
 */
export function takeShortcuts(save: () => void): void {
  document.addEventListener('keydown', (event) => {
    if (!(event.ctrlKey || event.metaKey) || event.altKey) return;
    // As VS Code does, this goes by the key's code, which is Latin on every keyboard layout.
    const letter = String.fromCharCode(event.keyCode);
    const [target] = event.composedPath();
    const isTyping = target instanceof HTMLInputElement && target.type === 'text';
    if (letter === 'S' && !event.shiftKey) save();
    else if (isTyping && letter === 'Z') document.execCommand(event.shiftKey ? 'redo' : 'undo');
    else if (isTyping && letter === 'Y') document.execCommand('redo');
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
}

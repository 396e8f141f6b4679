import { printable } from '../../base/text';

const ZERO_WIDTH_SPACE = '\u200b';

/** For labels of quick picks, tree items and the status bar, where `$(name)` would draw an icon. */
export function labelText(text: string, maxLength = 200): string {
  return printable(text, maxLength).replaceAll('$(', `$${ZERO_WIDTH_SPACE}(`);
}

/** For notifications, progress and input prompts, where `[text](command:…)` would become a link. They have no escape. */
export function messageText(text: string, maxLength = 800): string {
  return labelText(text.replace(/\s*\n\s*/g, ' '), maxLength).replaceAll('](', `]${ZERO_WIDTH_SPACE}(`);
}

/** For one line of a `MarkdownString`. VS Code's own `appendText` still links bare addresses. */
export function markdownText(text: string, maxLength = 800): string {
  return labelText(text, maxLength).replace(/[!-/:-@[-`{-~]/g, '\\$&');
}

/** For a tooltip that is a plain string. Empty lines are left out. */
export function tooltipText(...lines: (string | false | undefined)[]): string {
  return lines.flatMap((line) => (line ? [labelText(line, 600)] : [])).join('\n');
}

/** Ends text with a full stop, so that another sentence can follow it. */
export function sentence(text: string): string {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

/** The time of day, with the date unless it is today. */
export function shortTime(time: string, now = new Date()): string {
  const date = new Date(time);
  const day = date.toDateString() === now.toDateString() ? {} : ({ month: 'short', day: 'numeric' } as const);
  return date.toLocaleString(undefined, { ...day, hour: 'numeric', minute: '2-digit' });
}

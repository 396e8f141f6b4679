import fc from 'fast-check';
import { expect, test } from 'vitest';
import { labelText, markdownText, messageText, tooltipText } from '../../../src/extension/ui/text';

const pieces = ['$', '(', ')', '[', ']', '\\', '\n', ' ', '\x1b', '\u202e', 'a', 'command:x', '<b>', '*', '$(', ']('];
const hostile = fc.array(fc.constantFrom(...pieces), { maxLength: 30 }).map((parts) => parts.join(''));
const forAll = (check: (text: string) => void) =>
  fc.assert(
    fc.property(hostile, (text) => void check(text)),
    { seed: 7, numRuns: 2000 },
  );

test('ordinary text is unchanged', () => {
  const text = "npm test -- café's app (2) [x] $HOME";
  expect([labelText(text), messageText(text), tooltipText(text)]).toEqual([text, text, text]);
});

test('a label draws no icon, and holds no control or direction character', () => {
  forAll((text) => expect(labelText(text)).not.toMatch(/\$\(|[\p{Cc}\p{Bidi_Control}]/u));
});

test('a notification holds no link', () => {
  forAll((text) => expect(messageText(text)).not.toMatch(/\]\(|\$\(|\p{Cc}/u));
});

test('Markdown has every punctuation mark escaped, and reads back as the label', () => {
  forAll((text) => {
    const escaped = markdownText(text);
    expect(escaped.replace(/\\./g, '')).not.toMatch(/[$()[\]\\*<>:]/);
    expect(escaped.replace(/\\(.)/g, '$1')).toBe(labelText(text, 800));
  });
});

test('outside text cannot add a line to a tooltip', () => {
  expect(tooltipText('a\nIt was stopped.', undefined, 'b').split('\n')).toHaveLength(2);
});

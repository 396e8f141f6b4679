import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import MarkdownIt from 'markdown-it';
import { ROOT } from '../../scripts/lib/project';

export const PAGES = ['README.md', ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`)];

export const textOf = (page: string): string => readFileSync(join(ROOT, page), 'utf8');

/** As GitHub and VS Code make one from a heading. */
const anchorOf = (heading: string): string =>
  heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, '')
    .replaceAll(' ', '-');

/** A page's anchors, its links and pictures, and its code blocks, each with the anchor that it stands under. */
export function readPage(page: string) {
  const anchors: string[] = [];
  const links: string[] = [];
  const blocks: { language: string; text: string; under: string }[] = [];
  const tokens = new MarkdownIt().parse(textOf(page), {});
  for (const [index, { type, info, content, children }] of tokens.entries()) {
    if (type === 'heading_open')
      anchors.push(anchorOf(tokens[index + 1].children.map((part) => part.content).join('')));
    if (type === 'fence') blocks.push({ language: info, text: content, under: anchors.at(-1)! });
    links.push(...(children ?? []).flatMap((child) => child.attrGet('href') ?? child.attrGet('src') ?? []));
  }
  return { anchors, links, blocks };
}

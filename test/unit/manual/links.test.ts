import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../../scripts/lib/project';
import { PAGES, readPage } from '../../support/manual';

const pages = new Map(PAGES.map((page) => [page, readPage(page)]));

function linksOf(page: string) {
  const local = pages.get(page)!.links.filter((link) => !link.startsWith('https:'));
  return local.map((link) => {
    const [path, anchor] = link.split('#');
    return { link, anchor, file: path ? join(dirname(page), path) : page };
  });
}

test.each(PAGES)('each link of %s leads to a file, and to a heading there', (page) => {
  const broken = linksOf(page).filter(
    ({ file, anchor }) => !existsSync(join(ROOT, file)) || (anchor && !pages.get(file)?.anchors.includes(anchor)),
  );
  expect(broken.map(({ link }) => link)).toEqual([]);
});

test('every page and every recipe is one click from the README', () => {
  const links = linksOf('README.md');
  expect(PAGES.filter((page) => page !== 'README.md' && !links.some(({ file }) => file === page))).toEqual([]);
  const recipes = links.flatMap(({ file, anchor }) => (file === 'docs/recipes.md' ? [anchor] : []));
  expect(recipes).toEqual(expect.arrayContaining(pages.get('docs/recipes.md')!.anchors.slice(1)));
});

import { join } from 'node:path';
import { openPage } from '@tensorcat/fixtures';
import { build } from 'vite';
import { expect, test } from 'vitest';

test('the operators run in a browser, and leave its timers their turn', async (context) => {
  const page = await openPage(context);
  const entry = join(import.meta.dirname, 'programs', 'in-browser.js');
  const [{ output }] = await build({
    configFile: false,
    logLevel: 'silent',
    build: { write: false, minify: false, lib: { entry, formats: ['iife'], name: 'page' } },
  });
  await page.addScriptTag({ content: output[0].code });
  expect(await page.evaluate('run()')).toEqual({ joined: [0, 97, 1, 98, 2, 99], counted: true });
});

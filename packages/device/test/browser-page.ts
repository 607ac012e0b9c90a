import { fileURLToPath } from 'node:url';
import { launchChromium, serveFolder } from '@tensorcat/fixtures';
import { build, createLogger, type Rolldown } from 'vite';

const FOLDER = fileURLToPath(new URL('.', import.meta.url));

/** Bundles page.ts for a browser, with whatever the bundler had to complain of. */
export async function bundle(): Promise<{ code: string; warnings: string[] }> {
  const warnings: string[] = [];
  const warn = (message: string) => void warnings.push(message);
  const [{ output }] = (await build({
    configFile: false,
    logLevel: 'warn',
    root: FOLDER,
    customLogger: { ...createLogger('silent'), warn, warnOnce: warn },
    build: {
      write: false,
      minify: false,
      lib: { entry: 'page.ts', formats: ['iife'], name: 'page' },
    },
  })) as Rolldown.RolldownOutput[];
  return { code: output[0].code, warnings };
}

/** A page in which `tensorcat` holds the exports of core and of all three entries. */
export async function openBundledPage(chromium: string) {
  const { code } = await bundle();
  const server = await serveFolder(FOLDER);
  const browser = await launchChromium(chromium);
  const page = await browser.newPage();
  await page.goto(`${server.url}page.html`);
  await page.addScriptTag({ content: code });
  return { page, close: () => browser.close().then(server.close) };
}

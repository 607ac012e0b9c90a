import { defineConfig } from 'vite';

export default defineConfig({
  base: './',
  // tsc owns dist/.
  build: { outDir: 'build' },
  worker: { format: 'es' },
});

import { byteSize } from '@tensorcat/core';
import { headerLayout } from '@tensorcat/core/internal';
import type { FormatDriver } from '../driver.js';
import { safetensorsHeader } from './header.js';

export const safetensors: FormatDriver = {
  name: 'safetensors',
  suffixes: ['safetensors'],
  landmark: /[^]{4}\0{4}\{"/,
  options: ['column'],
  // The length of the header, then the start of its JSON. Four bytes of 0xff start an Arrow message.
  detect: ({ text, previous }) =>
    (previous ? /^[^]{4}\0{4}\{\s*["}]/ : /^(?!\xff{4})[^]{5}\0{3}\{/).test(text),
  open: async (file, options) => (await import('./dataset.js')).openSafetensors(file, options),
  layout: (spec, { column = 'tensor', metadata }) => {
    const own = new Map(Object.entries(metadata?.dataset ?? {}));
    return headerLayout(
      safetensorsHeader([{ entry: { name: column }, spec }], own),
      byteSize(spec),
    );
  },
  encode: async (dataset) => (await import('./encode.js')).encodeSafetensors(dataset),
};

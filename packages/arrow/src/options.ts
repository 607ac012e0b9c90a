import type { ReadOptions } from '@tensorcat/core';
import type { Named } from './errors.js';

export interface WarningOptions extends ReadOptions {
  onWarning?: (message: string) => void;
}

export interface OpenArrowOptions extends WarningOptions {
  /** A column's name, or the index of a Tensor message. */
  select?: string | number;
}

export function warn({ onWarning }: WarningOptions, { name }: Named, problem: string): void {
  onWarning?.(`${name ?? 'The Arrow data'} ${problem}`);
}

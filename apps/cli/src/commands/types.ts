// The flags of register.ts, as commander parses them.
import type { DType } from '@tensorcat/core';
import type { FormatName } from '@tensorcat/io';
import type { InputOptions } from '../options.js';

export interface InspectOptions extends InputOptions {
  sha256?: boolean;
  json?: boolean;
}

export interface AppendOptions extends InputOptions {
  axis?: number;
  cast?: DType;
  limits: boolean;
  memory: number;
  json?: boolean;
}

export interface OutputOptions extends AppendOptions {
  output: string;
  format?: FormatName;
  column?: string;
  batchRows?: number | 'all';
  batchSize?: number;
  plainList?: boolean;
  force?: boolean;
  durable?: boolean;
  dryRun?: boolean;
}

export interface SplitOptions extends OutputOptions {
  sizes?: number[];
  parts?: number;
  partSize?: number;
}

export interface JoinOptions extends OutputOptions {
  operation: 'concat' | 'stack';
  keep?: string[];
  resume?: boolean;
  backend?: 'cpu' | 'gpu' | 'dla';
  fallback: boolean;
  queue?: string;
  detach?: boolean;
  rangeSize?: number;
  memoryGiven: boolean;
}

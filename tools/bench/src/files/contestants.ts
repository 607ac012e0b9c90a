// The programs that are timed on a set of shards, and how they are timed.
import { closeSync, mkdirSync, openSync, readdirSync, rmSync } from 'node:fs';
import assert from 'node:assert/strict';
import { basename, dirname, join } from 'node:path';
import type { DType } from '@tensorcat/core';
import {
  alternate,
  backToBack,
  CLI,
  measureProcess,
  type ProcessCost,
  type Summary,
} from '../measure.js';
import { benchPython, PYTHON_ENV } from '../python.js';
import { checkJoin, type Shards } from './shards.js';

/** These slow every start of Node, which would flatter the start-up ratio and burden the others. */
export const PLAIN_NODE = { NODE_EXTRA_CA_CERTS: undefined, NODE_OPTIONS: undefined };
const GROUPS = 4;
const RUNS_IN_GROUP = 3;

type Inputs = Shards & { paths: string[] };

/** Its output goes into the empty folder `out`. */
export interface Contestant {
  run(inputs: Inputs, out: string): Promise<ProcessCost>;
  check?(inputs: Inputs, out: string): Promise<void>;
}

export type Result = Summary & { peakMiB: number };

/** By their short names, so that 10,000 fit on a command line. */
function runOn(
  { paths }: Inputs,
  [command, ...args]: string[],
  options: Parameters<typeof measureProcess>[2],
): Promise<ProcessCost> {
  const names = paths.map((path) => basename(path));
  return measureProcess(command!, [...args, ...names], { ...options, cwd: dirname(paths[0]!) });
}

function tensorcat(inputs: Inputs, ...args: string[]): Promise<ProcessCost> {
  return runOn(inputs, [process.execPath, CLI, ...args], { env: PLAIN_NODE });
}

export const cat: Contestant = {
  run(inputs, out) {
    const stdout = openSync(join(out, 'all'), 'w');
    return runOn(inputs, ['cat'], { stdout }).finally(() => closeSync(stdout));
  },
};

export function concat(axis: number, dtype?: DType): Contestant {
  const flags = ['--axis', String(axis), ...(dtype ? ['--cast', dtype] : [])];
  return {
    run: (inputs, out) => tensorcat(inputs, 'concat', ...flags, '-o', join(out, 'all.arrow')),
    check: (inputs, out) => checkJoin(join(out, 'all.arrow'), inputs, axis, dtype),
  };
}

export function split(parts: number): Contestant {
  const flags = ['--axis', '0', '--parts', String(parts)];
  return {
    run: (inputs, out) => tensorcat(inputs, 'split', ...flags, '-o', join(out, '{}.arrow')),
    check(inputs, out) {
      const paths = readdirSync(out)
        .sort()
        .map((name) => join(out, name));
      assert.equal(paths.length, parts);
      return checkJoin(paths, inputs, 0);
    },
  };
}

export function peer(script: string, axis: number): Contestant {
  return {
    async run(inputs, out) {
      const command = [await benchPython(), '-c', script, String(axis), join(out, 'all.npy')];
      return runOn(inputs, command, { env: PYTHON_ENV });
    },
    check: (inputs, out) => checkJoin(join(out, 'all.npy'), inputs, axis),
  };
}

/** Each contestant's first output is checked. Every output is removed before the next run. */
export async function race(
  contestants: readonly Contestant[],
  inputs: Inputs,
  out: string,
  quick: boolean,
): Promise<Result[]> {
  const peaks: number[] = [];
  const timers = contestants.map((contestant, at) => {
    async function sample(): Promise<number> {
      mkdirSync(out);
      const { milliseconds, peakMiB } = await contestant.run(inputs, out);
      if (peaks[at] === undefined) await contestant.check?.(inputs, out);
      peaks[at] = Math.max(peakMiB, peaks[at] ?? 0);
      rmSync(out, { recursive: true });
      return milliseconds;
    }
    return [String(at), quick ? sample : backToBack(RUNS_IN_GROUP, sample)] as const;
  });
  const times = await alternate(quick ? 1 : GROUPS, Object.fromEntries(timers));
  return peaks.map((peakMiB, at) => ({ ...times[at]!, peakMiB }));
}

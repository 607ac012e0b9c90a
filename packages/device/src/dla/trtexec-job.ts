// What to give trtexec for one concatenation. The flags changed at TensorRT 10 and again at 11.
import {
  MAX_ELEMENTS,
  MAX_INPUTS,
  planConcat,
  type BackendOptions,
  type DType,
  type Reason,
  type TensorSpec,
} from '@tensorcat/core';
import { checkCount, elementCount } from '@tensorcat/core/internal';
import { operatorReasons, refusal } from '../reasons.js';
import { checkDla, checkScales, MOST_RANK, NATIVE_FORMATS } from './check.js';
import type { PackedFormat } from './formats.js';
import { concatModel, inputName, OUTPUT_NAME } from './onnx.js';
import { versionNumber, versionReasons } from './versions.js';

/** trtexec's word for each dtype that TensorRT can join. */
const TYPE_WORDS: Partial<Record<DType, string>> = {
  bool: 'bool',
  int8: 'int8',
  int32: 'int32',
  int64: 'int64',
  float16: 'fp16',
  bfloat16: 'bf16',
  float32: 'fp32',
};
/** Beyond this, files get bare numbers as names: Linux caps one argument at 128 KiB. */
const MOST_FULL_NAMES = 5000;

export interface TrtexecTarget {
  /** TensorRT's version: "8.6", "10.3.0". */
  version: string;
  /** Without one, the GPU. */
  dlaCore?: number;
  /** Lets TensorRT move the layer from the DLA to the GPU rather than fail. */
  gpuFallback?: boolean;
  /** The DLA is that of Windows on ARM, which 11.4.0 and later serve, and not a Jetson's. */
  windowsOnArm?: boolean;
}

/** All file names are relative to the folder in which trtexec runs. */
export interface TrtexecJob {
  args: string[];
  /** The model and, for INT8 with scales, a calibration cache. */
  files: Record<string, Uint8Array>;
  /** The layout of every input file and of the output file. */
  format: PackedFormat;
  /** Where each input must be written, packed. */
  inputFiles: string[];
  /** Where trtexec writes the result. */
  outputFile: string;
  output: TensorSpec;
}

/** Why this TensorRT cannot serve as the target at all. */
export function targetReasons({ version, dlaCore, windowsOnArm }: TrtexecTarget): Reason[] {
  if (dlaCore === undefined) return versionReasons(version, 'gpu');
  checkCount('dlaCore', dlaCore, 0);
  return versionReasons(version, windowsOnArm ? 'windows-dla' : 'jetson-dla');
}

function* gpuReasons(
  inputs: readonly TensorSpec[],
  version: string,
  options: BackendOptions,
): Generator<Reason> {
  const { dtype, shape } = planConcat(inputs, options);
  const number = versionNumber(version);
  if (!TYPE_WORDS[dtype]) {
    const message = `TensorRT joins ${Object.keys(TYPE_WORDS).join(', ')}, not ${dtype}. Cast to one of those.`;
    yield { rule: 'dtype', message };
  } else if (number < 10_00_00 && (dtype === 'int64' || dtype === 'bfloat16')) {
    const message = `TensorRT ${version} has no ${dtype}. Use 10 or later, or cast.`;
    yield { rule: 'dtype', message };
  }
  if (shape.length > MOST_RANK) {
    const message = `The rank is ${shape.length}, and TensorRT's limit is ${MOST_RANK}. Merge some dimensions.`;
    yield { rule: 'rank', message };
  }
  if (inputs.length > MAX_INPUTS) {
    const message = `TensorRT takes ${MAX_INPUTS} inputs at most. Join them in groups.`;
    yield { rule: 'input-count', message };
  }
  if (number < 10_11_00 && elementCount(shape) > MAX_ELEMENTS) {
    const message = `TensorRT ${version} holds at most 2^31 - 1 elements in a tensor. Join in parts.`;
    yield { rule: 'volume', message };
  }
}

export function trtexecReasons(
  inputs: readonly TensorSpec[],
  options: TrtexecTarget & BackendOptions,
): Reason[] {
  const invalid = operatorReasons(inputs, options);
  if (invalid.length > 0) return invalid;
  checkScales(options.scales, inputs.length);
  return [
    ...targetReasons(options),
    ...(options.dlaCore === undefined
      ? gpuReasons(inputs, options.version, options)
      : checkDla(inputs, options).reasons),
  ];
}

function calibrationCache(version: string, tensors: string[], scale: number): Uint8Array {
  const number = versionNumber(version);
  // Before TensorRT 10 the minor version had one digit: 8.6.1 is 8601.
  const stamp = number >= 10_00_00 ? number : Math.floor(number / 1e4) * 1000 + (number % 1e4);
  const bits = new Uint32Array(Float32Array.of(scale).buffer)[0]!.toString(16).padStart(8, '0');
  const lines = [`TRT-${stamp}-EntropyCalibration2`, ...tensors.map((name) => `${name}: ${bits}`)];
  return new TextEncoder().encode(`${lines.join('\n')}\n`);
}

function typeFlags(dtype: DType, format: PackedFormat, number: number, onDla: boolean): string[] {
  const formats = (spec: string): string[] => [
    `--inputIOFormats=${spec}`,
    `--outputIOFormats=${spec}`,
  ];
  // Without the transfers, 11 passes and dumps a stale buffer as the result.
  if (number >= 11_00_00) return [...(onDla ? formats(format) : []), '--includeDataTransfers'];
  if (number >= 10_00_00 && !onDla && dtype !== 'int8') return ['--stronglyTyped'];
  if (dtype !== 'float16' && dtype !== 'int8') return [];
  return [`--${TYPE_WORDS[dtype]}`, ...formats(`${TYPE_WORDS[dtype]}:${format}`)];
}

/** The model, the flags and the file names for one run. Throws if TensorRT could not do it. */
export function planTrtexec(
  inputs: readonly TensorSpec[],
  options: TrtexecTarget & BackendOptions,
): TrtexecJob {
  const { version, dlaCore } = options;
  const { dtype, shape } = planConcat(inputs, options);
  const onDla = dlaCore !== undefined;
  const reasons = trtexecReasons(inputs, options);
  if (reasons.length > 0) throw refusal(onDla ? 'dla' : 'trtexec', reasons);
  const number = versionNumber(version);
  const format = onDla ? NATIVE_FORMATS[dtype]! : 'chw';
  const names = inputs.map((_, index) => inputName(index));
  const inputFiles = names.map((name, index) =>
    names.length > MOST_FULL_NAMES ? `${index}` : `${name}.bin`,
  );
  const args = [
    '--onnx=model.onnx',
    `--loadInputs=${names.map((name, index) => `${name}:${inputFiles[index]}`).join()}`,
    ...['--dumpRawBindingsToFile', '--iterations=1', '--warmUp=0', '--duration=0', '--verbose'],
    ...(onDla ? [`--useDLACore=${dlaCore}`] : []),
    ...(onDla && options.gpuFallback ? ['--allowGPUFallback'] : []),
    ...typeFlags(dtype, format, number, onDla),
  ];
  // TensorRT's int8 is a quantized float. One scale for every tensor leaves the bits as they are.
  const scale = dtype === 'int8' ? options.scales?.[0] : undefined;
  const files: TrtexecJob['files'] = {};
  if (dtype !== 'int8') files['model.onnx'] = concatModel(inputs, options);
  else if (number >= 11_00_00) files['model.onnx'] = concatModel(inputs, options, scale ?? 1);
  else {
    const asFloats = inputs.map((input) => ({ dtype: 'float32' as const, shape: input.shape }));
    files['model.onnx'] = concatModel(asFloats, options);
    if (scale !== undefined) {
      files['scales.cache'] = calibrationCache(version, [...names, OUTPUT_NAME], scale);
      args.push('--calib=scales.cache');
    }
  }
  const outputFile = [OUTPUT_NAME, 'output', ...shape, TYPE_WORDS[dtype], 'raw'].join('.');
  return { args, files, format, inputFiles, outputFile, output: { dtype, shape } };
}

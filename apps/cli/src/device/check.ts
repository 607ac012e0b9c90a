import type { Reason } from '@tensorcat/core';
import {
  checkDla,
  checkDlaModel,
  type ConcatNodeReport,
  type ModelReport,
} from '@tensorcat/device/dla';
import { openBytes } from '@tensorcat/io/internal';
import { usageError } from '../options.js';
import { printJson, printResult } from '../terminal/print.js';
import { countOf, shellWord } from '../terminal/text.js';
import { isModel, withOperands, type LayerOptions } from './operands.js';

export interface CheckOptions extends LayerOptions {
  shape?: Record<string, number[]>;
  fp16?: boolean;
  int8?: boolean;
}

const LAYER_FLAGS = ['axis', 'scales', 'select', 'as'] as const;
const MODEL_FLAGS = ['shape', 'fp16', 'int8'] as const;
const MOST_INPUTS_SHOWN = 4;

const VERDICTS = {
  eligible: 'eligible',
  ineligible: 'not eligible',
  unknown: 'shapes unknown',
  undocumented: 'undecided',
  constant: 'computed at build time',
};

/** A node can be `unknown` although the model tells all about it. */
function verdictOf({ verdict, inputs }: ConcatNodeReport): keyof typeof VERDICTS {
  const described = inputs.every(({ dtype, shape }) => dtype && shape && !shape.includes(null));
  return verdict === 'unknown' && described ? 'undocumented' : verdict;
}

function printReasons(reasons: readonly Reason[]): void {
  for (const { rule, message } of reasons) printResult(`  ${rule}: ${message}`);
}

function printUnchecked(notes: readonly string[]): void {
  if (notes.length > 0) printResult('Not checked:');
  for (const note of new Set(notes)) printResult(`  ${note}`);
}

async function checkLayer(args: string[], options: CheckOptions): Promise<number> {
  const report = await withOperands(args, options, async (inputs) => checkDla(inputs, options));
  if (options.json) printJson(report);
  else {
    printResult(
      report.eligible
        ? `Eligible for the DLA, as ${report.format}, under TensorRT ${report.tensorrt}.`
        : `Not eligible for the DLA under TensorRT ${report.tensorrt}:`,
    );
    printReasons(report.reasons);
    if (report.eligible) printUnchecked(report.unchecked);
  }
  return report.eligible ? 0 : 1;
}

function printNode(node: ConcatNodeReport): void {
  const { name, within, axis, inputs, reasons } = node;
  const shown = inputs
    .slice(0, MOST_INPUTS_SHOWN)
    .map(
      ({ dtype = '?', shape }) =>
        `${dtype} [${shape?.map((extent) => extent ?? '?').join() ?? '...'}]`,
    );
  if (inputs.length > shown.length) shown.push(`${inputs.length - shown.length} more`);
  printResult(
    `${[...within, name].join(' > ')}: ${VERDICTS[verdictOf(node)]} (axis ${axis} of ${shown.join(' + ')})`,
  );
  printReasons(reasons);
}

function* advice(report: ModelReport, location: string): Generator<string> {
  const { nodes, inputs, dynamicInputs, opaqueOperators, cutAt } = report;
  if (cutAt) {
    const args = [location, 'cut.onnx', inputs.map(({ name }) => name), cutAt];
    yield 'The nodes that do not fit are at the end of the model. Cut it before them, and do the rest on the GPU or the CPU. In Python:';
    yield `  import onnx.utils; onnx.utils.extract_model(${args.map((arg) => JSON.stringify(arg)).join(', ')})`;
  }
  const ineligible = nodes.filter(({ verdict }) => verdict === 'ineligible');
  if (ineligible.some(({ inputs }) => inputs.some(({ dtype }) => dtype === 'float32'))) {
    yield 'TensorRT 11 keeps float32 as it is. To convert the model: python3 -m modelopt.onnx.autocast --target_dla --low_precision_type fp16 --onnx_path in.onnx --output_path out.onnx';
  }
  if (!nodes.some((node) => verdictOf(node) === 'unknown')) return;
  if (dynamicInputs.length > 0) {
    const flags = inputs
      .filter(({ name }) => dynamicInputs.includes(name))
      .map(
        ({ name, shape }) =>
          `${name}:${shape?.map((n, dim) => n ?? (dim ? '?' : 1)).join('x') ?? '?'}`,
      )
      .map((shape) => `--shape ${shellWord(shape)}`)
      .join(' ');
    const how = flags.includes('?') ? ', with an extent for each ?' : '';
    yield `The DLA needs static shapes. Add those that you will build for${how}: ${flags}`;
  }
  if (opaqueOperators.length > 0)
    yield `Shapes were not followed through ${opaqueOperators.join(', ')}.`;
  if (dynamicInputs.length === 0 || opaqueOperators.length > 0) {
    yield "To add shapes to the model, in Python: onnx.shape_inference.infer_shapes_path('in.onnx', 'out.onnx', data_prop=True)";
  }
}

async function checkModel(location: string, options: CheckOptions): Promise<number> {
  const { tensorrt, shape: inputShapes } = options;
  const precision = (['fp16', 'int8'] as const).filter((flag) => options[flag]);
  const bytes = await openBytes(location);
  const report = await checkDlaModel(bytes, { tensorrt, precision, inputShapes }).finally(() =>
    bytes.close?.(),
  );
  const { nodes } = report;
  if (options.json) printJson(report);
  else {
    nodes.filter(({ verdict }) => verdict !== 'constant').forEach(printNode);
    const counts = Object.entries(VERDICTS).flatMap(([verdict, words]) => {
      const count = nodes.filter((node) => verdictOf(node) === verdict).length;
      return count > 0 ? [`${count} ${words}`] : [];
    });
    printResult(
      `${countOf(nodes.length, 'Concat node')}${nodes.length > 0 ? ': ' : ''}${counts.join(', ')}.`,
    );
    printResult(`Judged for TensorRT ${report.tensorrt}. For another version, pass --tensorrt.`);
    for (const line of advice(report, location)) printResult(line);
    printUnchecked(
      nodes.flatMap((node) =>
        ['eligible', 'undocumented'].includes(verdictOf(node)) ? node.unchecked : [],
      ),
    );
  }
  if (nodes.some(({ verdict }) => verdict === 'ineligible')) return 1;
  return nodes.some(({ verdict }) => verdict === 'unknown') ? 2 : 0;
}

export async function check(args: string[], options: CheckOptions): Promise<void> {
  const model = args.find(isModel);
  if (model && args.length > 1) throw usageError(`${model} is a whole model. Check it on its own.`);
  const stray = (model ? LAYER_FLAGS : MODEL_FLAGS).find((flag) => options[flag] !== undefined);
  if (stray) {
    throw usageError(
      `--${stray} applies only to ${model ? 'shapes and tensor files' : 'an .onnx model'}. Leave it out.`,
    );
  }
  process.exitCode = await (model ? checkModel(model, options) : checkLayer(args, options));
}

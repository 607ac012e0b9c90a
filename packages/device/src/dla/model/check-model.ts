import { TensorcatError, type ByteSource, type ReadOptions, type Reason } from '@tensorcat/core';
import { byteSourceOf, describeValue, invalidOption, isShape } from '@tensorcat/core/internal';
import { formatKnownShape, judgeLayer, type Operand } from '../check.js';
import { DEFAULT_VERSION, isStronglyTyped, versionReasons } from '../versions.js';
import { findCut } from './cut.js';
import { readModel, type Fact, type Graph } from './graph.js';
import { labelOf, propagate, type ConcatSite } from './propagate.js';
import { MalformedMessage } from './protobuf.js';
import { isUndocumented, quantizationNotes, quantizationReasons } from './quantization-rules.js';
import { attribute } from './rule.js';

const LAYOUT_RULE = /^(axis|rank|channels|height|width)$/;

export interface ModelOptions extends ReadOptions {
  /** The shapes that the engine will be built for, by input name. They settle symbolic extents. */
  inputShapes?: Record<string, readonly number[]>;
  /** The TensorRT version on the Jetson. Default "10.3", that of JetPack 6.2. */
  tensorrt?: string;
  /** Which of --fp16 and --int8 trtexec is given, up to TensorRT 10. Default: neither. */
  precision?: 'fp16' | 'int8' | readonly ('fp16' | 'int8')[];
}

export interface ConcatNodeReport {
  name: string;
  /** The nodes whose subgraphs or function bodies it lies in, outermost first. */
  within: string[];
  axis: number;
  /** As the layer would see them. An extent that is not known is null. */
  inputs: { name: string; dtype?: string; shape?: (number | null)[]; scale?: number }[];
  /**
   * `unknown`: no rule is seen to fail, but a shape or dtype is missing, or NVIDIA does not document
   * the case. `constant`: it joins only weights or shapes, so the build computes it and it is no layer.
   */
  verdict: 'eligible' | 'ineligible' | 'unknown' | 'constant';
  reasons: Reason[];
  unchecked: string[];
}

export interface ModelReport {
  /** The version judged for. */
  tensorrt: string;
  nodes: ConcatNodeReport[];
  /** As the model states them. An extent that is not fixed is null. */
  inputs: { name: string; shape?: (number | null)[] }[];
  /** Where nodes at the end of the model have shapes that do not fit: the outputs to end it at. */
  cutAt?: string[];
  /** Inputs of the model whose shape is not fixed. */
  dynamicInputs: string[];
  /** Operators through which shapes could not be followed. */
  opaqueOperators: string[];
}

/** How the model would be built. */
interface Build {
  version: string;
  /** Why this version reaches no DLA. */
  unfit: Reason[];
  /** What a float32 layer becomes. */
  floatType: string;
}

function buildOf({ tensorrt: version = DEFAULT_VERSION, precision = [] }: ModelOptions): Build {
  const unfit = versionReasons(version, 'jetson-dla', 'tensorrt');
  const flags = [precision].flat();
  if (!flags.every((flag) => flag === 'fp16' || flag === 'int8'))
    throw invalidOption('precision', precision, 'Use "fp16", "int8" or a list of both.');
  if (isStronglyTyped(version)) {
    if (flags.length === 0) return { version, unfit, floatType: 'float32' };
    const message = `TensorRT ${version} has no --${flags[0]}: the model's own types decide. Leave it out.`;
    throw new TensorcatError('INVALID_OPTION', message, { option: 'precision', value: precision });
  }
  // With --useDLACore, trtexec sets kFP16 unless it has --int8 (setupNetworkAndConfig in
  // samples/common/sampleEngines.cpp). With both flags, a layer that fails as INT8 can still be FP16.
  const onlyInt8 = flags.includes('int8') && !flags.includes('fp16');
  return { version, unfit, floatType: onlyInt8 ? 'int8' : 'float16' };
}

/** The shortest decimal that is the same float32. */
function tidy(scale: number): number {
  const short = [6, 7, 8].map((digits) => Number(scale.toPrecision(digits)));
  return short.find((value) => Math.fround(value) === scale) ?? scale;
}

function isFixed(shape: Fact['shape']): boolean {
  return shape !== undefined && !shape.includes(NaN);
}

function withNulls(shape: Fact['shape']): (number | null)[] | undefined {
  return shape?.map((extent) => (Number.isNaN(extent) ? null : extent));
}

function operandsOf({ node, inputs }: ConcatSite, { floatType }: Build): Operand[] {
  // Only a Concat with every input quantized is sure to be built as an integer layer.
  const quantized = inputs.every((input) => input?.quantized);
  return inputs.map((input = {}, index) => {
    const { dtype, scales } = quantized ? input.quantized! : { ...input, scales: undefined };
    return {
      name: node.inputs[index],
      dtype: dtype === 'float32' ? floatType : dtype,
      shape: input.shape,
      scale: scales?.length ? tidy(scales[0]!) : undefined,
    };
  });
}

function judgeSite(site: ConcatSite, build: Build, modelIsQuantized: boolean): ConcatNodeReport {
  const operands = operandsOf(site, build);
  const axis = attribute(site, 'axis', 1);
  const inputs = operands.map(({ name = '', shape, ...rest }) => ({
    name,
    ...rest,
    shape: withNulls(shape),
  }));
  const facts = { name: labelOf(site.node), within: site.within, axis, inputs };
  if (site.inputs.every((input) => input?.constant)) {
    return { ...facts, verdict: 'constant', reasons: [], unchecked: [] };
  }
  const outputScale = site.outputQuantizations
    .flatMap(({ scales = [] }) => scales.map(tidy))
    .find((scale) => scale !== operands[0]?.scale);
  const judged = isUndocumented(site, build.version)
    ? operands.map((operand) => ({ ...operand, dtype: undefined }))
    : operands;
  const layer = judgeLayer({ inputs: judged, axis, outputScale });
  const reasons = [...build.unfit, ...quantizationReasons(site, build.version), ...layer.reasons];
  const unchecked = [
    ...quantizationNotes(site, build.version, modelIsQuantized),
    ...layer.unchecked,
  ];
  const perChannel = site.inputs.findIndex((input) => new Set(input?.quantized?.scales).size > 1);
  if (perChannel >= 0 && operands[perChannel]!.scale !== undefined) {
    const message = `${inputs[perChannel]!.name} has a scale for each channel, and the DLA needs one for all. Quantize it per tensor.`;
    reasons.push({ rule: 'scales', message });
  }
  if (site.inControlFlow)
    unchecked.unshift('Control flow: whether the subgraph around it can be on the DLA.');
  const known = judged.every(({ dtype, shape }) => dtype && isFixed(shape));
  const verdict = reasons.length > 0 ? 'ineligible' : known ? 'eligible' : 'unknown';
  return { ...facts, verdict, reasons, unchecked };
}

function checkInputShape(
  graph: Graph,
  inputs: string[],
  name: string,
  shape: readonly number[],
): void {
  const stated = graph.declared.get(name)?.shape;
  const fits = (): boolean =>
    stated === undefined ||
    (stated.length === shape.length &&
      stated.every((n, dim) => Number.isNaN(n) || n === shape[dim]));
  const problem = !inputs.includes(name)
    ? `The model has no input ${describeValue(name)}. Its inputs are ${describeValue(inputs)}.`
    : !(isShape(shape) && fits()) &&
      `${describeValue(shape)} does not fit the input ${name}, which is ${formatKnownShape(stated ?? [])}. Give each unknown extent, and keep the others.`;
  if (problem)
    throw new TensorcatError('INVALID_OPTION', problem, { option: 'inputShapes', input: name });
}

/**
 * Judges every Concat node of an ONNX model, as `trtexec --useDLACore` of one TensorRT version would
 * build it. Weights are skipped, not read.
 *
 * @example
 * const { nodes } = await checkDlaModel(bytes, { tensorrt: '10.3', precision: ['int8', 'fp16'] });
 * const offDla = nodes.filter(({ verdict }) => verdict === 'ineligible');
 */
export async function checkDlaModel(
  model: ByteSource | Uint8Array,
  options: ModelOptions = {},
): Promise<ModelReport> {
  const { inputShapes = {} } = options;
  const build = buildOf(options);
  const source = ArrayBuffer.isView(model) ? byteSourceOf(model) : model;
  try {
    const parsed = await readModel(source, options);
    const { graph } = parsed;
    const inputs = graph.inputs.filter((name) => !graph.initializers.has(name));
    const given = new Map(Object.entries(inputShapes));
    for (const [name, shape] of given) checkInputShape(graph, inputs, name, shape);
    const { sites, opaque, quantized } = propagate(parsed, given);
    const nodes = sites.map((site) => judgeSite(site, build, quantized));
    const breaksLayout = ({ within, reasons }: ConcatNodeReport): boolean =>
      within.length === 0 && reasons.some(({ rule }) => LAYOUT_RULE.test(rule));
    const unfit = sites.flatMap(({ node }, at) => (breaksLayout(nodes[at]!) ? node.outputs : []));
    return {
      tensorrt: build.version,
      nodes,
      inputs: inputs.map((name) => ({ name, shape: withNulls(graph.declared.get(name)?.shape) })),
      cutAt: findCut(graph, inputs, unfit),
      dynamicInputs: inputs.filter(
        (name) => !given.has(name) && !isFixed(graph.declared.get(name)?.shape),
      ),
      opaqueOperators: [...opaque],
    };
  } catch (cause) {
    if (!(cause instanceof MalformedMessage)) throw cause;
    const message = `${source.name ?? 'The data'} is not an ONNX model: ${cause.message}. Export or copy it again.`;
    throw new TensorcatError('INVALID_FILE', message, { cause });
  }
}

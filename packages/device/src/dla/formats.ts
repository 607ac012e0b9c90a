// Each of TensorRT's layouts is a dense array [batch, groups, height, pitch, lanes]: channel c is
// lane c % lanes of group c / lanes, and a row of `width` pixels is padded to `pitch`.
import { elementSize, TensorcatError, type DType, type TensorSpec } from '@tensorcat/core';
import { checkChoice, checkSpec, elementCount, formatShape } from '@tensorcat/core/internal';
import { roundUp } from '../align.js';

const DLA_ROW_BYTES = 64;
const IMAGE_ROW_BYTES = { orin: 64, xavier: 32 };
export type Chip = keyof typeof IMAGE_ROW_BYTES;

interface Rule {
  /** Those of any TensorRT from 8.6 on. Every dtype if absent. */
  dtypes?: readonly DType[];
  lanes(channels: number): number;
  rowBytes?(chip: Chip): number;
}

const blocked = (lanes: number) => (): number => lanes;
const channelLast =
  (step: number) =>
  (channels: number): number =>
    roundUp(channels || 1, step);

/** By trtexec's names. */
const FORMATS = {
  chw: { lanes: blocked(1) },
  chw2: { dtypes: ['float16', 'bfloat16'], lanes: blocked(2) },
  chw4: { dtypes: ['int8', 'float16'], lanes: blocked(4) },
  chw16: { dtypes: ['float16'], lanes: blocked(16) },
  chw32: { dtypes: ['int8', 'float16', 'float32'], lanes: blocked(32) },
  hwc: { dtypes: ['float32', 'uint8'], lanes: channelLast(1) },
  hwc8: { dtypes: ['float16', 'bfloat16'], lanes: channelLast(8) },
  hwc16: { dtypes: ['float16', 'int8'], lanes: channelLast(16) },
  dla_linear: { dtypes: ['float16', 'int8'], lanes: blocked(1), rowBytes: () => DLA_ROW_BYTES },
  dla_hwc4: {
    dtypes: ['float16', 'int8'],
    lanes: (channels) => (channels === 1 ? 1 : 4),
    rowBytes: (chip) => IMAGE_ROW_BYTES[chip],
  },
} satisfies Record<string, Rule>;

export type PackedFormat = keyof typeof FORMATS;

export interface FormatOptions {
  /** Matters to `dla_hwc4` alone, whose rows align to 64 bytes on Orin (the default), 32 on Xavier. */
  chip?: Chip;
}

export interface Geometry {
  batch: number;
  channels: number;
  height: number;
  width: number;
  groups: number;
  pitch: number;
  lanes: number;
}

export function geometryOf(
  spec: TensorSpec,
  format: PackedFormat,
  { chip = 'orin' }: FormatOptions = {},
): Geometry {
  checkSpec(spec, 'The tensor');
  checkChoice('format', format, Object.keys(FORMATS));
  checkChoice('chip', chip, Object.keys(IMAGE_ROW_BYTES));
  const { dtype, shape } = spec;
  const rule: Rule = FORMATS[format];
  if (rule.dtypes && !rule.dtypes.includes(dtype)) {
    const message = `${format} holds ${rule.dtypes.join(' or ')}, not ${dtype}. Cast the tensor, or choose another format.`;
    throw new TensorcatError('UNSUPPORTED_TYPE', message, { dtype, format });
  }
  const [channels, height, width] = [1, 1, 1, ...shape].slice(-3) as [number, number, number];
  const needs =
    (format !== 'chw' && shape.length < 3 && 'a shape [..., C, H, W]') ||
    (format === 'dla_hwc4' && ![1, 3, 4].includes(channels) && '1, 3 or 4 channels');
  if (needs) {
    const message = `${format} needs ${needs}, but the shape is ${formatShape(shape)}. Reshape the tensor, or choose another format.`;
    throw new TensorcatError('INVALID_TENSOR', message, { shape, format });
  }
  const lanes = rule.lanes(channels);
  const pixelBytes = lanes * elementSize(dtype);
  const pitch = roundUp(width, (rule.rowBytes?.(chip) ?? pixelBytes) / pixelBytes);
  const batch = elementCount(shape, 0, shape.length - 3);
  return { batch, channels, height, width, groups: Math.ceil(channels / lanes), pitch, lanes };
}

/** The bytes of a tensor in a format, padding included. */
export function packedSize(
  spec: TensorSpec,
  format: PackedFormat,
  options?: FormatOptions,
): number {
  const { batch, groups, height, pitch, lanes } = geometryOf(spec, format, options);
  return elementCount([batch, groups, height, pitch, lanes]) * elementSize(spec.dtype);
}

// From bytes that can seek to tensors, whatever the format.
import type { ByteSource, DType, TensorSource } from '@tensorcat/core';
import { describeValue } from '@tensorcat/core/toolkit';
import { arrowFormatOf, type Format } from './format.js';
import { readNpyHeader } from './npy-header.js';
import { readSafetensorsHeader } from './safetensors.js';
import { expectedSize, storedSource, surplusWarning, type StoredTensor } from './stored.js';

export interface DecodeOptions {
  /** An Arrow column, a safetensors key, or the index of a Tensor message. */
  select?: string | number;
  /** The dtype of bits that the file cannot name: bfloat16 in .npy, say. */
  as?: DType;
  onWarning?: (message: string) => void;
  signal?: AbortSignal;
}

/** Closing it leaves the bytes open. */
export interface DecodedTensor extends TensorSource {
  format: Format;
  /** The columns of an Arrow table that are not part of the tensor. */
  otherColumns?: string[];
}

export interface SniffedFile {
  bytes: ByteSource;
  head: Uint8Array;
  format: Format;
}

type ArrowReader = typeof import('@tensorcat/arrow/read');
let arrowReader: Promise<ArrowReader> | undefined;

/** Kept, because `import` resolves the name again on every call. */
export function loadArrowReader(): Promise<ArrowReader> {
  return (arrowReader ??= import('@tensorcat/arrow/read'));
}

/** The header of a .npy or safetensors file. */
export function readStored(
  { bytes, head, format }: SniffedFile,
  select: DecodeOptions['select'],
): Promise<StoredTensor> {
  return format === 'npy' ? readNpyHeader(bytes, head) : readSafetensorsHeader(bytes, head, select);
}

export async function decodeTensor(
  file: SniffedFile,
  options: DecodeOptions,
): Promise<DecodedTensor> {
  const { bytes, format } = file;
  const { select, onWarning, signal } = options;
  if (arrowFormatOf(format)) {
    return (await loadArrowReader()).openArrow(bytes, { select, onWarning, signal });
  }
  const stored = await readStored(file, select);
  const source = storedSource(bytes, stored, options.as);
  if (bytes.size > expectedSize(stored)) onWarning?.(surplusWarning(bytes.name));
  // Not an error: one selection may be given for inputs of mixed formats.
  if (format === 'npy' && select !== undefined) {
    onWarning?.(
      `${bytes.name} holds one array, so the selection ${describeValue(select)} is ignored.`,
    );
  }
  return { ...source, format };
}

// A tensor's column is built anew from its values. This carries over what the inputs say of it.
import type { TensorSpec } from '@tensorcat/core';
import {
  describeValue,
  mergeEntryMetadata,
  withDimNames,
  type MergeMetadataOptions,
} from '@tensorcat/core/internal';
import type { Field } from '../ipc/schema.js';
import { conformField } from '../table/conform.js';
import { hasTensorExtension } from '../tensor/extensions.js';
import { tensorField, type ColumnOptions } from '../tensor/write/column.js';
import { columnMetadata } from './fields.js';
import type { Held } from './types.js';

export interface RebuildOptions extends ColumnOptions, MergeMetadataOptions {
  /** The tensor extension type, also in place of a plain list. */
  extension?: boolean;
}

/** The field for a tensor in place of `twins`: a list stays a list, and an extension type stays one. */
export function rebuiltField(
  twins: readonly Held<Field>[],
  row: TensorSpec,
  options: RebuildOptions,
): Field {
  const fields = twins.map(({ value }) => value);
  const { column, extension = fields.some(hasTensorExtension) } = options;
  const plainList = options.plainList || !extension;
  const subject = `metadata of column ${describeValue(twins[0]!.value.name)}`;
  const inputs = twins.map(({ name, value }) => ({ name, ...columnMetadata(value) }));
  const rank = row.shape.length + 1;
  const merged = mergeEntryMetadata(inputs, rank, { ...options, subject });
  const { metadata = [], dimNames } = merged;
  // Only the extension type has a place for dimension names, and not for the first axis.
  const entry = Object.fromEntries(
    plainList || dimNames?.[0] ? withDimNames(merged, rank) : metadata,
  );
  const built = tensorField(row, { column, plainList, metadata: { entry, dimNames } });
  const nullable = fields.some((field) => field.nullable);
  return { ...(extension || options.plainList ? built : conformField(built, fields[0])), nullable };
}

// The seam between tensorcat and a file format. A driver is a folder here, and a line in the registry.
import type { ArrowDataset } from '@tensorcat/arrow/read';
import type { ArrowFraming } from '@tensorcat/arrow/write';
import type {
  ByteSource,
  Dataset,
  DType,
  ReadOptions,
  TensorSource,
  TensorSpec,
} from '@tensorcat/core';
import type { FileLayout, TensorMetadata } from '@tensorcat/core/internal';
import type { ParsedLocation } from '../stores/location.js';
import type { Store } from '../stores/store.js';
import type { AppendableTable, AppendableTensor, GrowingFile } from './growth.js';

/** The formats that results can name. Add a registered one to it by declaration merging. */
export interface FormatNames {
  'arrow-file': true;
  'arrow-stream': true;
  'arrow-tensor-message': true;
  npy: true;
  safetensors: true;
  parquet: true;
  npz: true;
  torch: true;
  'torch-distributed': true;
  zarr: true;
  'checkpoint-index': true;
  raw: true;
}

export type Format = keyof FormatNames;
export type FormatName = Format | 'arrow' | 'feather' | 'file' | 'arrows' | 'stream' | 'tensor';

/** Keep it light, and import the code that does the work when `open` or `encode` is called. */
export interface FormatDriver {
  name: Format;
  /** In lower case, without the dot. Each also names the format, as do the `aliases`. */
  suffixes: readonly string[];
  aliases?: readonly string[];
  /** How its files start, in Latin-1. A file that ends within this is known to be truncated. */
  magic?: string;
  /** Finds where an object may start among other bytes, in Latin-1: behind one that is cut short. */
  landmark?: RegExp;
  /** Matches the name of the file that describes a folder in this format. `open` gets that file. */
  marker?: RegExp;
  /** It is refused as an output. */
  readOnly?: boolean;
  /** The options that writing takes. */
  options?: readonly (keyof LayoutOptions)[];
  /** It holds columns of any type, which share their rows. */
  table?: boolean;
  /** Its one tensor has no name, and a selection is ignored with a warning. */
  ignoresSelection?: boolean;
  /** Its objects are made to stand in a row: each is known by its index, and none is the default. */
  inRow?: boolean;
  /** It is valid after each batch of its `framing`, whose tail is an end marker of a few bytes. */
  live?: boolean;
  /** A 'doubtful' match yields to a certain one, and behind another object it must open. */
  detect(probe: Probe): boolean | 'doubtful';
  open(file: FormatFile, options: DecodeOptions): Promise<DecodedDataset>;
  /** Where every byte of a file with one tensor comes from. Sinks and workers need this. */
  layout?(spec: TensorSpec, options: LayoutOptions): FileLayout;
  /** The bytes around batches of rows, for an output that cannot wait for the row count. */
  framing?(row: TensorSpec, options: LayoutOptions): ArrowFraming;
  /** Undefined leaves the dataset to `layout`. What it cannot hold, it refuses or warns of. */
  encode?(dataset: Dataset, options: EncodeOptions): Promise<Encoding | undefined>;
  /** Checks that the file can take the input's rows, and changes nothing yet. */
  append?(file: GrowingFile, input: TensorSpec, options: EncodeOptions): Promise<AppendableTensor>;
  /** As `append`, for the rows of a table. */
  appendTable?(file: GrowingFile, rows: Dataset, options: EncodeOptions): Promise<AppendableTable>;
}

export interface Probe {
  /** The first kilobyte, or all there is. */
  head: Uint8Array;
  /** The first 32 bytes, in Latin-1. */
  text: string;
  /** Set behind another object. Ask for more proof there: an unfinished append leaves any numbers. */
  previous?: Format;
}

export interface FormatFile extends Pick<Probe, 'head'> {
  /** From the start of the object to the end of the file. They carry the job's context. */
  bytes: ByteSource;
  /** For a format that spans several files, to open and list those beside this one. */
  store: Store;
  location: ParsedLocation;
  /** For a driver with a `marker`. */
  folder?: Folder;
}

/** The folder that a file is in, on any store. A path that leads out of it is refused. */
export interface Folder {
  /** For messages. A path may follow it. */
  name: string;
  /** Undefined if there is no such file, and never for one that cannot be read. */
  openBytes(path: string, options?: ReadOptions): Promise<ByteSource | undefined>;
  /** It is closed along with the file that the folder is around. */
  openDataset(path: string): Promise<Dataset>;
  /** The paths of the folders in one, each ending in a slash. Absent if the store lists nothing. */
  subfolders?(path: string): Promise<string[]>;
}

interface TaskOptions {
  onWarning?: (message: string) => void;
  signal?: AbortSignal;
}

export interface DecodeOptions extends TaskOptions {
  /** The dtype of bits that the file cannot name: bfloat16 in .npy, say. */
  as?: DType;
  /** The dtype and shape of files that have no header. One extent may be -1: 'float32:-1,768'. */
  raw?: TensorSpec | string;
  /** Takes an Arrow stream with no end marker, and a file with stray bytes after its data. */
  allowUnfinished?: boolean;
  /** Leave out each `spec`, and `rows`, that would cost further reads. */
  schemaOnly?: boolean;
  /** With `schemaOnly`: the only entries that will be opened, if that is known. */
  selected?: readonly string[];
}

/** Closing it leaves the bytes open. */
export interface DecodedDataset extends Dataset {
  /** The object's length in bytes, since another may follow. Without this it fills the file. */
  measure?(): Promise<number>;
  /** Reads any columns, from any row to any row. */
  table?: ArrowDataset['table'];
  /** Set where the entries are too many to hold open: a tensor of each file that one is read from. */
  entryFiles?: (name: string) => Promise<readonly TensorSource[]>;
}

export interface LayoutOptions {
  /** Default "arrow-file". */
  format?: FormatName;
  /** The Arrow column or the safetensors key. Default: the input's own, else "tensor". */
  column?: string;
  /** Arrow tables: the rows in a batch. */
  batchRows?: number | 'all';
  /** Arrow tables: the most bytes in a batch. Default 1 GiB. */
  batchBytes?: number;
  /** Arrow tables: a list column with no extension type, which Hugging Face needs. */
  plainList?: boolean;
  /** To store beside one tensor: what `joinMetadata` gives for this format. */
  metadata?: TensorMetadata;
  /** The codec, for a format that has a choice of them. */
  compression?: string;
}

export interface EncodeOptions extends LayoutOptions, TaskOptions {}

/** A ranged file has a known size, so it can be written in parallel and resumed. */
export type Encoding =
  | {
      kind: 'ranged';
      bytes: ByteSource;
      /** All that the bytes are read from. A resumed run checks that these have not changed. */
      sources: readonly TensorSource[];
    }
  | { kind: 'sequential'; bytes: AsyncIterable<Uint8Array>; sources?: readonly TensorSource[] };

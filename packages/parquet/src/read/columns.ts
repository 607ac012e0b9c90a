// A Parquet schema as Arrow fields, each with the levels that mark its items.
import {
  createByteQueue,
  EXTENSION_METADATA,
  EXTENSION_NAME,
  flatLayout,
  metadataFrom,
  readMessage,
  sameType,
  Type,
  type DataType,
  type Field,
  type Schema,
} from '@tensorcat/arrow/internal';
import { describeValue, invalidFile, limitExceeded, type Named } from '@tensorcat/core/internal';
import { MAX_NESTING } from '../format/limits.js';
import { annotationOf, ARROW_SCHEMA, FileMetaData, type SchemaElement } from '../format/structs.js';
import { encode } from '../format/thrift.js';
import { parsing } from './errors.js';
import { leafType, physicalWidth, TIME_UNITS, typeOf } from './leaf-types.js';

const EXTENSIONS: Record<string, string> = { JSON: 'arrow.json', UUID: 'arrow.uuid' };
/** Arrow has no types for these. Their values are read as bytes, and the field records the type. */
export const PARQUET_ONLY = ['INTERVAL', 'BSON', 'VARIANT', 'GEOMETRY', 'GEOGRAPHY'];
export const LOGICAL_TYPE_KEY = 'PARQUET:logical_type';

/** Each entry of a leaf has a repetition and a definition level, and a value if it is defined. */
interface Levels {
  /** The lists around it. An entry that repeats a deeper one belongs to the item before it. */
  depth: number;
  /** An entry below this definition level has no item here: a list around it is empty or null. */
  present: number;
  /** An item below this definition level is null. */
  defined: number;
}

export interface ColumnNode extends Levels {
  field: Field;
  children: ColumnNode[];
  /** Its own, or the first one below it, whose levels tell its items apart. */
  leaf: Leaf;
}

export interface Column extends ColumnNode {
  /** Its part of the Parquet schema. */
  elements: SchemaElement[];
}

export interface Leaf extends Levels {
  /** Of its chunk in each row group. */
  index: number;
  element: SchemaElement;
  type: DataType;
  /** See `physicalWidth`. */
  width: number | undefined;
  /** The bytes of a value as Arrow has it, with a whole one for a boolean. 0 where they vary. */
  valueWidth: number;
  /** `column "name"`, for messages. */
  label: string;
  /** Its writer may have stored a whole unordered Arrow dictionary, with values that no row uses. */
  mayHoldUnused: boolean;
}

interface Tree {
  element: SchemaElement;
  children: Tree[];
}

export function leavesOf(node: ColumnNode): Leaf[] {
  return node.children.length === 0 ? [node.leaf] : node.children.flatMap(leavesOf);
}

function elementsOf({ element, children }: Tree): SchemaElement[] {
  return [element, ...children.flatMap(elementsOf)];
}

function treeOf(file: Named, elements: readonly SchemaElement[]): Tree {
  let next = 0;
  function take(depth: number): Tree {
    if (depth > MAX_NESTING) throw limitExceeded(file, 'too many levels of nesting', MAX_NESTING);
    const element = elements[next++];
    if (!element) throw invalidFile(file, 'its schema is incomplete');
    const children: Tree[] = [];
    while (children.length < (element.num_children ?? 0)) children.push(take(depth + 1));
    return { element, children };
  }
  const root = take(0);
  if (next < elements.length) throw invalidFile(file, 'its schema has fields that belong nowhere');
  return root;
}

async function recordedSchema(name: string | undefined, base64: Uint8Array): Promise<Schema> {
  const text = parsing(name, `its ${ARROW_SCHEMA}`, () => atob(new TextDecoder().decode(base64)));
  const bytes = Uint8Array.from(text, (character) => character.charCodeAt(0));
  const message = await readMessage(createByteQueue([bytes], name));
  if (typeof message === 'object' && message.kind === 'schema') return message.schema;
  throw invalidFile(name, `its ${ARROW_SCHEMA} is no schema`);
}

function fieldOf(
  element: SchemaElement,
  type: DataType,
  children: ColumnNode[],
  recorded: Field | undefined,
): Field {
  const annotation = annotationOf(element);
  const texts = new Map<string, string>();
  if (!recorded && EXTENSIONS[annotation]) texts.set(EXTENSION_NAME, EXTENSIONS[annotation]);
  if (element.field_id !== undefined && element.field_id >= 0) {
    texts.set('PARQUET:field_id', String(element.field_id));
  }
  if (PARQUET_ONLY.includes(annotation) && !recorded?.metadata.has(EXTENSION_NAME)) {
    const parameters = element.logical_type?.[annotation as 'GEOGRAPHY'];
    texts.set(LOGICAL_TYPE_KEY, JSON.stringify({ type: annotation, ...parameters }));
  }
  const metadata = metadataFrom(texts);
  for (const [key, value] of recorded?.metadata ?? []) metadata.set(key, value);
  if (recorded && !sameType(recorded.type, type)) {
    // An extension type gives a meaning to one storage type.
    for (const key of [EXTENSION_NAME, EXTENSION_METADATA]) metadata.delete(key);
  }
  const isBytes = element.type === 'BYTE_ARRAY' && ![Type.Decimal, Type.Null].includes(type.id);
  return {
    name: element.name,
    nullable: element.repetition_type === 'OPTIONAL' || type.id === Type.Null,
    type,
    children: children.map(({ field }) => field),
    metadata,
    // As in pyarrow, only text and bytes become dictionaries again.
    dictionary: isBytes ? recorded?.dictionary : undefined,
  };
}

function listType(recorded: Field | undefined): DataType {
  const { id } = recorded?.type ?? {};
  const isKept = id === Type.LargeList || id === Type.FixedSizeList;
  return isKept ? recorded!.type : typeOf(Type.List);
}

/** The format's rules for the lists of two levels that older writers made. */
function isItsOwnItem({ element, children }: Tree, listName: string): boolean {
  if (children.length !== 1 || children[0]!.element.repetition_type === 'REPEATED') return true;
  return element.name === 'array' || element.name === `${listName}_tuple`;
}

function columnsOf(file: Named, root: Tree, recordedFields: readonly Field[]): Column[] {
  let leaves = 0;
  let label = '';

  function parent(
    element: SchemaElement,
    type: DataType,
    levels: Levels,
    children: ColumnNode[],
    recorded?: Field,
  ): ColumnNode {
    if (type.id === Type.FixedSizeList && !(Number(type.parameters[0]) >= 0)) {
      throw invalidFile(file, `${label} has lists of a negative size`);
    }
    const field = fieldOf(element, type, children, recorded);
    return { ...levels, field, children, leaf: children[0]!.leaf };
  }

  function inside({ depth, defined }: Levels): Levels {
    return { depth: depth + 1, present: defined + 1, defined: defined + 1 };
  }

  function leafNode(element: SchemaElement, levels: Levels, recorded?: Field): ColumnNode {
    const type = leafType(element, recorded?.type);
    const width = physicalWidth(element);
    if (!holds(element, width, type)) throw invalidFile(file, `${label} has an impossible type`);
    const layout = flatLayout(type);
    const valueWidth = layout ? (layout.kind === 'fixed' ? layout.width : 0) : 1;
    const dictionary = recorded?.dictionary;
    const mayHoldUnused = dictionary ? !dictionary.ordered : element.type === 'BYTE_ARRAY';
    const leaf = {
      ...levels,
      index: leaves++,
      element,
      type,
      width,
      valueWidth,
      label,
      mayHoldUnused,
    };
    const field = fieldOf(element, type, [], recorded);
    return { ...levels, field, children: [], leaf };
  }

  /** A node whose own repetition `levels` already count. */
  function item(tree: Tree, levels: Levels, recorded?: Field): ColumnNode {
    const { element, children } = tree;
    if (children.length === 0) return leafNode(element, levels, recorded);
    const annotation = annotationOf(element);
    const [repeated] = children as [Tree];
    const wraps = children.length === 1 && repeated.element.repetition_type === 'REPEATED';
    const inner = recorded?.children[0];
    if (wraps && annotation.startsWith('MAP') && repeated.children.length === 2) {
      const type = recorded?.type.id === Type.Map ? recorded.type : typeOf(Type.Map, false);
      const entries = struct(repeated, inside(levels), inner);
      return parent(element, type, levels, [entries], recorded);
    }
    if (!wraps || !/^(LIST|MAP)/.test(annotation)) return struct(tree, levels, recorded);
    const child = isItsOwnItem(repeated, element.name)
      ? item(repeated, inside(levels), inner)
      : member(repeated.children[0]!, inside(levels), inner);
    return parent(element, listType(recorded), levels, [child], recorded);
  }

  function struct({ element, children }: Tree, levels: Levels, recorded?: Field): ColumnNode {
    const members = children.map((child, at) => member(child, levels, recorded?.children[at]));
    return parent(element, typeOf(Type.Struct_), levels, members, recorded);
  }

  function member(tree: Tree, outer: Levels, recorded?: Field): ColumnNode {
    const { name, repetition_type: repetition } = tree.element;
    if (repetition !== 'REPEATED') {
      const defined = outer.defined + Number(repetition === 'OPTIONAL');
      return item(tree, { ...outer, defined }, recorded);
    }
    const child = item(tree, inside(outer), recorded?.children[0]);
    return parent({ name }, listType(recorded), outer, [child], recorded);
  }

  // Some programs change the columns and pass the old record on, so it is matched by name.
  const byName = new Map(recordedFields.map((field) => [field.name, field]));
  return root.children.map((tree, at) => {
    const { name } = tree.element;
    label = `column ${describeValue(name)}`;
    const recorded = recordedFields[at]?.name === name ? recordedFields[at] : byName.get(name);
    const node = member(tree, { depth: 0, present: 0, defined: 0 }, recorded);
    return { ...node, elements: elementsOf(tree) };
  });
}

/** Whether values that are stored so can be of that type. */
function holds(element: SchemaElement, width: number | undefined, type: DataType): boolean {
  if (width === undefined) return true;
  if (!Number.isInteger(width) || width <= 0) return false;
  if ([Type.Null, Type.Bool].includes(type.id) || element.type === 'INT96') return true;
  if (type.id === Type.Decimal) return /INT|FIXED/.test(element.type!);
  const wanted = flatLayout(type)?.width;
  return wanted === width || (element.type === 'INT32' && (wanted === 1 || wanted === 2));
}

/** What a footer says, apart from its row groups. Files that agree on it share one. */
export interface Layout {
  schema: Schema;
  columns: Column[];
  leaves: Leaf[];
  hasArrowSchema: boolean;
  footer: Pick<FileMetaData, 'created_by' | 'column_orders' | 'encryption_algorithm'>;
}

let last: { key: string; layout: WeakRef<Layout> } | undefined;

/** `precise` are the indices of the INT96 leaves that need nanoseconds. */
export async function readLayout(
  bytes: { name?: string },
  footer: FileMetaData,
  precise: readonly number[] = [],
): Promise<Layout> {
  const shared = { ...footer, num_rows: 0, row_groups: [] };
  const described = encode(FileMetaData, shared);
  const key = `${precise.join()} ${new TextDecoder('latin1').decode(described)}`;
  const known = last?.key === key && last.layout.deref();
  if (known) return known;
  const pairs = new Map(
    footer.key_value_metadata?.map(({ key, value = new Uint8Array(0) }) => [key, value]),
  );
  const base64 = pairs.get(ARROW_SCHEMA);
  const recorded = base64?.length ? await recordedSchema(bytes.name, base64) : undefined;
  const metadata = new Map([...pairs, ...(recorded?.metadata ?? [])]);
  metadata.delete(ARROW_SCHEMA);
  const columns = parsing(bytes, 'its schema', () =>
    columnsOf(bytes, treeOf(bytes, footer.schema), recorded?.fields ?? []),
  );
  const fields = columns.map(({ field }) => field);
  const leaves = columns.flatMap(leavesOf);
  // A leaf and its field share their type.
  for (const index of precise)
    leaves[index]!.type.parameters = [TIME_UNITS.NANOS, leaves[index]!.type.parameters[1]!];
  const schema = { fields, metadata, bigEndian: false };
  const layout = {
    schema,
    columns,
    leaves,
    hasArrowSchema: recorded !== undefined,
    footer: shared,
  };
  last = { key, layout: new WeakRef(layout) };
  return layout;
}

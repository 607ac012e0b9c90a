// Four shaders serve every dtype, shape and input count: what varies is in a table. A dispatch
// fills `span` adjacent columns of `rows` rows. Adjacent threads write adjacent addresses.

/** The bytes that a thread moves at a time. At 1 it builds a 4-byte word from unaligned runs. */
export type Unit = 16 | 8 | 4 | 1;

/** With the output, the 8 storage buffers that every device offers. */
export const INPUT_SLOTS = 7;
export const WORKGROUP_SIZE = 128;
/** A table is a header and this many pieces, within the 16 KiB that every device offers. */
export const MOST_PIECES = 1000;
export const HEADER_WORDS = 8;
export const PIECE_WORDS = 4;
export const TABLE_BYTES = (HEADER_WORDS + MOST_PIECES * PIECE_WORDS) * 4;

const ELEMENT_TYPES: Record<Unit, string> = { 16: 'vec4u', 8: 'vec2u', 4: 'u32', 1: 'u32' };

function perSlot(code: (slot: number) => string): string {
  return Array.from({ length: INPUT_SLOTS }, (_, slot) => code(slot)).join('\n');
}

/** Branches on `slot`, because WGSL cannot index bindings. */
function switchOnSlot(slot: string, body: (input: string) => string): string {
  const label = (index: number): string => (index === 0 ? 'default' : `case ${index}u`);
  return `switch ${slot} {
    ${perSlot((index) => `${label(index)}: { ${body(`input${index}`)} }`)}
  }`;
}

/** Every offset and width in the table is counted in units. */
function declarations(type: string): string {
  return `
struct Piece { start: u32, width: u32, slot: u32, offset: u32 }
struct Table {
  rows: u32, stride: u32, origin: u32, span: u32, count: u32, threads: u32, step: u32, unused: u32,
  pieces: array<Piece, ${MOST_PIECES}>,
}
@group(0) @binding(0) var<uniform> table: Table;
@group(0) @binding(1) var<storage, read_write> output: array<${type}>;
${perSlot((slot) => `@group(0) @binding(${slot + 2}) var<storage, read> input${slot}: array<${type}>;`)}

fn pieceAt(column: u32) -> Piece {
  var low = 0u;
  for (var count = table.count; count > 1u; ) {
    let half = count >> 1u;
    low = select(low, low + half, table.pieces[low + half].start <= column);
    count -= half;
  }
  return table.pieces[low];
}

@compute @workgroup_size(${WORKGROUP_SIZE})
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  // The loop covers what the limit on workgroups leaves over.
  for (var thread = id.x; thread < table.threads; thread += groups.x * ${WORKGROUP_SIZE}u) {
    work(thread);
  }
}`;
}

/** A thread keeps to one column and takes every `step`-th row, so it looks its input up once. */
const ALIGNED = `
fn work(thread: u32) {
  let row = thread / table.span;
  let column = thread - row * table.span;
  let piece = pieceAt(column);
  var source = piece.offset + row * piece.width + column - piece.start;
  var place = table.origin + row * table.stride + column;
  let end = table.origin + table.rows * table.stride;
  let sourceStep = table.step * piece.width;
  let placeStep = table.step * table.stride;
  ${switchOnSlot(
    'piece.slot',
    (input) => `for (; place < end; place += placeStep) {
      output[place] = ${input}[source];
      source += sourceStep;
    }`,
  )}
}`;

/**
 * A thread owns one word of the output, and keeps those of its bytes that lie outside the span.
 * `step` is the threads a row, or 0 where the rows leave no word untouched and threads simply
 * count words. Either way no two threads share a word.
 */
const UNALIGNED = `
fn load(slot: u32, first: u32, last: u32) -> vec2u {
  var words: vec2u;
  ${switchOnSlot('slot', (input) => `words = vec2u(${input}[first], ${input}[last]);`)}
  return words;
}

fn work(thread: u32) {
  var word = (table.origin >> 2u) + thread;
  var end = table.origin + (table.rows - 1u) * table.stride + table.span;
  if (table.step > 0u) {
    let row = thread / table.step;
    let start = table.origin + row * table.stride;
    word = (start >> 2u) + thread - row * table.step;
    end = start + table.span;
  }
  end = min(end, word * 4u + 4u);
  var at = max(word * 4u, table.origin);
  if (at >= end) { return; }
  var row = (at - table.origin) / table.stride;
  var column = at - table.origin - row * table.stride;
  var value = output[word];
  while (at < end) {
    var length = table.stride - column;
    if (column < table.span) {
      let piece = pieceAt(column);
      length = min(end - at, piece.start + piece.width - column);
      let source = piece.offset + row * piece.width + column - piece.start;
      let words = load(piece.slot, source >> 2u, (source + length - 1u) >> 2u);
      let shift = (source & 3u) * 8u;
      // In two steps, because a shift by 32 is a shift by 0.
      let bytes = (words.x >> shift) | ((words.y << 1u) << (31u - shift));
      let mask = 0xffffffffu >> (32u - length * 8u);
      let place = (at & 3u) * 8u;
      value = (value & ~(mask << place)) | ((bytes & mask) << place);
    }
    at += length;
    column += length;
    if (column == table.stride) { column = 0u; row++; }
  }
  output[word] = value;
}`;

export function shaderCode(unit: Unit): string {
  return declarations(ELEMENT_TYPES[unit]) + (unit === 1 ? UNALIGNED : ALIGNED);
}

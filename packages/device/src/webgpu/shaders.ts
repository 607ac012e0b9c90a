// Four shaders serve every dtype, shape and input count: what varies is in a table. A dispatch
// fills `span` adjacent columns of `rows` rows. Adjacent threads write adjacent addresses.

/** The bytes that a thread moves at a time. At 1 it builds a 4-byte word from unaligned runs. */
export type Unit = 16 | 8 | 4 | 1;

/** With the output, the 8 storage buffers that every device offers. */
export const INPUT_SLOTS = 7;
export const WORKGROUP_SIZE = 128;
/** A table is a header and this many pieces, within the 16 KiB that every device offers. */
export const MOST_PIECES = 1000;
export const TABLE_BYTES = tableBytes(MOST_PIECES);

/** The header has 8 words, and each piece 4. */
export function tableBytes(pieces: number): number {
  return 32 + 16 * pieces;
}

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

/**
 * Every offset and width in the table is counted in units. A last piece that is wider than the span
 * is cut short, which is how rows with gaps between them are read.
 */
function declarations(type: string): string {
  return `
struct Piece { start: u32, width: u32, slot: u32, offset: u32 }
struct Table {
  rows: u32, stride: u32, origin: u32, span: u32,
  count: u32, threads: u32, step: u32, wordsPerRow: u32,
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
 * A thread owns a word of the output, and the same word every `step` rows on. It finds once the
 * one to four runs that make the word up, and keeps any byte that lies outside the span. Where the
 * rows leave no word untouched, `wordsPerRow` is 0 and threads simply count words. Either way no
 * two threads share a word.
 */
const UNALIGNED = `
struct Run { row: u32, slot: u32, source: u32, sourceStep: u32, length: u32, shift: u32 }

fn load(slot: u32, source: u32, length: u32) -> u32 {
  let first = source >> 2u;
  let last = (source + length - 1u) >> 2u;
  var words: vec2u;
  ${switchOnSlot('slot', (input) => `words = vec2u(${input}[first], ${input}[last]);`)}
  let shift = (source & 3u) * 8u;
  // In two steps, because a shift by 32 is a shift by 0.
  return (words.x >> shift) | ((words.y << 1u) << (31u - shift));
}

fn work(thread: u32) {
  var word = (table.origin >> 2u) + thread;
  if (table.wordsPerRow > 0u) {
    let row = thread / table.wordsPerRow;
    let start = table.origin + row * table.stride;
    word = (start >> 2u) + thread - row * table.wordsPerRow;
    if (word * 4u >= start + table.span) { return; }
  }
  // Rows are counted from \`step\` rows before the origin, where the first word may begin.
  let period = table.step * table.stride;
  let at = word * 4u + period - table.origin;
  var row = at / table.stride;
  var column = at - row * table.stride;
  var runs: array<Run, 4>;
  var count = 0u;
  for (var byte = 0u; byte < 4u; ) {
    var length = table.stride - column;
    if (column < table.span) {
      let piece = pieceAt(column);
      length = min(4u - byte, min(piece.start + piece.width, table.span) - column);
      let source = piece.offset + (row - table.step) * piece.width + column - piece.start;
      runs[count] = Run(row, piece.slot, source, table.step * piece.width, length, byte * 8u);
      count++;
    }
    byte += length;
    column += length;
    if (column == table.stride) { column = 0u; row++; }
  }
  if (count == 0u) { return; }
  for (var turn = 0u; runs[0].row + turn * table.step < table.rows + table.step; turn++) {
    var value = 0u;
    var filled = 0u;
    for (var index = 0u; index < count; index++) {
      let run = runs[index];
      // A row before the first wraps around to a large number.
      if (run.row + turn * table.step - table.step < table.rows) {
        let mask = 0xffffffffu >> (32u - run.length * 8u);
        value |= (load(run.slot, run.source + turn * run.sourceStep, run.length) & mask) << run.shift;
        filled |= mask << run.shift;
      }
    }
    if (filled == 0xffffffffu) {
      output[word] = value;
    } else if (filled != 0u) {
      output[word] = value | (output[word] & ~filled);
    }
    word += period >> 2u;
  }
}`;

export function shaderCode(unit: Unit): string {
  return declarations(ELEMENT_TYPES[unit]) + (unit === 1 ? UNALIGNED : ALIGNED);
}

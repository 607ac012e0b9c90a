// The WebAssembly loops. Each runs `count` times (at least once), stepping every address by its
// stride. They know no shapes: plan.ts decides what to call them with.
import {
  add,
  below,
  constant,
  doWhile,
  encodeModule,
  get,
  load,
  or,
  set,
  shuffle,
  store,
  subtract,
  swizzle,
  type Code,
  type WasmFunction,
  type WordSize,
} from './encode.js';

export const BLEND_SOURCES = 4;

export type Loop = (...parameters: number[]) => void;

export interface Loops {
  memory: ArrayBuffer;
  functions: Record<string, Loop>;
}

// Every loop's parameters start (count, to, toStride), then (from, fromStride, extra) per source.
const COUNT = 0;
const TO = 1;
const FROM = 3;
const EXTRA = 5;

export const upTo = (count: number): number[] => [...Array(count).keys()];

function loop(
  name: string,
  sources: number,
  before: Code,
  body: Code,
  parameters = 3 + 3 * sources,
): WasmFunction {
  const pointers = [TO, ...upTo(sources).map((source) => FROM + 3 * source)];
  const advance = pointers.flatMap((pointer) => set(pointer, add(get(pointer), get(pointer + 1))));
  const countDown = set(COUNT, subtract(get(COUNT), constant(1)));
  return {
    name,
    parameters,
    body: [...before, ...doWhile([...body, ...advance, ...countDown], get(COUNT))],
  };
}

function copyWord(size: WordSize, offset?: Code): Code {
  const address = (pointer: number): Code => (offset ? add(get(pointer), offset) : get(pointer));
  return store(size, address(TO), load(size, address(FROM)));
}

/** `word` copies one word. `pair` copies a second too, `extra` bytes on, which may overlap it. */
function copyLoops(size: WordSize): WasmFunction[] {
  return [
    loop(`word${size}`, 1, [], copyWord(size)),
    loop(`pair${size}`, 1, [], [...copyWord(size), ...copyWord(size, get(EXTRA))]),
  ];
}

/** Copies vectors up to the one that starts `extra` bytes on. */
function runLoop(): WasmFunction {
  const offset = EXTRA + 1;
  const step = [...copyWord(16, get(offset)), ...set(offset, add(get(offset), constant(16)))];
  return loop(
    'run',
    1,
    [],
    [
      ...set(offset, constant(0)),
      ...doWhile(step, below(get(offset), get(EXTRA))),
      ...copyWord(16, get(EXTRA)),
    ],
  );
}

/** Makes a vector of bytes picked from each source, by the indices at that source's `extra`. */
function blendLoop(sources: number): WasmFunction {
  const firstMask = 4 + 3 * sources;
  const each = upTo(sources);
  const masks = each.flatMap((source) =>
    set(firstMask + source, load(16, get(EXTRA + 3 * source))),
  );
  const picks = each.map((source) =>
    swizzle(load(16, get(FROM + 3 * source)), get(firstMask + source)),
  );
  return loop(
    `blend${sources}`,
    sources,
    masks,
    store(
      16,
      get(TO),
      picks.reduce((a, b) => or(a, b)),
    ),
  );
}

/**
 * Transposes a square of `size`-byte cells whose lines are vectors. Its last two parameters are the
 * distances between the lines that it reads, and between those that it writes.
 */
function transposeLoop(size: number): WasmFunction {
  const lines = upTo(16 / size);
  const [toLine, cursor] = [EXTRA + 1, EXTRA + 2];
  let [held, spare] = [cursor + 1, cursor + 17];
  const walk = (start: number, step: number, visit: (line: number) => Code): Code =>
    lines.flatMap((line) => [
      ...set(cursor, line ? add(get(cursor), get(step)) : get(start)),
      ...visit(line),
    ]);
  const body = walk(FROM, EXTRA, (line) => set(held + line, load(16, get(cursor))));
  // Each round zips the first half of the lines with the second; log2(lines) rounds transpose.
  for (let round = 1; round < lines.length; round *= 2) {
    for (const line of lines) {
      const zip = upTo(16).map((byte) => {
        const cell = Math.floor(byte / size);
        return (cell % 2) * 16 + (line % 2) * 8 + (cell >> 1) * size + (byte % size);
      });
      const first = held + (line >> 1);
      body.push(...set(spare + line, shuffle(get(first), get(first + lines.length / 2), zip)));
    }
    [held, spare] = [spare, held];
  }
  body.push(...walk(TO, toLine, (line) => store(16, get(cursor), get(held + line))));
  return loop(`transpose${size}`, 1, [], body, cursor);
}

/** Undefined where WebAssembly or its SIMD is missing, or a content security policy forbids it. */
export function compileLoops(memoryBytes: number): Loops | undefined {
  const functions = [
    ...([1, 2, 4, 8, 16] as const).flatMap(copyLoops),
    runLoop(),
    ...[1, 2, 4, 8].map(transposeLoop),
    ...[1, 2, 3, 4].map(blendLoop),
  ];
  try {
    const { exports } = new WebAssembly.Instance(
      new WebAssembly.Module(encodeModule(functions, memoryBytes / 2 ** 16)),
    );
    return {
      memory: (exports.memory as WebAssembly.Memory).buffer,
      functions: exports as Record<string, Loop>,
    };
  } catch {
    return undefined;
  }
}

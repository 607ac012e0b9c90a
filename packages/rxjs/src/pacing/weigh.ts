/** Deep enough for an array of records of tensors. */
const DEPTH = 4;

/** The bytes of the typed arrays in a value. A lazy source holds none. */
export function weigh(value: unknown, depth = DEPTH): number {
  if (typeof value === 'string') return value.length;
  if (typeof value !== 'object' || value === null) return 0;
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return value.byteLength;
  const { data, read } = value as { data?: unknown; read?: unknown };
  if (ArrayBuffer.isView(data)) return data.byteLength;
  if (depth === 0 || typeof read === 'function') return 0;
  let bytes = 0;
  for (const field of Object.values(value)) bytes += weigh(field, depth - 1);
  return bytes;
}

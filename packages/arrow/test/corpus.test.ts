import { readFileSync } from 'node:fs';
import { openArrow, openArrowRows, readArrowStream } from '@tensorcat/arrow';
import { TensorcatError } from '@tensorcat/core';
import { bytesOfSample, corpusFiles, seededRandom } from '@tensorcat/fixtures';
import { describe, expect, test } from 'vitest';
import { chunksOf, counted, gather, readRange, sha256 } from './support.js';

const CODES: Record<string, string> = {
  'ambiguous tensor': 'AMBIGUOUS_SELECTION',
  'ambiguous column': 'AMBIGUOUS_SELECTION',
  ragged: 'RAGGED_ROWS',
  strings: 'UNSUPPORTED_TYPE',
  sparse: 'UNSUPPORTED_TYPE',
  nulls: 'NULL_VALUES',
  truncated: 'TRUNCATED_FILE',
  'empty file': 'UNSUPPORTED_FORMAT',
  'feather v1': 'UNSUPPORTED_FORMAT',
  'shape mismatch': 'INVALID_FILE',
  'bad permutation': 'INVALID_FILE',
};

const files = corpusFiles().filter(({ file }) => !/\.(npy|safetensors)$/.test(file));

describe.each(files)('$file', ({ file, path, format, expect: expectations }) => {
  const bytes = readFileSync(path);
  describe.each(expectations.map((entry) => [entry.column ?? entry.index, entry] as const))(
    'select %s',
    (select, { error, messageMatches, candidates, rows, dtype, shape, sha256: hash }) => {
      const streamed = () =>
        gather(
          readArrowStream(chunksOf(bytes, 61), {
            select,
            allowUnfinished: file.includes('no_end_marker'),
          }),
        );

      if (rows) {
        test('opens row by row', async () => {
          const found = [];
          for (const row of await openArrowRows(bytes, { select })) {
            found.push({
              dtype: row.dtype,
              shape: row.shape,
              sha256: sha256(await readRange(row)),
            });
            await row.close();
          }
          expect(found).toEqual(rows);
        });
      }

      if (error) {
        test(`is refused: ${error}`, async () => {
          const refusal = await openArrow(counted(bytes, 'given'), { select }).catch((e) => e);
          expect(refusal).toBeInstanceOf(TensorcatError);
          expect(refusal.code).toBe(CODES[error]);
          expect(refusal.message).toMatch(/^given /);
          expect(refusal.message).toMatch(new RegExp(messageMatches!, 'i'));
          for (const candidate of candidates ?? []) expect(refusal.message).toContain(candidate);
          if (candidates) expect(refusal.candidates).toEqual(candidates);
          if (error === 'ambiguous tensor') expect(await streamed()).toHaveLength(3);
          else await expect(streamed()).rejects.toMatchObject({ code: CODES[error] });
        });
        return;
      }

      test('reads whole, by range and by row', async () => {
        const allowUnfinished = file.includes('no_end_marker');
        if (allowUnfinished) await expect(openArrow(bytes)).rejects.toThrow(/end marker/);
        const source = await openArrow(counted(bytes), { select, allowUnfinished });
        expect(source).toMatchObject({ format, dtype, shape, name: 'data.arrow' });
        const whole = await readRange(source);
        expect(sha256(whole)).toBe(hash);
        const random = seededRandom(whole.length);
        const reads = Array.from({ length: 20 }, async () => {
          const from = random.int(0, whole.length);
          const part = await readRange(source, from, random.int(0, whole.length - from));
          expect(part.equals(whole.subarray(from, from + part.length))).toBe(true);
        });
        await Promise.all(reads);
        await expect(readRange(source, whole.length, 1)).rejects.toMatchObject({
          code: 'INVALID_RANGE',
        });
        await source.close();
        if (format === 'arrow-tensor-message') return;
        const each = await openArrowRows(bytes, { select, allowUnfinished });
        expect(each.map((row) => row.shape)).toEqual(Array(shape![0]).fill(shape!.slice(1)));
        expect(sha256(Buffer.concat(await Promise.all(each.map((row) => readRange(row)))))).toBe(
          hash,
        );
        await Promise.all(each.map((row) => row.close()));
      });

      test('reads as it arrives', async () => {
        const tensors = await streamed();
        expect(sha256(Buffer.concat(tensors.map(bytesOfSample)))).toBe(hash);
        for (const tensor of tensors) {
          expect([tensor.dtype, tensor.shape.slice(1)]).toEqual([dtype, shape!.slice(1)]);
        }
        expect(tensors.reduce((sum, t) => sum + (t.shape[0] ?? 0), 0)).toBe(shape![0] ?? 0);
      });
    },
  );
});

import { join } from 'node:path';
import { activeKernel, byteSize, type TensorSource, type TensorSpec } from '@tensorcat/core';
import { createTensorSink, diffFiles, openTensor, writeTensor } from '@tensorcat/io';
import { concatAlong, writeTo } from '@tensorcat/rxjs';
import { from, lastValueFrom } from 'rxjs';
import { patternSource } from '../pattern.js';
import { formatBytes, formatSpec } from '../text.js';

const SHARDS = 8;
const SHARD: TensorSpec = { dtype: 'float32', shape: [16_384, 1024] };

export async function showShards(folder: string): Promise<void> {
  const shards: TensorSource[] = [];
  for (let index = 0; index < SHARDS; index++) {
    const path = join(folder, `shard-${index}.arrow`);
    await writeTensor(path, patternSource(SHARD, index * byteSize(SHARD)));
    shards.push(await openTensor(path));
  }
  const output = join(folder, 'joined.arrow');
  const start = performance.now();
  const spec = await lastValueFrom(
    from(shards).pipe(concatAlong({ axis: 0 }), writeTo(createTensorSink(output))),
  );
  const seconds = (performance.now() - start) / 1000;
  const { difference } = await diffFiles(join(folder, 'shard-*.arrow'), output);
  if (difference) throw new Error(difference.message);

  const { name, reason } = activeKernel();
  console.log(`   ${SHARDS} x ${formatSpec(SHARD)} = ${formatSpec(spec)}`);
  console.log(`   verified:    every byte of ${formatBytes(byteSize(spec))}`);
  console.log(`   throughput:  ${formatBytes(byteSize(spec) / seconds)}/s`);
  console.log(`   peak memory: ${formatBytes(process.resourceUsage().maxRSS * 1024)}`);
  console.log(`   kernel:      ${name}${reason ? ` (${reason})` : ''}`);
}

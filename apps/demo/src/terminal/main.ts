import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { concat, toArray } from '@tensorcat/core';
import { REFERENCE } from '../samples.js';
import { formatSpec } from '../text.js';
import { showDevices } from './devices.js';
import { showShards } from './shards.js';
import { showTables } from './tables.js';

function showReference(): void {
  const inputs = Object.values(REFERENCE.inputs());
  const result = concat(inputs);
  console.log(`   ${inputs.map(formatSpec).join(' + ')} = ${formatSpec(result)}`);
  const [planes] = toArray(result) as number[][][][];
  planes!.forEach((plane, index) => console.log(`   plane ${index}: ${JSON.stringify(plane)}`));
}

const folder = mkdtempSync(join(tmpdir(), 'tensorcat-demo-'));
process.once('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
process.once('SIGINT', () => process.exit(130));

console.log('1. The reference example, on the default axis');
showReference();
console.log('\n2. Arrow shards, streamed through concatAlong into a file');
await showShards(folder);
console.log('\n3. Parquet shards, joined with every column');
await showTables(folder);
console.log('\n4. The device adapter, preferring DLA, then GPU, then CPU');
await showDevices();
console.log(
  '\nNext: `npm run demo:web` for the web demo, `npx tensorcat --help` for your own files.',
);

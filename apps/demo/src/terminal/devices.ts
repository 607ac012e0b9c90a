import { selectBackend } from '@tensorcat/device';
import { checkDla } from '@tensorcat/device/dla';
import { FEATURE_MAPS, REFERENCE } from '../samples.js';
import { formatRanOn, formatSpec } from '../text.js';

export async function showDevices(): Promise<void> {
  for (const sample of [REFERENCE, FEATURE_MAPS]) {
    const inputs = Object.values(sample.inputs());
    const { eligible, reasons, format } = checkDla(inputs);
    console.log(`   ${inputs.map(formatSpec).join(' + ')}`);
    console.log(`     DLA: ${eligible ? `eligible, as ${format}` : 'not eligible'}`);
    for (const { message } of reasons) console.log(`       ${message}`);
  }
  const backend = await selectBackend({
    prefer: ['dla', 'gpu', 'cpu'],
    onFallback({ from, reasons }) {
      console.log(
        `     not on the ${from.toUpperCase()}: ${reasons.map(({ message }) => message).join(' ')}`,
      );
    },
  });
  try {
    const { ranOn } = await backend.concat(Object.values(FEATURE_MAPS.inputs()));
    console.log(`     ran on: ${formatRanOn(ranOn)}`);
  } finally {
    await backend.dispose();
  }
}

import { createRequire } from 'node:module';
import { activeKernel, TensorcatError } from '@tensorcat/core';
import { createTrtexecBackend } from '@tensorcat/device/dla';
import { createWebGpuBackend } from '@tensorcat/device/webgpu';
import { printJson, printResult } from '../terminal/print.js';

const TRTEXEC_TIMEOUT_MS = 30_000;

interface Finding {
  name: string;
  available: boolean;
  /** What was found, or else why not and what to install. */
  detail: string;
}

/** `look` describes what it finds, or throws the reason and the remedy. */
async function probe(name: string, look: () => string | Promise<string>): Promise<Finding> {
  try {
    return { name, available: true, detail: await look() };
  } catch (error) {
    if (!(error instanceof TensorcatError)) throw error;
    return { name, available: false, detail: error.message };
  }
}

function nativeKernel(): string {
  const { name, reason = '' } = activeKernel();
  if (name === 'native') return 'in use';
  throw new TensorcatError('KERNEL_UNAVAILABLE', reason);
}

async function webGpu(): Promise<string> {
  const { adapter, dispose } = await createWebGpuBackend();
  await dispose();
  return `WebGPU on ${adapter.name}${adapter.software ? ' (a software adapter, not a GPU)' : ''}`;
}

async function dla(): Promise<string> {
  const { path, version } = await createTrtexecBackend({
    dlaCore: 0,
    timeoutMs: TRTEXEC_TIMEOUT_MS,
  });
  return `TensorRT ${version} at ${path} (only a run shows whether there is a DLA core)`;
}

function findPeers(...peers: string[]): string {
  const missing = peers.filter((peer) => {
    try {
      return !createRequire(import.meta.url).resolve(peer);
    } catch (error) {
      // One that can only be imported is installed all the same.
      return (error as NodeJS.ErrnoException).code !== 'ERR_PACKAGE_PATH_NOT_EXPORTED';
    }
  });
  if (missing.length === 0) return peers.join(' and ');
  const message = `Run: npm install ${missing.join(' ')} (with -g if tensorcat is global)`;
  throw new TensorcatError('MISSING_DEPENDENCY', message);
}

export async function doctor({ json }: { json?: boolean }): Promise<void> {
  const findings = await Promise.all([
    probe('portable kernel', () => (activeKernel().name === 'portable' ? 'in use' : 'in reserve')),
    probe('native kernel', nativeKernel),
    probe('--backend gpu', webGpu),
    probe('--backend dla', dla),
    probe('s3:// (S3)', () => findPeers('@aws-sdk/client-s3')),
    probe('.zarr (Blosc, LZ4)', () => findPeers('zarrita')),
    probe('--queue (BullMQ)', () => findPeers('bullmq', 'ioredis')),
  ]);
  const { version: node, platform, arch } = process;
  if (json) return printJson({ node, platform, arch, findings });
  printResult(`Node ${node} on ${platform} ${arch}`);
  const width = Math.max(...findings.map(({ name }) => name.length));
  for (const { name, available, detail } of findings) {
    printResult(`${name.padEnd(width)}  ${available ? 'found  ' : 'missing'}  ${detail}`);
  }
}

import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { TOOLS_HOME } from '@tensorcat/fixtures';

export const PEER_VERSIONS = {
  '@tensorflow/tfjs-backend-cpu': '4.22.0',
  '@tensorflow/tfjs-backend-wasm': '4.22.0',
  '@tensorflow/tfjs-backend-webgpu': '4.22.0',
  '@tensorflow/tfjs-core': '4.22.0',
  'numpy-ts': '1.4.0',
  'onnxruntime-node': '1.31.1',
};

export type LoadPeer = <Module>(name: keyof typeof PEER_VERSIONS) => Module;

const FOLDER = join(TOOLS_HOME, 'bench-peers');

function isInstalled([name, version]: [string, string]): boolean {
  const manifest = join(FOLDER, 'node_modules', name, 'package.json');
  return existsSync(manifest) && JSON.parse(readFileSync(manifest, 'utf8')).version === version;
}

/** Installs the JavaScript peers outside the project, unless they are there already. */
export function installPeers(): LoadPeer {
  const manifest = join(FOLDER, 'package.json');
  if (!Object.entries(PEER_VERSIONS).every(isInstalled)) {
    console.error(`Installing ${Object.keys(PEER_VERSIONS).join(', ')} into ${FOLDER}`);
    mkdirSync(FOLDER, { recursive: true });
    writeFileSync(manifest, JSON.stringify({ private: true, dependencies: PEER_VERSIONS }));
    const flags = ['--prefix', FOLDER, '--ignore-scripts', '--no-audit', '--no-fund'];
    execFileSync('npm', ['install', ...flags], {
      stdio: ['ignore', process.stderr, process.stderr],
    });
  }
  return createRequire(manifest);
}

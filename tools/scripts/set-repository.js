// npm accepts provenance only from the repository that a package's manifest names. The release
// workflow knows which that is, so it is written in just before publishing.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

const { GITHUB_SERVER_URL, GITHUB_REPOSITORY } = process.env;
if (GITHUB_REPOSITORY) {
  const url = `git+${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}.git`;
  for (const directory of [
    'apps/cli',
    ...readdirSync('packages').map((name) => `packages/${name}`),
  ]) {
    const path = `${directory}/package.json`;
    const manifest = {
      ...JSON.parse(readFileSync(path, 'utf8')),
      repository: { type: 'git', url, directory },
    };
    writeFileSync(path, `${JSON.stringify(manifest, null, 2)}\n`);
  }
}

# Keeps a "Version packages" pull request up to date, and publishes when that is merged.
# Linted with actionlint. Not yet run on GitHub: of the prebuilds, only Linux x64 has been built
# and loaded on its own platform.
name: Release

on:
  push:
    branches: [main]

concurrency: release

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  prebuild:
    strategy:
      matrix:
        # The oldest Linux images give the binary the oldest glibc to depend on.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-14, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - if: runner.os == 'Windows'
        uses: ilammy/msvc-dev-cmd@v1
      - run: npm run build -- --filter=@tensorcat/native
      - run: npm run build:prebuilt --workspace packages/native
      - run: npm test --workspace packages/native
      - uses: actions/upload-artifact@v4
        with:
          name: prebuild-${{ matrix.os }}
          path: packages/native/prebuilds
          if-no-files-found: error

  release:
    needs: [check, prebuild]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: npm run build
      - uses: actions/download-artifact@v4
        with:
          pattern: prebuild-*
          merge-multiple: true
          path: packages/native/prebuilds
      - uses: changesets/action@v1
        with:
          title: Version packages
          version: npm run release:version
          publish: npm run release:publish
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
          NPM_CONFIG_PROVENANCE: 'true'

import { expect, test } from 'vitest';

test.for([
  ['@tensorcat/device', 'concatSourcesOn createCpuBackend selectBackend'],
  ['@tensorcat/device/webgpu', 'createWebGpuBackend'],
  [
    '@tensorcat/device/dla',
    'checkDla checkDlaModel concatPacked createTrtexecBackend pack packedSize planTrtexec toOnnx unpack',
  ],
])('%s exports these names', async ([entry, names]) => {
  expect(
    Object.keys(await import(entry!))
      .sort()
      .join(' '),
  ).toBe(names);
});

// A real device behind a proxy that counts what is asked of it, and can enforce lower limits than
// any adapter has, so that small tensors take the paths that large ones do.
import { expect } from 'vitest';

type Limits = Partial<Record<keyof GPUSupportedLimits, number>>;

export const LOW_LIMITS: Limits = {
  maxStorageBufferBindingSize: 2048,
  maxComputeWorkgroupsPerDimension: 1,
};

/** `hooks[name]` sees each call's arguments, and may change its result. */
function intercept<T extends object>(target: T, hooks: Record<string, any>): T {
  return new Proxy(target, {
    get(_, name: string) {
      const value = (target as any)[name];
      if (typeof value !== 'function') return hooks[name] ?? value;
      return (...args: unknown[]) => {
        const result = value.apply(target, args);
        return hooks[name]?.(result, ...args) ?? result;
      };
    },
  });
}

export function watchDevice(real: GPUDevice, lowered?: Limits) {
  const limits = intercept(real.limits, lowered ?? {});
  const seen = {
    pipelines: [] as string[],
    dispatches: 0,
    copiedBytes: 0,
    live: new Set<GPUBuffer>(),
  };
  const pass = {
    dispatchWorkgroups(_: unknown, count: number) {
      if (count > limits.maxComputeWorkgroupsPerDimension) expect.fail(`${count} workgroups`);
      seen.dispatches++;
    },
  };
  const encoder = {
    beginComputePass: (made: object) => intercept(made, pass),
    copyBufferToBuffer: (_: unknown, ...args: number[]) => void (seen.copiedBytes += args[4]!),
  };
  const device = intercept(real, {
    limits,
    // Work is shared among threads in another way on hardware. This covers that way too.
    adapterInfo: lowered && { vendor: 'posing as hardware' },
    createCommandEncoder: (made: object) => intercept(made, encoder),
    createComputePipeline: (_: unknown, { label }: GPUObjectDescriptorBase) =>
      void seen.pipelines.push(label!),
    createBindGroup(_: unknown, { entries }: { entries: { resource: GPUBufferBinding }[] }) {
      const longest = Math.max(...entries.slice(1).map(({ resource }) => resource.size!));
      if (longest > limits.maxStorageBufferBindingSize)
        expect.fail(`a binding of ${longest} bytes`);
    },
    createBuffer(buffer: GPUBuffer) {
      const destroy = buffer.destroy.bind(buffer);
      seen.live.add(
        Object.assign(buffer, { destroy: () => (seen.live.delete(buffer), destroy()) }),
      );
    },
  });
  return { device, seen };
}

export { createCpuBackend } from './cpu.js';
export { concatSourcesOn, type BackendSource, type LazyOptions } from './lazy.js';
export {
  selectBackend,
  type DeviceKind,
  type Fallback,
  type Route,
  type SelectedBackend,
  type SelectOptions,
} from './select.js';

import { readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

const DRIVER_SETTINGS = ['VK_DRIVER_FILES', 'VK_ADD_DRIVER_FILES', 'VK_ICD_FILENAMES'];
const PATH_SETTINGS = ['XDG_CONFIG_HOME', 'XDG_CONFIG_DIRS', 'XDG_DATA_HOME', 'XDG_DATA_DIRS'];
/** Where the Vulkan loader looks, as the distributions build it. */
const SYSTEM_ROOTS = [
  '/etc',
  '/etc/xdg',
  '/usr/local/etc',
  '/usr/share',
  '/usr/local/share',
  '/run/opengl-driver/share',
];

function hasEntries(folder: string): boolean {
  try {
    return readdirSync(folder).length > 0;
  } catch {
    return false;
  }
}

/**
 * False only on a Linux system with no Vulkan driver. Dawn would find that out too, but it prints
 * a stack of warnings that cannot be silenced.
 */
export function mayHaveDriver(): boolean {
  const { platform, env } = process;
  if (platform !== 'linux' || DRIVER_SETTINGS.some((name) => env[name])) return true;
  return [
    ...SYSTEM_ROOTS,
    ...['.config', '.local/share'].map((folder) => join(homedir(), folder)),
    ...PATH_SETTINGS.flatMap((name) => env[name]?.split(':') ?? []),
  ].some((root) => hasEntries(join(root, 'vulkan', 'icd.d')));
}

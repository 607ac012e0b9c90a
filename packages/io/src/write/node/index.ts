import { isS3 } from '../../bytes/location.js';
import type { Destination, Platform, StoredDestination } from '../platform.js';
import type { OutputStore } from '../store.js';
import { namesDescriptor, openDevice, standardDestination } from './devices.js';
import { fileStore, runLabel } from './file-store.js';
import { resolveTarget } from './paths.js';
import { forgetResumable, stateFolderOf, writeResumably } from './resume.js';
import { sideFolderOf } from './side-folder.js';

/** `folder` is where the target's journal and lock go. */
function stored(name: string, store: OutputStore, folder: string): StoredDestination {
  return {
    name,
    store,
    open: (options) => store.open(name, options),
    resume: (encoded, options) => writeResumably({ name, store, folder }, encoded, options),
    // Tidying up after an output that stands: its failure is not the output's.
    forgetResumable: () => forgetResumable({ name, store, folder }).catch(() => undefined),
  };
}

async function destinationOf(name: string): Promise<Destination | StoredDestination> {
  if (isS3(name)) {
    const { s3OutputStore } = await import('../../s3/index.js');
    return stored(name, s3OutputStore, stateFolderOf(name));
  }
  const standard = standardDestination(name);
  if (standard) return standard;
  const { path, existing } = await resolveTarget(name);
  if (existing && (!existing.isFile() || namesDescriptor(name))) {
    const device = existing.isFile() ? name : path;
    return { name, open: (options) => openDevice(device, existing, options) };
  }
  return {
    ...stored(name, fileStore, sideFolderOf(path)),
    label: runLabel(),
    record: async (head, options) =>
      (await import('./recording.js')).openRecording({ name, path }, head, options),
    append: async (source, options) =>
      (await import('./append-file.js')).appendToFile({ name, path }, source, options),
  };
}

export const platform: Platform = { destinationOf, standardDestination };

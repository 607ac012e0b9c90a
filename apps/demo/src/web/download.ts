import { encodeArrow } from '@tensorcat/arrow/write';
import type { TensorSource } from '@tensorcat/core';
import { writeTensor } from '@tensorcat/io';
import { formatBytes } from '../text.js';
import { showRanOn } from './device-panel.js';
import { byId, element, fill, messageOf } from './dom.js';
import type { Joined } from './join.js';

const FILE_NAME = 'joined.arrow';
/** Long enough for the browser to start the download, which then holds the Blob by itself. */
const KEEP_URL_MS = 60_000;

type SavePicker = (options: { suggestedName: string }) => Promise<FileSystemFileHandle>;

async function streamToDisk(pick: SavePicker, source: TensorSource): Promise<string> {
  const file = await pick({ suggestedName: FILE_NAME });
  const { size } = await writeTensor(await file.createWritable(), source, {
    onProgress: ({ bytesWritten }) =>
      fill('download-status', `${formatBytes(bytesWritten)} written`),
  });
  return `Streamed ${formatBytes(size)} to ${file.name}.`;
}

/** For a browser that cannot stream to a file. It can move Blobs out of memory, and not arrays. */
async function saveAsBlob(source: TensorSource): Promise<string> {
  const parts: Blob[] = [];
  for await (const bytes of encodeArrow(source))
    parts.push(new Blob([bytes as Uint8Array<ArrayBuffer>]));
  const blob = new Blob(parts, { type: 'application/vnd.apache.arrow.file' });
  const href = URL.createObjectURL(blob);
  element('a', { href, download: FILE_NAME }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_URL_MS);
  return `Saved ${formatBytes(blob.size)} as ${FILE_NAME}.`;
}

export function offerDownload(joined: Joined | undefined): void {
  const button = byId<HTMLButtonElement>('download');
  button.disabled = !joined;
  fill('download-status');
  if (!joined) return;
  button.onclick = async () => {
    const pick = (window as { showSaveFilePicker?: SavePicker }).showSaveFilePicker?.bind(window);
    try {
      fill(
        'download-status',
        await (pick ? streamToDisk(pick, joined.source) : saveAsBlob(joined.source)),
      );
      showRanOn(joined);
    } catch (error) {
      fill(
        'download-status',
        (error as Error).name === 'AbortError' ? 'Not saved.' : messageOf(error),
      );
    }
  };
}

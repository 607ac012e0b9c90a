import { TensorcatError } from '@tensorcat/core';
import { openTensor } from '@tensorcat/io';
import { byId, element, fill, messageOf } from './dom.js';
import type { Input } from './settings.js';

type Opened = Omit<Input, 'id'>;

const MOST_CHOICES = 50;

/** Opens files that are chosen or dropped anywhere on the page. Only their headers are read. */
export function acceptFiles(onOpened: (inputs: Opened[]) => void): void {
  async function open(files: File[], select?: string): Promise<void> {
    const opened: Opened[] = [];
    const note = (message: string): void =>
      byId('file-problems').append(element('p', { class: 'problem' }, message));
    for (const file of files) {
      try {
        const source = await openTensor(file, { select, onWarning: note });
        const name = select === undefined ? file.name : `${file.name}#${select}`;
        opened.push({ name, source, file: { name: file.name, select } });
      } catch (error) {
        const candidates =
          error instanceof TensorcatError &&
          error.code === 'AMBIGUOUS_SELECTION' &&
          (error.candidates as unknown[]);
        if (candidates) byId('file-problems').append(choices(file, candidates.map(String)));
        else note(messageOf(error));
      }
    }
    if (opened.length > 0) onOpened(opened);
  }

  function choices(file: File, names: string[]): HTMLElement {
    const buttons = names
      .slice(0, MOST_CHOICES)
      .map((name) => element('button', { onclick: () => void open([file], name) }, name));
    return element(
      'div',
      { class: 'controls' },
      `${file.name} holds ${names.length} tensors. Add:`,
      ...buttons,
    );
  }

  function take(files: FileList | null | undefined): void {
    fill('file-problems');
    void open(
      [...(files ?? [])].sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true })),
    );
  }

  const picker = byId<HTMLInputElement>('files');
  picker.onchange = () => {
    take(picker.files);
    // Otherwise choosing the same file again would be no change.
    picker.value = '';
  };
  for (const type of ['dragover', 'dragleave', 'drop'] as const) {
    document.addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle('dragging', type === 'dragover');
      if (type === 'drop') take(event.dataTransfer?.files);
    });
  }
}

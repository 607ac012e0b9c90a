import { expose } from 'comlink';
import { list } from './list.js';
import { cancel, save } from './save.js';
import { stream } from './stream.js';
import { places, read, show } from './view.js';

const tasks = { list, show, read, places, save, cancel, stream };
export type Tasks = typeof tasks;

expose(tasks);

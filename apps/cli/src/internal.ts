// What the web page shares with the command. It promises nothing to users, and loads in a browser.
export { flagText, replaceOptions } from './terminal/flags.js';
export { formatSpec, shellWord } from './terminal/text.js';

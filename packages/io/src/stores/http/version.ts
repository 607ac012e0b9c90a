// Whether answers are for one and the same object, by the validators of RFC 9110, section 8.8.
import type { Origin } from '@tensorcat/core';
import { sourceChanged } from '../read-errors.js';
import type { Answer, Remote } from './remote.js';

const HEADER_NAMES = { size: 'length', etag: 'ETag', modified: 'Last-Modified date' };

export function hasStrongEtag({ etag }: Answer): boolean {
  return etag !== undefined && !etag.startsWith('W/');
}

/** Until its second is over, the object can change again and keep the date. */
function hasStrongDate({ modified = '', date = '' }: Answer): boolean {
  return Date.parse(date) - Date.parse(modified) >= 1000;
}

/**
 * A fact that differs means that the object has changed. One that only one of the answers has
 * proves nothing, as with the error page of a gateway, so the request can be made again.
 */
export function checkVersion(remote: Remote, answer: Answer): void {
  const [{ name }, first] = [remote, (remote.first ??= answer)];
  const facts: (keyof typeof HEADER_NAMES)[] =
    first.size === undefined ? ['etag'] : ['size', 'etag'];
  // Mirrors of one object share its ETag, but not always its date.
  if (!hasStrongEtag(first)) facts.push('modified');
  const missing = facts.find(
    (fact) => (first[fact] === undefined) !== (answer[fact] === undefined),
  );
  // The length of an error page says nothing of the object, but the total of a range does.
  const compared = !missing ? facts : answer.ranged && first.ranged ? (['size'] as const) : [];
  const changed = compared.find((fact) => first[fact] !== answer[fact]);
  if (changed) {
    throw sourceChanged(name, `its ${changed} was ${first[changed]} and is now ${answer[changed]}`);
  }
  if (missing) {
    const header = HEADER_NAMES[missing];
    throw new Error(`only some answers give its ${header}, so they may not be for the same object`);
  }
}

/**
 * Only a strong validator tells a later run that the bytes are the same. With a weak one the
 * version is empty: the object can be opened again, but not resumed. A size alone is neither.
 */
export function originOf({ location, first }: Remote): Origin | undefined {
  const { size = '', etag, modified } = first!;
  if (hasStrongEtag(first!)) return { location, version: `${size}-${etag}` };
  if (hasStrongDate(first!)) return { location, version: `${size}-${modified}${etag ?? ''}` };
  return (etag ?? modified) ? { location, version: '' } : undefined;
}

import { TensorcatError } from '@tensorcat/core';
import { expect } from 'vitest';

/** The TensorcatError that `work` throws. */
export function failureOf(work): any {
  try {
    work();
  } catch (error) {
    expect(error).toBeInstanceOf(TensorcatError);
    return error;
  }
  return expect.unreachable('It did not throw.');
}

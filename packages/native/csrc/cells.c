// Copies a column of cells in plain C, touching no other byte. A memcpy of constant size compiles
// to one move, so a cell is a few moves of the largest size that fits, the last overlapping.
#include <string.h>

#include "job.h"

SPECIALISED void copy_column(uint8_t *to, size_t to_step, const uint8_t *from, size_t from_step,
                             size_t width, size_t rows, size_t move) {
  const size_t last = width - move;
  if (last == 0) {
    size_t row = 0;
    for (; row + 4 <= rows; row += 4) {
      UNROLL for (size_t i = row; i < row + 4; i++) {
        memcpy(to + i * to_step, from + i * from_step, move);
      }
    }
    for (; row < rows; row++) memcpy(to + row * to_step, from + row * from_step, move);
    return;
  }
  for (size_t row = 0; row < rows; row++) {
    uint8_t *cell = to + row * to_step;
    const uint8_t *source = from + row * from_step;
    memcpy(cell, source, move);
    if (move == 32) {
      for (size_t at = move; at < last; at += move) memcpy(cell + at, source + at, move);
    }
    memcpy(cell + last, source + last, move);
  }
}

void copy_cells(uint8_t *to, size_t to_step, const uint8_t *from, size_t from_step, size_t width,
                size_t rows) {
  if (width > 256) {
    for (size_t row = 0; row < rows; row++)
      memcpy(to + row * to_step, from + row * from_step, width);
  } else if (width >= 32) {
    copy_column(to, to_step, from, from_step, width, rows, 32);
  } else if (width >= 16) {
    copy_column(to, to_step, from, from_step, width, rows, 16);
  } else if (width >= 8) {
    copy_column(to, to_step, from, from_step, width, rows, 8);
  } else if (width >= 4) {
    copy_column(to, to_step, from, from_step, width, rows, 4);
  } else if (width >= 2) {
    copy_column(to, to_step, from, from_step, width, rows, 2);
  } else {
    copy_column(to, to_step, from, from_step, 1, rows, 1);
  }
}

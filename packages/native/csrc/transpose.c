// For neighbouring parts whose cells are at most `slot` bytes wide. With each cell padded to its
// slot, 16 / slot rows of 16 / slot parts are a square, and the square is transposed in registers.
// Byte picks add the padding on the way in and drop it on the way out, so any widths will do.
#include "job.h"
#include "vector.h"

#ifdef HAS_VECTORS

#define PAD(slot, width, i) ((i) / (slot) * (width) + (i) % (slot))
#define TRIM(slot, width, i) ((i) / (width) * (slot) + (i) % (width))
#define FOUR(F, s, w, i) F(s, w, i), F(s, w, i + 1), F(s, w, i + 2), F(s, w, i + 3)
#define MASK(F, s, w) \
  { FOUR(F, s, w, 0), FOUR(F, s, w, 4), FOUR(F, s, w, 8), FOUR(F, s, w, 12) }
#define MASKS(F)                                                                                  \
  {                                                                                               \
    MASK(F, 1, 1), MASK(F, 2, 1), MASK(F, 2, 2), MASK(F, 4, 1), MASK(F, 4, 2), MASK(F, 4, 3),     \
        MASK(F, 4, 4), MASK(F, 8, 1), MASK(F, 8, 2), MASK(F, 8, 3), MASK(F, 8, 4), MASK(F, 8, 5), \
        MASK(F, 8, 6), MASK(F, 8, 7), MASK(F, 8, 8)                                               \
  }

// For a split and for a join, and then indexed by slot + width - 2.
static const uint8_t CELL_MASKS[2][15][VECTOR_BYTES] = {MASKS(TRIM), MASKS(PAD)};

VECTOR_CODE SPECIALISED void transpose_square(Vector *square, size_t slot) {
  const size_t side = VECTOR_BYTES / slot;
  const size_t rounds = slot == 1 ? 4 : slot == 2 ? 3 : slot == 4 ? 2 : 1;
  UNROLL for (size_t round = 0; round < rounds; round++) {
    Vector next[VECTOR_BYTES];
    UNROLL for (size_t i = 0; i < side; i++) {
      next[i] = vector_zip(i % 2, square[i / 2], square[i / 2 + side / 2], slot);
    }
    UNROLL for (size_t i = 0; i < side; i++) square[i] = next[i];
  }
}

VECTOR_CODE SPECIALISED size_t transpose(const Bundle *bundle, bool join, uint8_t *tile,
                                         size_t pitch, size_t row, size_t rows, size_t slot,
                                         bool exact) {
  const size_t side = VECTOR_BYTES / slot;
  const Vector row_mask = vector_load(bundle->row_mask);
  Vector masks[VECTOR_BYTES], square[VECTOR_BYTES];
  uint8_t *cells[VECTOR_BYTES];
  size_t widths[VECTOR_BYTES];
  // A bundle too short for its square repeats its last part there.
  const size_t count = exact ? side : bundle->count;
  UNROLL for (size_t i = 0; i < side; i++) {
    const Part *part = &bundle->parts[lesser(i, count - 1)];
    widths[i] = exact ? slot : part->width;
    cells[i] = part->data + row * widths[i];
    masks[i] = vector_load(CELL_MASKS[join][slot + widths[i] - 2]);
  }
  rows -= rows % side;
  if (join) {
    for (size_t at = 0; at < rows; at += side) {
      UNROLL for (size_t i = 0; i < side; i++) {
        square[i] = vector_load(cells[i] + at * widths[i]);
        if (!exact && slot > 1) square[i] = vector_pick(square[i], masks[i]);
      }
      transpose_square(square, slot);
      UNROLL for (size_t i = 0; i < side; i++, tile += pitch) {
        vector_store(tile, exact || slot == 1 ? square[i] : vector_pick(square[i], row_mask));
      }
    }
  } else {
    for (size_t at = 0; at < rows; at += side) {
      UNROLL for (size_t i = 0; i < side; i++, tile += pitch) {
        square[i] = exact ? vector_load(tile) : vector_pick(vector_load(tile), row_mask);
      }
      transpose_square(square, slot);
      UNROLL for (size_t i = 0; i < side; i++) {
        if (i >= count) continue;
        if (!exact && slot > 1) square[i] = vector_pick(square[i], masks[i]);
        vector_store(cells[i] + at * widths[i], square[i]);
      }
    }
  }
  return rows;
}

#define TRANSPOSE(slot)                                                        \
  (bundle->exact ? transpose(bundle, join, tile, pitch, row, rows, slot, true) \
                 : transpose(bundle, join, tile, pitch, row, rows, slot, false))

VECTOR_CODE size_t transpose_rows(const Bundle *bundle, bool join, uint8_t *tile, size_t pitch,
                                  size_t row, size_t rows) {
  switch (bundle->slot) {
    case 1: return TRANSPOSE(1);
    case 2: return TRANSPOSE(2);
    case 4: return TRANSPOSE(4);
    default: return TRANSPOSE(8);
  }
}

#endif

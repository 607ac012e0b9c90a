// For rows that fit in one vector. Each part's bytes are picked into place, for as many rows at a
// time as the vector holds.
#include "job.h"
#include "vector.h"

#ifdef HAS_VECTORS

VECTOR_CODE SPECIALISED size_t shuffle(const Job *job, uint8_t *tile, size_t row, size_t rows,
                                       size_t count) {
  const size_t batch = VECTOR_BYTES / job->stride, tile_step = batch * job->stride;
  const size_t batches = rows / batch;
  Vector masks[SHUFFLE_MAX_PARTS];
  uint8_t *cells[SHUFFLE_MAX_PARTS];
  size_t steps[SHUFFLE_MAX_PARTS];
  UNROLL for (size_t i = 0; i < count; i++) {
    masks[i] = vector_load(job->shuffle_masks[i]);
    cells[i] = job->parts[i].data + row * job->parts[i].width;
    steps[i] = batch * job->parts[i].width;
  }
  if (job->join) {
    for (size_t left = batches; left > 0; left--, tile += tile_step) {
      Vector joined = vector_pick(vector_load(cells[0]), masks[0]);
      UNROLL for (size_t i = 1; i < count; i++) {
        joined = vector_or(joined, vector_pick(vector_load(cells[i]), masks[i]));
      }
      vector_store(tile, joined);
      UNROLL for (size_t i = 0; i < count; i++) cells[i] += steps[i];
    }
  } else {
    for (size_t left = batches; left > 0; left--, tile += tile_step) {
      const Vector joined = vector_load(tile);
      UNROLL for (size_t i = 0; i < count; i++) {
        vector_store(cells[i], vector_pick(joined, masks[i]));
        cells[i] += steps[i];
      }
    }
  }
  return batches * batch;
}

VECTOR_CODE size_t shuffle_rows(const Job *job, uint8_t *tile, size_t row, size_t rows) {
  switch (job->part_count) {
    case 2: return shuffle(job, tile, row, rows, 2);
    case 3: return shuffle(job, tile, row, rows, 3);
    case 4: return shuffle(job, tile, row, rows, 4);
    case 5: return shuffle(job, tile, row, rows, 5);
    case 6: return shuffle(job, tile, row, rows, 6);
    case 7: return shuffle(job, tile, row, rows, 7);
    default: return shuffle(job, tile, row, rows, SHUFFLE_MAX_PARTS);
  }
}

#endif

// A job moves bytes between one array, the whole, and its parts. Each is `rows` equal rows, and a
// row of the whole is a row of each part, side by side. One row of one part is a cell.
//
// Wide cells are copied one by one in the whole's order (runs.c). Narrow ones are put together in a
// tile that stays in cache (tiles.c). Either way the work is cut into tasks that write disjoint
// bytes, which any thread may run in any order.
#pragma once

#include "compiler.h"
#include "cpu.h"

#define SHUFFLE_MAX_PARTS 8

typedef struct {
  uint8_t *data;
  size_t width;   // Never 0: empty parts are left out.
  size_t offset;  // In a row of the whole.
} Part;

typedef enum { BY_CELLS, BY_SHUFFLE, BY_TRANSPOSE } Method;

// Neighbouring parts that one loop moves together.
typedef struct {
  const Part *parts;
  Method method;
  uint8_t count;
  uint8_t slot;  // BY_TRANSPOSE pads each cell to this many bytes: 1, 2, 4 or 8.
  bool exact;    // Whether its loop touches no byte beyond its own cells.
  uint8_t row_mask[VECTOR_BYTES];
} Bundle;

// Neighbouring bundles that share a tile.
typedef struct {
  const Bundle *first, *end;
  size_t offset, width;
  size_t pitch;  // From row to row in the tile, or 0 to work on the whole itself.
} Band;

typedef struct {
  // What to do.
  bool join;    // Parts into the whole, or the reverse.
  Simd simd;    // The best instructions that it may use.
  bool stream;  // Whether stores bypass the cache.
  size_t threads;
  uint8_t *whole;
  size_t rows, stride;
  Part *parts;
  size_t part_count;

  // How, as plan_job decided.
  size_t task_count;
  size_t task_bytes;  // For runs.
  Bundle *bundles;    // For tiles, like all that follows. NULL for runs.
  Band *bands;
  size_t band_count;
  size_t task_rows, tile_rows;
  bool prefetch;
  uint8_t *scratch;
  size_t scratch_bytes;  // For each thread.
  uint8_t shuffle_masks[SHUFFLE_MAX_PARTS][VECTOR_BYTES];
} Job;

// The start of a thread's scratch, where the rows of a padded tile are closed up.
#define PACKING_BYTES (4 * KIB)

// plan.c. False when memory runs out.
bool plan_job(Job *job);
void free_job(Job *job);

// bundles.c. Fills job->bundles, and returns its end.
Bundle *plan_bundles(Job *job);

// runs.c and tiles.c.
void move_runs(const Job *job, size_t task);
void move_tiles(const Job *job, size_t task, uint8_t *scratch);

// cells.c.
void copy_cells(uint8_t *to, size_t to_step, const uint8_t *from, size_t from_step, size_t width,
                size_t rows);

// shuffle.c and transpose.c. Each moves as many of `rows` rows, from `row` on, as fill its vectors,
// and returns how many. `tile` is the bundle's place in the first of them. Unless the bundle is
// exact, they touch up to a vector beyond a row of the tile and beyond the last cell of each part.
size_t shuffle_rows(const Job *job, uint8_t *tile, size_t row, size_t rows);
size_t transpose_rows(const Bundle *bundle, bool join, uint8_t *tile, size_t pitch, size_t row,
                      size_t rows);

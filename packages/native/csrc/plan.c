// Chooses between runs and tiles, and sizes the tasks, bands and tiles.
#include <stdlib.h>

#include "job.h"

// Cells this wide on average gain nothing from a tile.
#define WIDE_BYTES ((size_t)512)
// Long enough to hide the cost of taking a task, short enough for threads to finish together.
#define TASK_BYTES (256 * KIB)
// With few parts a tile is small, so that reading and writing memory overlap.
#define SMALL_TILE_BYTES (4 * KIB)
// Beyond this many parts the processor cannot follow them all. A tile then takes a long read from
// each, and is bounded by the second cache level.
#define FOLLOWED_PARTS ((size_t)8)
#define READ_BYTES ((size_t)512)
#define LARGE_TILE_BYTES (128 * KIB)
// Several such tiles, one below the other, so that each finds its parts' pages and lines at hand.
#define LARGE_TASK_BYTES (1024 * KIB)
// One line of each row of a tile has to stay in the first cache level.
#define MAX_TILE_ROWS ((size_t)256)
// With fewer, turning from one part to the next costs more than moving its cells.
#define MIN_TILE_ROWS ((size_t)32)
// Longer rows are padded in a tile, lest a power of two put them all in one set of the cache.
#define SHORT_ROW_BYTES ((size_t)256)

static size_t end_of(const Bundle *bundle) {
  const Part *last = &bundle->parts[bundle->count - 1];
  return last->offset + last->width;
}

// Room for a vector to spill, and an odd number of lines.
static size_t padded_pitch(size_t width) {
  const size_t pitch = divide_up(width + VECTOR_BYTES, VECTOR_BYTES) * VECTOR_BYTES;
  if (pitch < 2 * LINE_BYTES) return pitch;
  const size_t lines = divide_up(pitch, LINE_BYTES);
  return (lines + 1 - lines % 2) * LINE_BYTES;
}

static size_t choose_pitch(const Job *job, const Band *band) {
  bool spills = false, spills_into_next_row = false;
  for (const Bundle *bundle = band->first; bundle < band->end; bundle++) {
    if (bundle->exact) continue;
    spills = true;
    spills_into_next_row = bundle->parts->offset + VECTOR_BYTES > job->stride;
  }
  const bool alone = band->end - band->first == 1;
  if (alone && band->first->method == BY_CELLS) return 0;
  if (job->band_count > 1 || (job->prefetch && job->stride > SHORT_ROW_BYTES)) {
    return padded_pitch(band->width);
  }
  if (!job->join || !(spills || job->stream)) return 0;
  // A lone bundle writes its rows in order, so each mends the spill of the one before.
  return spills_into_next_row && !alone ? padded_pitch(band->width) : band->width;
}

// Returns the widest pitch.
static size_t plan_bands(Job *job, const Bundle *end, size_t max_width) {
  for (const Bundle *bundle = job->bundles; bundle < end;) {
    Band *band = &job->bands[job->band_count++];
    band->first = bundle++;
    band->offset = band->first->parts->offset;
    while (bundle < end && end_of(bundle) - band->offset <= max_width) bundle++;
    band->end = bundle;
    band->width = end_of(bundle - 1) - band->offset;
  }
  size_t widest = 0;
  for (Band *band = job->bands; band < job->bands + job->band_count; band++) {
    band->pitch = choose_pitch(job, band);
    widest = greater(widest, band->pitch);
  }
  return widest;
}

static bool plan_tiles(Job *job, size_t max_task_bytes) {
  job->bundles = malloc(job->part_count * sizeof(Bundle));
  job->bands = malloc(job->part_count * sizeof(Band));
  if (!job->bundles || !job->bands) return false;

  size_t rows = greater(SMALL_TILE_BYTES / job->stride, 2);
  if (job->prefetch) {
    rows = greater(rows, MIN_TILE_ROWS);
    rows = greater(rows, lesser(READ_BYTES * job->part_count / job->stride, MAX_TILE_ROWS));
  }
  if (rows > VECTOR_BYTES) rows = divide_up(rows, VECTOR_BYTES) * VECTOR_BYTES;
  job->tile_rows = lesser(rows, job->rows);

  const size_t max_width = LARGE_TILE_BYTES / job->tile_rows;
  const size_t pitch = plan_bands(job, plan_bundles(job), max_width);
  const size_t tile_bytes = job->tile_rows * lesser(job->stride, max_width);
  const size_t task_bytes =
      lesser(max_task_bytes, job->band_count > 1 ? LARGE_TASK_BYTES : TASK_BYTES);
  job->task_rows = job->tile_rows * greater(task_bytes / tile_bytes, 1);
  job->task_count = divide_up(job->rows, job->task_rows) * job->band_count;
  if (pitch == 0) return true;

  // The spare line takes the last row's spill, and keeps threads off each other's lines.
  const size_t lines = divide_up(PACKING_BYTES + job->tile_rows * pitch, LINE_BYTES) + 1;
  job->scratch_bytes = lines * LINE_BYTES;
  job->scratch = malloc(job->threads * job->scratch_bytes + LINE_BYTES);
  return job->scratch != NULL;
}

bool plan_job(Job *job) {
  const size_t bytes = job->rows * job->stride;
  if (bytes == 0) return true;
  if (job->part_count == 1) {
    job->rows = 1;
    job->stride = job->parts->width = bytes;
  }
  job->prefetch = job->part_count > FOLLOWED_PARTS;
  const size_t share = job->threads > 1 ? divide_up(bytes, 4 * job->threads) : bytes;
  if (job->rows > 1 && job->stride / job->part_count < WIDE_BYTES) return plan_tiles(job, share);
  job->task_bytes = lesser(share, TASK_BYTES);
  job->task_count = divide_up(bytes, job->task_bytes);
  return true;
}

void free_job(Job *job) {
  free(job->parts);
  free(job->bundles);
  free(job->bands);
  free(job->scratch);
}

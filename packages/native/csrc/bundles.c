// Groups neighbouring parts by the loop that moves them fastest, and makes that loop's masks.
#include <string.h>

#include "job.h"
#include "vector.h"

// With fewer rows, setting up a vector loop costs more than it saves.
#define VECTOR_MIN_ROWS ((size_t)32)

// The longest bundle that starts at `parts` and can be transposed, or else one part by itself.
static Bundle bundle_at(const Part *parts, size_t available) {
  Bundle bundle = {parts, BY_CELLS, 1, 0, true, {0}};
  for (size_t slot = 8; slot >= parts->width; slot /= 2) {
    const size_t most = lesser(available, VECTOR_BYTES / slot);
    size_t count = 1;
    while (count < most && parts[count].width <= slot) count++;
    if (count <= bundle.count) break;
    const Part *last = &parts[count - 1];
    bundle.method = BY_TRANSPOSE;
    bundle.count = (uint8_t)count;
    bundle.slot = (uint8_t)slot;
    bundle.exact = last->offset + last->width - parts->offset == VECTOR_BYTES;
  }
  return bundle;
}

// Between a row with each cell in its slot, and the same row closed up.
static void make_row_mask(Bundle *bundle, bool join) {
  uint8_t packed = 0;
  for (size_t i = 0; i < bundle->count; i++) {
    for (size_t byte = 0; byte < bundle->parts[i].width; byte++, packed++) {
      const uint8_t padded = (uint8_t)(i * bundle->slot + byte);
      bundle->row_mask[join ? packed : padded] = join ? padded : packed;
    }
  }
}

// Between each part's cells, and their places in as many rows as a vector holds.
static void make_shuffle_masks(Job *job) {
  memset(job->shuffle_masks, PICK_ZERO, sizeof job->shuffle_masks);
  for (size_t i = 0; i < job->part_count; i++) {
    const Part *part = &job->parts[i];
    for (uint8_t own = 0; own < VECTOR_BYTES / job->stride * part->width; own++) {
      const uint8_t joined =
          (uint8_t)(own / part->width * job->stride + part->offset + own % part->width);
      job->shuffle_masks[i][job->join ? joined : own] = job->join ? own : joined;
    }
  }
}

static bool suits_shuffle(const Job *job) {
  if (job->stride > VECTOR_BYTES || job->part_count > SHUFFLE_MAX_PARTS) return false;
  // At one row to a vector, a transpose that covers the row takes fewer steps.
  return job->stride <= VECTOR_BYTES / 2 ||
         bundle_at(job->parts, job->part_count).count < job->part_count;
}

Bundle *plan_bundles(Job *job) {
  const bool vector = job->simd != SIMD_NONE && job->rows >= VECTOR_MIN_ROWS;
  Bundle *bundle = job->bundles;
  if (vector && suits_shuffle(job)) {
    *bundle = (Bundle){job->parts, BY_SHUFFLE, (uint8_t)job->part_count, 0, false, {0}};
    make_shuffle_masks(job);
    return bundle + 1;
  }
  for (size_t at = 0; at < job->part_count; at += bundle++->count) {
    *bundle = bundle_at(&job->parts[at], vector ? job->part_count - at : 1);
    if (!bundle->exact) make_row_mask(bundle, job->join);
  }
  return bundle;
}

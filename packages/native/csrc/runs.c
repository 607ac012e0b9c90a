// For wide cells: a task is a byte range of the whole, copied cell by cell.
#include <string.h>

#include "job.h"
#include "stream.h"

// The processor takes a few lines to notice that reading has moved to another part.
#define HEAD_START_BYTES (4 * KIB)

static const Part *part_at(const Job *job, size_t column) {
  size_t low = 0, high = job->part_count;
  while (high - low > 1) {
    const size_t middle = low + (high - low) / 2;
    if (job->parts[middle].offset <= column) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return &job->parts[low];
}

void move_runs(const Job *job, size_t task) {
  size_t at = task * job->task_bytes;
  const size_t end = lesser(at + job->task_bytes, job->rows * job->stride);
  size_t row = at / job->stride;
  const Part *part = part_at(job, at % job->stride);
  size_t skip = at % job->stride - part->offset;
  Stream stream;
  stream_open(&stream, job->simd, job->whole + at);
  while (at < end) {
    uint8_t *cell = part->data + row * part->width + skip;
    const size_t length = lesser(part->width - skip, end - at);
    skip = 0;
    if (++part == job->parts + job->part_count) {
      part = job->parts;
      row++;
    }
    if (job->join && job->prefetch && row < job->rows) {
      prefetch_bytes(part->data + row * part->width, lesser(part->width, HEAD_START_BYTES));
    }
    if (!job->join) {
      memcpy(cell, job->whole + at, length);
    } else if (job->stream) {
      stream_write(&stream, cell, length);
    } else {
      memcpy(job->whole + at, cell, length);
    }
    at += length;
  }
  stream_close(&stream);
}

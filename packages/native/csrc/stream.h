// Writes consecutive bytes past the cache. An ordinary store first reads its line from memory, and
// a streaming store is only quick for a whole line, so the odd bytes of one write wait for the
// next.
#pragma once

#include "cpu.h"

typedef struct {
  Simd simd;
  uint8_t *to;
  size_t held;
  uint8_t line[LINE_BYTES];
} Stream;

static inline void stream_open(Stream *stream, Simd simd, uint8_t *to) {
  stream->simd = simd;
  stream->to = to;
  stream->held = 0;
}

void stream_write(Stream *stream, const uint8_t *from, size_t length);
void stream_close(Stream *stream);

// Opens, writes and closes.
void stream_copy(Simd simd, uint8_t *to, const uint8_t *from, size_t length);

// Streaming stores are unordered: call this before another thread is told of them.
void stream_fence(void);

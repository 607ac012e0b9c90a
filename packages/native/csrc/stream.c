#include "stream.h"

#include <string.h>

#ifdef ON_X64

#include <immintrin.h>

TARGET("avx2") static void write_lines_avx2(uint8_t *to, const uint8_t *from, size_t length) {
  for (size_t at = 0; at < length; at += LINE_BYTES) {
    const __m256i low = _mm256_loadu_si256((const void *)(from + at));
    const __m256i high = _mm256_loadu_si256((const void *)(from + at + 32));
    _mm256_stream_si256((void *)(to + at), low);
    _mm256_stream_si256((void *)(to + at + 32), high);
  }
}

static void write_lines(Simd simd, uint8_t *to, const uint8_t *from, size_t length) {
  if (simd == SIMD_AVX2) {
    write_lines_avx2(to, from, length);
    return;
  }
  for (size_t at = 0; at < length; at += VECTOR_BYTES) {
    _mm_stream_si128((void *)(to + at), _mm_loadu_si128((const void *)(from + at)));
  }
}

void stream_fence(void) {
  _mm_sfence();
}

#else

// Arm cores notice a run of whole-line stores and stop filling the cache by themselves.
static void write_lines(Simd simd, uint8_t *to, const uint8_t *from, size_t length) {
  (void)simd;
  memcpy(to, from, length);
}

void stream_fence(void) {
}

#endif

void stream_write(Stream *stream, const uint8_t *from, size_t length) {
  size_t head = 0;
  if (stream->held > 0) {
    head = lesser(length, LINE_BYTES - stream->held);
    memcpy(stream->line + stream->held, from, head);
    stream->held += head;
    if (stream->held < LINE_BYTES) return;
    write_lines(stream->simd, stream->to, stream->line, LINE_BYTES);
    stream->to += LINE_BYTES;
  } else if ((uintptr_t)stream->to % LINE_BYTES > 0) {
    head = lesser(length, LINE_BYTES - (uintptr_t)stream->to % LINE_BYTES);
    memcpy(stream->to, from, head);
    stream->to += head;
  }
  stream->held = (length - head) % LINE_BYTES;
  const size_t body = length - head - stream->held;
  write_lines(stream->simd, stream->to, from + head, body);
  stream->to += body;
  memcpy(stream->line, from + head + body, stream->held);
}

void stream_close(Stream *stream) {
  memcpy(stream->to, stream->line, stream->held);
}

void stream_copy(Simd simd, uint8_t *to, const uint8_t *from, size_t length) {
  Stream stream;
  stream_open(&stream, simd, to);
  stream_write(&stream, from, length);
  stream_close(&stream);
}

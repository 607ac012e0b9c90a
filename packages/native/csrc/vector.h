// The 16-byte operations that SSSE3 and NEON share, so that the SIMD loops are written once.
#pragma once

#include "compiler.h"

#if defined(ON_X64)
#include <tmmintrin.h>
#define VECTOR_CODE TARGET("ssse3")
typedef __m128i Vector;
#define vector_load(from) _mm_loadu_si128((const void *)(from))
#define vector_store(to, value) _mm_storeu_si128((void *)(to), value)
#define vector_or _mm_or_si128
#define vector_pick _mm_shuffle_epi8
#define ZIP(high, a, b, bits) ((high) ? _mm_unpackhi_epi##bits(a, b) : _mm_unpacklo_epi##bits(a, b))
#elif defined(ON_ARM64)
#include <arm_neon.h>
#define VECTOR_CODE
typedef uint8x16_t Vector;
#define vector_load vld1q_u8
#define vector_store vst1q_u8
#define vector_or vorrq_u8
#define vector_pick vqtbl1q_u8
#define vreinterpretq_u8_u8(value) (value)
#define ZIP_HALF(half, a, b, bits) \
  vreinterpretq_u8_u##bits(        \
      vzip##half##q_u##bits(vreinterpretq_u##bits##_u8(a), vreinterpretq_u##bits##_u8(b)))
#define ZIP(high, a, b, bits) ((high) ? ZIP_HALF(2, a, b, bits) : ZIP_HALF(1, a, b, bits))
#endif

// In a mask for vector_pick, this gives a zero byte.
#define PICK_ZERO 0x80

#ifdef HAS_VECTORS
// Interleaves the low or the high halves of two vectors, `size` bytes at a time.
VECTOR_CODE SPECIALISED Vector vector_zip(bool high, Vector a, Vector b, size_t size) {
  switch (size) {
    case 1: return ZIP(high, a, b, 8);
    case 2: return ZIP(high, a, b, 16);
    case 4: return ZIP(high, a, b, 32);
    default: return ZIP(high, a, b, 64);
  }
}
#endif

// The few things that GCC, Clang and MSVC spell differently.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define ON_X64 1
#define HAS_VECTORS 1
#include <xmmintrin.h>
#elif defined(__aarch64__) || defined(_M_ARM64)
#define ON_ARM64 1
#define HAS_VECTORS 1
#endif

#if defined(__GNUC__) || defined(__clang__)
// For a body that is compiled once for each constant argument.
#define SPECIALISED static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#define TARGET(instructions) __attribute__((target(instructions)))
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define SPECIALISED static __forceinline
#define UNROLL
#define TARGET(instructions)
#ifdef ON_X64
#define PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define PREFETCH(address) ((void)(address))
#endif
#endif

#define KIB ((size_t)1024)
#define LINE_BYTES ((size_t)64)
#define VECTOR_BYTES ((size_t)16)

static inline size_t lesser(size_t a, size_t b) {
  return a < b ? a : b;
}

static inline size_t greater(size_t a, size_t b) {
  return a > b ? a : b;
}

static inline size_t divide_up(size_t a, size_t b) {
  return (a + b - 1) / b;
}

SPECIALISED void prefetch_bytes(const uint8_t *bytes, size_t length) {
  for (size_t at = 0; at < length; at += LINE_BYTES) PREFETCH(bytes + at);
  PREFETCH(bytes + length - 1);
}

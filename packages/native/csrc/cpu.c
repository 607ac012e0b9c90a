#include "cpu.h"

#ifdef _WIN32
#include <intrin.h>
#else
#include <unistd.h>
#endif

Simd cpu_simd(void) {
#if defined(ON_X64) && defined(_MSC_VER)
  // Set by the C runtime at start-up, in the numbering of isa_availability.h.
  extern int __isa_available;
  return __isa_available >= 5 ? SIMD_AVX2 : __isa_available >= 2 ? SIMD_128 : SIMD_NONE;
#elif defined(ON_X64)
  if (__builtin_cpu_supports("avx2")) return SIMD_AVX2;
  return __builtin_cpu_supports("ssse3") ? SIMD_128 : SIMD_NONE;
#elif defined(ON_ARM64)
  return SIMD_128;
#else
  return SIMD_NONE;
#endif
}

size_t cpu_cache_bytes(void) {
#ifdef _SC_LEVEL3_CACHE_SIZE
  long bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (bytes > 0) return (size_t)bytes;
#endif
  return 0;
}

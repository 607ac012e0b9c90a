// What the processor offers, asked at run time so that one binary serves them all.
#pragma once

#include "compiler.h"

// Each level includes those before it. SIMD_128 is SSSE3 or NEON.
typedef enum { SIMD_NONE, SIMD_128, SIMD_AVX2 } Simd;

Simd cpu_simd(void);

// The size of the last cache level, or 0 if the system does not say.
size_t cpu_cache_bytes(void);

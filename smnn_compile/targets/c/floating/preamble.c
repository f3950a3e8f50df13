#include <float.h>
#include <math.h>
#include <string.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(_M_FP_FAST) || \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Fast math voids the promise. Compile this file with -fno-fast-math."
#endif
#if defined(__clang__) && __clang_major__ >= 13
/* Clang has no macro for -funsafe-math-optimizations. */
#pragma clang fp reassociate(off)
#elif defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 12
/* Nor has GCC before version 12. */
#pragma GCC optimize("no-unsafe-math-optimizations", "no-associative-math", "no-reciprocal-math")
#endif
#if FLT_RADIX != 2 || FLT_MANT_DIG != 24
#error "The promise is proved for IEEE 754 single precision."
#endif

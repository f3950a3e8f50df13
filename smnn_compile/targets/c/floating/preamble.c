#include <float.h>
#include <math.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(_M_FP_FAST) || \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Fast math voids the promise. Compile this file with -fno-fast-math."
#endif
#if defined(__clang__) && __clang_major__ >= 13
/* Clang has no macro for -funsafe-math-optimizations. */
#pragma clang fp reassociate(off)
#endif
#if FLT_RADIX != 2 || FLT_MANT_DIG != 24
#error "The promise is proved for IEEE 754 single precision."
#endif

/* Initializers for arrays by column, for code that converts readings. */
#define MODEL_OFFSETS $offsets
#define MODEL_STEPS $steps
#define MODEL_LOWS $low
#define MODEL_HIGHS $high
#define MODEL_WHOLE $whole

#include <float.h>

/* Where model_encode would void the promise, a call to it does not compile. The rest still does. */
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(_M_FP_FAST) || \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#define model_encode(j, reading) model_encode_voids_the_promise_under_fast_math
#elif DBL_MANT_DIG < $digits
#define model_encode(j, reading) model_encode_voids_the_promise_unless_double_has_64_bits
#else
/* The x for a reading of column j. NAN is a gap. Unless it is called, it takes no flash. */
static inline int16_t model_encode(int j, double reading) {
    static const double offsets[] = MODEL_OFFSETS, steps[] = MODEL_STEPS;
    static const double lows[] = MODEL_LOWS, highs[] = MODEL_HIGHS;
    static const unsigned char whole[] = MODEL_WHOLE;
    /* Some options that no macro shows remove tests for NaN, or reorder sums. So this tests the
       bits, and passes values through volatile variables. */
#if DBL_MANT_DIG == 53
    const uint64_t infinite = (uint64_t)0x7FF << 53;
    volatile union { double value; uint64_t bits; } given = {reading};
#else
    const uint32_t infinite = (uint32_t)0xFF << 24;
    volatile union { double value; uint32_t bits; } given = {reading};
#endif
    if (given.bits << 1 > infinite) return MODEL_GAP;
    if (given.bits << 1 == infinite) return MODEL_BAD;
    const volatile double moved = reading - offsets[j];
    const double exact = moved / steps[j];
    if (exact <= -32766.5 || exact >= 32766.5) return MODEL_BAD;
    const volatile $stored stored = ($stored)reading; /* as the ONNX file would get it */
    const int16_t x = (int16_t)(exact < 0 ? exact - 0.5 : exact + 0.5);
    if ((double)stored < lows[j] || (double)stored > highs[j]) return MODEL_BAD;
    /* The band has no room for rounding a fraction in a whole column. */
    if (whole[j] && x != reading) return MODEL_BAD;
    return x;
}
#endif

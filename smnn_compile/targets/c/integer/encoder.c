/* Initializers for arrays by column, for code that converts readings. */
#define MODEL_OFFSETS $offsets
#define MODEL_STEPS $steps
#define MODEL_LOWS $low
#define MODEL_HIGHS $high
#define MODEL_WHOLE $whole

/* The x for a reading of column j. NAN is a gap. Unless it is called, it takes no flash. */
static inline int16_t model_encode(int j, double reading) {
    static const double offsets[] = MODEL_OFFSETS, steps[] = MODEL_STEPS;
    static const double lows[] = MODEL_LOWS, highs[] = MODEL_HIGHS;
    static const unsigned char whole[] = MODEL_WHOLE;
    const double exact = (reading - offsets[j]) / steps[j];
    if (reading != reading) return MODEL_GAP;
    if (!(exact > -32766.5 && exact < 32766.5)) return MODEL_BAD;
    const double stored = $stored; /* as the ONNX file would get it */
    const int16_t x = (int16_t)(exact < 0 ? exact - 0.5 : exact + 0.5);
    /* The band has no room for rounding a fraction in a whole column. */
    if (stored < lows[j] || stored > highs[j] || (whole[j] && x != reading)) return MODEL_BAD;
    return x;
}

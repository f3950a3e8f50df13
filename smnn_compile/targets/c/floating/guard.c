/* A cell's bits without the sign. Some compiler options remove comparisons with NaN, not these. */
static uint32_t model_magnitude(const float *cell) {
    uint32_t bits;
    memcpy(&bits, cell, sizeof bits);
    return bits & 0x7FFFFFFFu;
}
#define MODEL_INFINITE 0x7F800000u /* any greater magnitude is a NaN */

#if encodes
/* Write a row's features: its numbers, and a 0 or 1 for each category and gap. 0 for a bad cell. */
static int model_encode(const float *row, float *x) {
    for (int column = 0; column < MODEL_COLUMNS; column++) {
        const float cell = row[column];
        const uint32_t magnitude = model_magnitude(row + column);
        const int size = (int)model_categories[column], gap = magnitude > MODEL_INFINITE;
        if (magnitude == MODEL_INFINITE || (gap && !model_gaps[column])) return 0;
        if (size == 0) {
            *x++ = gap ? model_fill[column] : cell;
            if (model_gaps[column]) *x++ = (float)gap;
        } else {
            /* A gap is one more category. Of two, the second's indicator says all. */
            const int levels = size + model_gaps[column];
            if (!gap && !(cell >= 0.0f && cell < (float)size)) return 0;
            const int index = gap ? size : (int)cell;
            if (!gap && (float)index < cell) return 0;
            for (int level = levels == 2; level < levels; level++) *x++ = (float)(level == index);
        }
    }
    return 1;
}

#endif
/* The squared distance from the centre, in the net's own metric. */
static float model_size(const float *x) {
    float size = 0.0f;
    for (int j = 0; j < MODEL_FEATURES; j++) {
        const float z = (x[j] - MODEL_CENTRE(j)) * MODEL_WEIGHT(j);
        size += z * z;
    }
    return size;
}

/* Whether the features are in the domain. NaN and infinities fail. */
static int model_inside(const float *x) {
    for (int j = 0; j < MODEL_FEATURES; j++)
        if (model_magnitude(x + j) >= MODEL_INFINITE) return 0;
#if boxed
    for (int j = 0; j < MODEL_FEATURES; j++)
        if (x[j] < MODEL_LOW(j) || x[j] > MODEL_HIGH(j)) return 0;
#endif
    return model_size(x) < MODEL_ENCLOSURE;
}
#if measures

static float model_min(float a, float b) { return a < b ? a : b; }

/* From how many of the ruler's bands a row clears, its margin between real inputs. */
static float model_margin_of(float bands) {
    return model_min(bands, MODEL_MOST_BANDS) * MODEL_BAND_MARGIN - MODEL_MARGIN_LOSS;
}
#endif

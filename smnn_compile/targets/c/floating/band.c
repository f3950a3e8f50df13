#if spans
/* One more term of the dual norm, and the norm from what its terms add up to. */
#if norm_2
static float model_fold(float total, float term) { return total + term * term; }
static float model_norm(float total) { return sqrtf(total); }
#else
#if norm_1
static float model_fold(float total, float term) { return term > total ? term : total; }
#else
static float model_fold(float total, float term) { return total + term; }
#endif
static float model_norm(float total) { return total; }
#endif

static float model_apart(int p, int q, int j) {
    return fabsf(model_vertex(p, j) - model_vertex(q, j));
}

#endif
#if banded
/* At least the most that an allowed move can take from the lead of p over q. */
static float model_span(int p, int q) {
    float total = 0.0f;
    for (int j = 0; j < MODEL_FEATURES; j++)
        total = model_fold(total, model_apart(p, q, j) * MODEL_MOVE(j));
    return model_norm(total) * MODEL_BAND_WIDTH;
}

#if narrows
/* The same for the moves that stay within the ranges. */
static float model_narrowed_span(const float *x, int p, int q) {
    float cramped = 0.0f, total = 0.0f;
    for (int j = 0; j < MODEL_FEATURES; j++) {
        const float apart = model_apart(p, q, j);
        const int down = model_vertex(p, j) > model_vertex(q, j);
        const float room = down ? x[j] - MODEL_LOW(j) : MODEL_HIGH(j) - x[j];
        if (room < MODEL_LITTLE_ROOM(j))
            cramped += (apart * MODEL_WEIGHT(j)) * (room * MODEL_WEIGHT(j));
        else
            total = model_fold(total, apart * MODEL_MOVE(j));
    }
    return cramped * MODEL_CRAMPED + model_norm(total) * MODEL_NARROWED_WIDTH + MODEL_NARROWED_LOSS;
}

#endif
/* Whether p leads each vertex of another class by more than its span, rounding included. */
static int model_clears_band(const float *x, const model_search *found, int label) {
    const int first = (int)model_class_starts[label], end = (int)model_class_starts[label + 1];
    const float needed = found->square * MODEL_RAISE + MODEL_SLACK;
    /* A rival that is farther than p by the band's whole width cannot fail. */
    const float reach = sqrtf(needed) + MODEL_WIDEST, limit = reach * reach * MODEL_RAISE;
#if narrows
    int retests = MODEL_RETESTS;
#endif
    for (int block = 0; block < MODEL_BLOCKS; block++) {
        const int start = block * MODEL_LANES, stop = start + model_block_width(block);
        float squares[MODEL_LANES];
        if (found->least[block] > limit || (first <= start && stop <= end)) continue;
        model_squares(x, block, MODEL_VERTICES, squares);
        for (int q = start; q < stop; q++) {
            const float square = squares[q - start];
            if (square > limit || (first <= q && q < end)) continue;
#if narrows
            if (square - model_span(found->p, q) > needed) continue;
            if (retests-- == 0) return 0;
            if (!(square - model_narrowed_span(x, found->p, q) > needed)) return 0;
#else
            if (!(square - model_span(found->p, q) > needed)) return 0;
#endif
        }
    }
    return 1;
}

#endif
static int model_label(const float *x) {
    model_search found;
    model_find_nearest(x, MODEL_VERTICES, &found);
#if banded
    const int label = model_class_of(found.p);
    if (!model_clears_band(x, &found, label)) return MODEL_UNKNOWN;
#if mapped
    return model_map(x, found.p) == label ? label : MODEL_UNKNOWN;
#else
    return label;
#endif
#else
#if mapped
    return model_map(x, found.p);
#else
    return model_class_of(found.p);
#endif
#endif
}

#if measures
/* The least lead of p over a rival, in spans of a ruler: the allowed moves, scaled to size 1. */
static float model_bands(const float *x, int p, int label, float needed) {
    const int first = (int)model_class_starts[label], end = (int)model_class_starts[label + 1];
    float bands = FLT_MAX, squares[MODEL_LANES];
    for (int q = 0; q < MODEL_CANDIDATES; q++) {
        if (q % MODEL_LANES == 0) model_squares(x, q / MODEL_LANES, MODEL_CANDIDATES, squares);
        if (first <= q && q < end) continue;
        const float lead = squares[q % MODEL_LANES] - needed;
        if (!(lead > 0.0f)) return 0.0f;
        float total = 0.0f;
        for (int j = 0; j < MODEL_FEATURES; j++)
            total = model_fold(total, model_apart(p, q, j) * MODEL_RULER(j));
        bands = model_min(bands, lead / (model_norm(total) * MODEL_RULER_WIDTH + MODEL_RULER_LOSS));
    }
    return bands;
}

#endif
/* Write the nearest class, and return what is proved of its margin. */
static float model_guess(const float *x, int *guess) {
    model_search found;
    model_find_nearest(x, MODEL_CANDIDATES, &found);
    *guess = model_class_of(found.p);
#if measures
    /* The first pass bounds the move, and so how much the far end of it may round. */
    const float needed = found.square * MODEL_RULER_RAISE + MODEL_RULER_SLACK;
    const float bands = model_min(model_bands(x, found.p, *guess, needed), MODEL_MOST_BANDS);
    const float move = model_min(bands * MODEL_RULER_MOVE, 5.0f);
    return model_margin_of(model_bands(x, found.p, *guess, needed + move * move * MODEL_MOVE_TIE));
#else
    return 0.0f;
#endif
}

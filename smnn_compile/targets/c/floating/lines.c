/* sums += inputs * weights, for a matrix of `count` rows and `units` columns. */
static void model_add_product(float *sums, int units, const float *inputs, int count,
                              const float *weights) {
    for (int i = 0; i < count; i++, weights += units)
        for (int u = 0; u < units; u++) sums[u] += inputs[i] * weights[u];
}

/* A layer whose weights start with their biases. The first `folded` units take their size. */
static void model_layer(float *hidden, int units, int folded, const float *inputs, int count,
                        const float *weights) {
    for (int u = 0; u < units; u++) hidden[u] = weights[u];
    model_add_product(hidden, units, inputs, count, weights + units);
    for (int u = 0; u < folded; u++) hidden[u] = fabsf(hidden[u]);
}

/* The nets' outputs are summed in tiles, which rounds far less than one long sum. */
static void model_end_tile(float *scores, float *part, int done, int tile, int nets) {
    if (done % tile != 0 && done != nets) return;
    for (int c = 0; c < MODEL_SCORES; c++) {
        scores[c] += part[c];
        part[c] = 0.0f;
    }
}

/* Write each piece's score, and return the piece with the highest. */
static int model_scores(const float *x, float *scores) {
    float values[MODEL_LINES][MODEL_VALUES] = {{0.0f}}, part[MODEL_SCORES] = {0.0f};
    float inputs[MODEL_MOST_INPUTS], hidden[MODEL_MOST_UNITS];
    const float *inner = model_head_inner, *outer = model_head_outer;
    long read = 0;
    int leader = 0;
    for (int c = 0; c < MODEL_SCORES; c++) scores[c] = model_offset[c];
    for (int b = 0; b < MODEL_LINES; b++) {
        float *value = values[b];
        for (int i = 0; i < MODEL_ORDER; i++) {
            const int j = (int)model_line_reads[b][i];
            inputs[i] = j < MODEL_FEATURES ? (x[j] - MODEL_CENTRE(j)) * MODEL_WEIGHT(j) : 0.0f;
        }
        model_layer(hidden, MODEL_LINE_UNITS, MODEL_LINE_UNITS / 2, inputs, MODEL_ORDER,
                    model_line_inner[b]);
        model_add_product(value, MODEL_VALUES, hidden, MODEL_LINE_UNITS, model_line_outer[b]);
        /* All the linear units of the output nets, as one map. */
        model_add_product(part, MODEL_SCORES, value, MODEL_VALUES, model_shortcut[b]);
        model_end_tile(scores, part, b + 1, MODEL_LINE_TILE, MODEL_LINES);
    }
    /* The heads are the points' nets, the families', or both. */
    for (int h = 0; h < MODEL_HEADS; h++) {
        const int nets = (int)model_head_nets[h], units = (int)model_head_units[h];
        const int count = (int)model_head_lines[h] * MODEL_VALUES;
        for (int b = 0; b < nets; b++) {
            for (int i = 0; i < count; i += MODEL_VALUES, read++)
                for (int v = 0; v < MODEL_VALUES; v++)
                    inputs[i + v] = values[model_head_reads[read]][v];
            model_layer(hidden, units, units, inputs, count, inner);
            model_add_product(part, MODEL_SCORES, hidden, units, outer);
            model_end_tile(scores, part, b + 1, (int)model_head_tile[h], nets);
            inner += (count + 1) * units;
            outer += units * MODEL_SCORES;
        }
    }
    for (int c = 1; c < MODEL_SCORES; c++)
        if (scores[c] > scores[leader]) leader = c;
    return leader;
}
#if slack

/* The distance from the centre. The scores' rounding error grows with it. */
static float model_length(const float *x) { return sqrtf(model_size(x) + MODEL_UNDERFLOW); }
#endif

static int model_class(int piece) { return piece / MODEL_PIECES; }

static int model_label(const float *x) {
    float scores[MODEL_SCORES];
    const int leader = model_scores(x, scores);
#if banded
    const float slack = model_length(x) * MODEL_BAND_SLOPE;
    for (int c = 0; c < MODEL_SCORES; c++)
        if (model_class(c) != model_class(leader) &&
            !(scores[leader] > scores[c] + model_thresholds[leader][c] + slack))
            return MODEL_UNKNOWN;
#endif
    return model_class(leader);
}

/* Write the leading class, and return what is proved of its margin. */
static float model_guess(const float *x, int *guess) {
    float scores[MODEL_SCORES];
    const int leader = model_scores(x, scores);
    *guess = model_class(leader);
#if measures
    const float best = scores[leader] - model_length(x) * MODEL_TIE_SLOPE;
    float bands = FLT_MAX;
    for (int c = 0; c < MODEL_SCORES; c++) {
        const float lead = best - (scores[c] + model_ties[leader][c]);
        if (model_class(c) != *guess) bands = model_min(bands, lead * model_rates[leader][c]);
    }
    return model_margin_of(bands);
#else
    return 0.0f;
#endif
}

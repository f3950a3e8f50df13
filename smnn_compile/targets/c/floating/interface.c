#if encodes
int model_predict(const float *row) {
    float x[MODEL_FEATURES];
    return model_encode(row, x) && model_inside(x) ? model_label(x) : MODEL_UNKNOWN;
}

int model_explain(const float *row, int *guess, float *margin) {
    float x[MODEL_FEATURES];
#else
int model_predict(const float *x) { return model_inside(x) ? model_label(x) : MODEL_UNKNOWN; }

int model_explain(const float *x, int *guess, float *margin) {
#endif
    *guess = MODEL_UNKNOWN;
    *margin = 0.0f;
#if encodes
    if (!model_encode(row, x) || !model_inside(x)) return MODEL_UNKNOWN;
#else
    if (!model_inside(x)) return MODEL_UNKNOWN;
#endif
    const int label = model_label(x);
    const float proved = model_guess(x, guess);
    if (label != MODEL_UNKNOWN) *guess = label;
#if explains
    if (label != MODEL_UNKNOWN) *margin = MODEL_HALF_RADIUS;
#endif
    if (proved > *margin) *margin = proved;
    return label;
}

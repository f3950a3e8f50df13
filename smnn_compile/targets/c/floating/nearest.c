/*
 * The vertices are in the order of their classes, in blocks of MODEL_LANES. A block lists each
 * feature of all its vertices in turn, so that one vector instruction serves several of them.
 * The last block may be narrower.
 */
static int model_block_width(int block) {
    return block < MODEL_BLOCKS - 1 ? MODEL_LANES : MODEL_LAST_LANES;
}

static const float *model_block(int block) {
    return &model_vertices[block * MODEL_LANES * MODEL_FEATURES];
}
#if reads_vertices

/* Feature j of vertex q. */
static float model_vertex(int q, int j) {
    const int block = q / MODEL_LANES;
    return model_block(block)[j * model_block_width(block) + q % MODEL_LANES];
}
#endif

static int model_class_of(int q) {
    int label = 0;
    while (q >= (int)model_class_starts[label + 1]) label++;
    return label;
}

/* It keeps a block's sums in registers. */
#if defined(__GNUC__) && __GNUC__ >= 8
#define MODEL_UNROLL _Pragma("GCC unroll 4")
#else
#define MODEL_UNROLL
#endif

/* Squared distances to a block, and the least of them. Vertices from `count` on get FLT_MAX. */
static float model_squares(const float *x, int block, int count, float *squares) {
    const float *q = model_block(block);
    const int width = model_block_width(block);
    float sums[MODEL_LANES] = {0.0f}, least[4];
    for (int j = 0; j < MODEL_FEATURES; j++, q += width) {
        const float cell = x[j], weight = MODEL_WEIGHT(j);
        MODEL_UNROLL
        for (int lane = 0; lane < MODEL_LANES; lane++) {
            const float difference = (q[lane] - cell) * weight;
            sums[lane] += difference * difference;
        }
    }
    const int filled = count - block * MODEL_LANES;
    if (filled < MODEL_LANES) {
        MODEL_UNROLL
        for (int lane = 0; lane < MODEL_LANES; lane++)
            sums[lane] = lane < filled ? sums[lane] : FLT_MAX;
    }
    MODEL_UNROLL
    for (int lane = 0; lane < MODEL_LANES; lane++) squares[lane] = sums[lane];
    for (int i = 0; i < 4; i++) least[i] = sums[i];
    MODEL_UNROLL
    for (int lane = 4; lane < MODEL_LANES; lane += 4)
        for (int i = 0; i < 4; i++)
            least[i] = sums[lane + i] < least[i] ? sums[lane + i] : least[i];
    for (int i = 1; i < 4; i++) least[0] = least[i] < least[0] ? least[i] : least[0];
    return least[0];
}

typedef struct {
    int p;                     /* the nearest vertex */
    float square;              /* its squared distance */
    float least[MODEL_BLOCKS]; /* the least in each block */
} model_search;

/* Search the first `count` vertices. */
static void model_find_nearest(const float *x, int count, model_search *found) {
    float squares[2][MODEL_LANES], square = FLT_MAX;
    int spare = 0, best = 0, lane = 0;
    for (int block = 0; block * MODEL_LANES < count; block++) {
        const float least = found->least[block] = model_squares(x, block, count, squares[spare]);
        const int nearer = least < square;
        spare ^= nearer; /* which keeps the squares of the best block */
        best = nearer ? block : best;
        square = least < square ? least : square;
    }
    /* A register may be wider than a float, and then it would match none of the stored squares. */
    const volatile float stored = square;
    square = stored;
    for (int i = MODEL_LANES - 1; i >= 0; i--) lane = squares[!spare][i] > square ? lane : i;
    found->p = best * MODEL_LANES + lane;
    /* The band's test is sound for any p, given p's own square. */
    found->square = squares[!spare][lane];
}

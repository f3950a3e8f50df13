static uint32_t model_apart(uint16_t a, uint16_t b) {
    return (uint32_t)(a > b ? a - b : b - a);
}

/* Finds u[j], and adds its square from the centre to the size. Returns 0 if the row is outside. */
MODEL_INLINE int model_axis(const int16_t *x, uint16_t *u, uint32_t *size, uint32_t j) {
    const struct model_feature *f = model_features + j;
@if mixed
    int32_t code = x[f->column], at = f->in_gap;
    if (code != MODEL_GAP) {
        uint32_t t = (uint32_t)(f->category < -1 ? code - f->least : code == f->category);
        if (code < f->least || code > f->most) return 0;
        at = (int32_t)((t * f->gain + f->base) >> 16);
    } else if (!at) {
        return 0;
    }
@else
    int32_t code = x[j];
    if (code < f->least || code > f->most) return 0;
    int32_t at = (int32_t)(((uint32_t)(code - f->least) * f->gain + f->base) >> 16);
@end
    u[j] = (uint16_t)at;
    *size += (uint32_t)((at - 32768) * (at - 32768));
    return *size <= MODEL_ENCLOSURE;
}

/* Places a row at u on the lattice, with size = |u - centre|^2. Returns 0 if it is outside. */
MODEL_INLINE int model_place(const int16_t *x, uint16_t *u, uint32_t *size) {
    uint32_t sum = 0;
$axes
    *size = sum;
    return 1;
}

/*
 * These add one, two or eight squared differences to a sum. A placed row is within 32767 of every
 * vertex, so each difference fits 16 bits and each sum 30.
 */
MODEL_INLINE int32_t model_one(const uint16_t *u, const uint16_t *v, int32_t sum) {
    int32_t difference = (int32_t)*u - (int32_t)*v;
    return sum + difference * difference;
}

@if pairs
MODEL_INLINE int32_t model_two(const uint16_t *u, const uint16_t *v, int32_t sum) {
#if defined(__ARM_FEATURE_SIMD32) && defined(__GNUC__)
    int16x2_t a, b;
    __builtin_memcpy(&a, u, 4);
    __builtin_memcpy(&b, v, 4);
    a = __ssub16(a, b);
    return __smlad(a, a, sum);
#else
    return model_one(u + 1, v + 1, model_one(u, v, sum));
#endif
}

@end
@if wide
MODEL_INLINE int32_t model_eight(const uint16_t *u, const uint16_t *v, int32_t sum) {
#if defined(__SSE2__) || defined(__ARM_NEON)
    for (int j = 0; j < 8; j++) { /* Compilers turn this form into vector code. */
        int16_t difference = (int16_t)(u[j] - v[j]);
        sum += difference * difference;
    }
    return sum;
#else
    sum = model_two(u + 2, v + 2, model_two(u, v, sum));
    return model_two(u + 6, v + 6, model_two(u + 4, v + 4, sum));
#endif
}

@end
/* |u - v|^2, or some smaller number that is already above the limit. */
MODEL_INLINE uint32_t model_square(const uint16_t *u, const uint16_t *v, uint32_t limit) {
    int32_t sum = 0;
$squares
    return (uint32_t)sum;
}

@if euclidean
/* A whole number above the square root. */
static uint32_t model_root(uint32_t square) {
    uint32_t root = 0;
    for (uint32_t bit = 0x8000u; bit; bit >>= 1)
        if ((root + bit) * (root + bit) <= square) root += bit;
    return root + 1;
}

@end
/* The most that (p - q).move can be, for a move in the ball with these semi-axes. Rounded up. */
static uint32_t model_span(const uint16_t *p, const uint16_t *q, const uint16_t *widths) {
    uint32_t total = 0;
    for (uint32_t j = 0; j < MODEL_AXES; j++) {
        uint32_t term = model_apart(p[j], q[j]) * widths[j];
@if euclidean
        term = (term + (((uint32_t)1 << MODEL_DROPPED) - 1)) >> MODEL_DROPPED;
        total += term * term;
    }
    return model_root(total) << (MODEL_DROPPED - MODEL_FRACTION);
@else
        $accumulate
    }
    return (total >> MODEL_FRACTION) + 1;
@end
}

@if narrows
/* The band's span, for the moves of u that stay within the ranges. */
static uint32_t model_narrowed(const uint16_t *u, const uint16_t *p, const uint16_t *q) {
    uint16_t rest[MODEL_AXES];
    uint32_t cramped = 0;
    for (uint32_t j = 0; j < MODEL_AXES; j++) {
        int32_t room = p[j] > q[j] ? u[j] - model_low[j] : model_high[j] - u[j];
        int is_cramped = room < model_little_room[j];
        if (is_cramped && room > 0) cramped += 2 * model_apart(p[j], q[j]) * (uint32_t)room;
        rest[j] = is_cramped ? p[j] : q[j];
    }
    return cramped + model_span(p, rest, model_band);
}

@end
/* What rounding can take from p's lead on q: that of the vertices, and the ONNX file's own. */
static uint32_t model_doubt(const uint16_t *u, const uint16_t *p, const uint16_t *q,
                            uint32_t sizes) {
    uint32_t doubt = MODEL_SLACK + (sizes >> MODEL_TIE);
    for (uint32_t j = 0; j < MODEL_AXES; j++)
        doubt += model_apart(u[j], p[j]) + model_apart(u[j], q[j]);
    return doubt;
}

/* What a search has found so far. No rival beyond the cutoff's square can fail the band. */
struct model_found {
    uint32_t vertex, square; /* the nearest */
    uint32_t rival;          /* the least square of another class */
    uint32_t cutoff, size;
@if narrows
    uint32_t retested;
@end
};

MODEL_INLINE void model_note(struct model_found *found, uint32_t vertex, uint32_t square) {
    int is_rival = model_labels[vertex] != model_labels[found->vertex];
    if (square < found->square || (square == found->square && vertex < found->vertex)) {
        if (is_rival) found->rival = found->square;
        found->vertex = vertex;
        found->square = square;
        found->cutoff = square + (square >> MODEL_GROWTH) +
                        ((found->size + square) >> (MODEL_TIE - 1)) + MODEL_BEYOND;
    } else if (is_rival && square < found->rival) {
        found->rival = square;
    }
}

/* Whether the nearest vertex's lead on this one clears the band, or need not. */
MODEL_APART int model_clears(const uint16_t *u, struct model_found *found, uint32_t vertex,
                             uint32_t square) {
    const uint16_t *p = model_vertices[found->vertex], *q = model_vertices[vertex];
    uint32_t needed = found->square + model_doubt(u, p, q, found->size + found->square);
@if narrows
    if (square > needed + model_span(p, q, model_band)) return 1;
    return ++found->retested <= MODEL_RETESTED && square > needed + model_narrowed(u, p, q);
@else
    return square > needed + model_span(p, q, model_band);
@end
}

/*
 * Visits the vertices within the cutoff, nearer side first, to note them or to test them. Returns
 * 0 at the first that fails. Node i of the tree has the children 2i and 2i + 1.
 */
MODEL_INLINE int model_walk(const uint16_t *u, struct model_found *found, int testing) {
    struct { uint32_t node, square; } waiting[MODEL_DEPTH], *top = waiting;
    uint32_t node = 1;
    for (;;) {
        for (; node < MODEL_LEAVES; top++) {
            const uint16_t *split = model_splits[node - 1];
            int32_t left = (int32_t)u[split[0]] - split[1], right = (int32_t)split[2] - u[split[0]];
            node = 2 * node + (left > right);
            top->node = node ^ 1;
            top->square = (uint32_t)(left > right ? left * left : right * right);
        }
        uint32_t start = (node - MODEL_LEAVES) * MODEL_VERTICES, i = start >> MODEL_DEPTH;
        const uint32_t end = (start + MODEL_VERTICES) >> MODEL_DEPTH;
        do {
            if (testing && model_labels[i] == model_labels[found->vertex]) continue;
            uint32_t square = model_square(u, model_vertices[i], found->cutoff);
            if (square > found->cutoff) continue;
            if (!testing) model_note(found, i, square);
            if (testing && !model_clears(u, found, i, square)) return 0;
        } while (++i != end);
        do {
            if (top == waiting) return 1;
        } while ((--top)->square > found->cutoff);
        node = top->node;
    }
}

MODEL_APART int model_clears_all(const uint16_t *u, struct model_found found) {
    return model_walk(u, &found, 1);
}

/* The nearest vertex's class, if its lead on every rival clears the band. */
int model_predict(const int16_t *x) {
    uint16_t u[MODEL_AXES];
    uint32_t size;
    if (!model_place(x, u, &size)) return MODEL_UNKNOWN;
@if narrows
    struct model_found found = {0, 0x40000000u, 0xFFFFFFFFu, 0x40000000u, size, 0};
@else
    struct model_found found = {0, 0x40000000u, 0xFFFFFFFFu, 0x40000000u, size};
@end
    model_walk(u, &found, 0);
    if (found.rival <= found.cutoff && !model_clears_all(u, found)) return MODEL_UNKNOWN;
    return (int)model_labels[found.vertex];
}

/* The lesser of 256 * lead / span and most, by long division. */
static uint32_t model_ratio(uint32_t lead, uint32_t span, uint32_t most) {
    uint32_t quotient = 0, rest = 0;
    for (int bit = 0; bit < 40 && quotient < most; bit++, lead <<= 1) {
        rest = 2 * rest + (lead >> 31);
        quotient = 2 * quotient + (rest >= span);
        if (rest >= span) rest -= span;
    }
    return quotient < most ? quotient : most;
}

int model_explain(const int16_t *x, int *guess, uint32_t *margin) {
    uint16_t u[MODEL_AXES];
    uint32_t size, nearest = 0, least = 0x40000000u, steps = MODEL_MOST_MARGIN;
    *guess = MODEL_UNKNOWN;
    *margin = 0;
    if (!model_place(x, u, &size)) return MODEL_UNKNOWN;

    /* A vertex whose labels tied gives no guess, and is no rival to one. */
    for (uint32_t i = 0; i < MODEL_VERTICES; i++) {
        uint32_t square = model_square(u, model_vertices[i], least);
        if (square < least && (int)model_labels[i] != MODEL_UNKNOWN) least = square, nearest = i;
    }
    const uint16_t *p = model_vertices[nearest];
    const int leader = (int)model_labels[nearest], label = model_predict(x);
    int proved = leader != MODEL_UNKNOWN;
    for (uint32_t i = 0; proved && i < MODEL_VERTICES; i++) {
        if ((int)model_labels[i] == leader || (int)model_labels[i] == MODEL_UNKNOWN) continue;
        const uint16_t *q = model_vertices[i];
        uint32_t square = model_square(u, q, 0x40000000u);
        uint32_t needed = least + model_doubt(u, p, q, size + least) + model_span(p, q, model_cells);
        uint32_t span = model_span(p, q, model_ruler) + MODEL_RULER_SLACK;
        proved = square > needed;
        steps = proved ? model_ratio(square - needed, span, steps) : 0;
    }
    if (proved) *guess = leader, *margin = steps;
@if promises
    if (label != MODEL_UNKNOWN) *guess = label, *margin = steps > 256 ? steps : 256;
@else
    if (label != MODEL_UNKNOWN) *guess = label;
@end
    return label;
}

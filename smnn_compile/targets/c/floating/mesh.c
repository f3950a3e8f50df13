#define MODEL_CORNERS (MODEL_FEATURES + 1)

/* Feature j of a point of the triangulation: a vertex, or a corner of the enclosing simplex. */
static double model_point(int q, int j) {
    return (double)(q < MODEL_VERTICES ? model_vertex(q, j) : model_outer[q - MODEL_VERTICES][j]);
}

/* Write x's barycentric coordinates in a simplex, and return the corner with the least. */
static int model_coordinates(const float *x, int simplex, double *coordinates) {
    double rows[MODEL_FEATURES][MODEL_CORNERS];
    int least = 0;
    for (int j = 0; j < MODEL_FEATURES; j++) {
        const double anchor = model_point((int)model_simplices[simplex][0], j);
        for (int i = 1; i < MODEL_CORNERS; i++)
            rows[j][i] = model_point((int)model_simplices[simplex][i], j) - anchor;
        rows[j][0] = (double)x[j] - anchor;
        for (int i = 0; i < MODEL_CORNERS; i++) rows[j][i] *= (double)MODEL_WEIGHT(j);
    }
    /* Gauss-Jordan elimination, with the right-hand side in column 0. No simplex is flat. */
    for (int i = 0; i < MODEL_FEATURES; i++) {
        int pivot = i;
        for (int j = i + 1; j < MODEL_FEATURES; j++)
            if (fabs(rows[j][i + 1]) > fabs(rows[pivot][i + 1])) pivot = j;
        const double inverse = 1.0 / rows[pivot][i + 1];
        for (int c = 0; c < MODEL_CORNERS; c++) {
            const double value = rows[pivot][c] * inverse;
            rows[pivot][c] = rows[i][c];
            rows[i][c] = value;
        }
        for (int j = 0; j < MODEL_FEATURES; j++) {
            const double factor = j == i ? 0.0 : rows[j][i + 1];
            for (int c = 0; c < MODEL_CORNERS; c++) rows[j][c] -= factor * rows[i][c];
        }
    }
    coordinates[0] = 1.0;
    for (int i = 1; i < MODEL_CORNERS; i++) coordinates[0] -= coordinates[i] = rows[i - 1][0];
    for (int i = 1; i < MODEL_CORNERS; i++)
        if (coordinates[i] < coordinates[least]) least = i;
    return least;
}

/* The simplex that holds x, by a walk from its nearest vertex p. It writes x's coordinates. */
static int model_locate(const float *x, int p, double *coordinates) {
    int simplex = (int)model_simplex_at[p], best = 0;
    double deepest = -DBL_MAX;
    for (int step = 0; step < MODEL_SIMPLICES && simplex < MODEL_SIMPLICES; step++) {
        const int least = model_coordinates(x, simplex, coordinates);
        if (coordinates[least] > -(double)MODEL_ON_A_FACE) return simplex;
        simplex = (int)model_neighbours[simplex][least];
    }
    /* The walk met a sliver that was too thin to keep, so try every simplex. */
    for (simplex = 0; simplex < MODEL_SIMPLICES; simplex++) {
        const int least = model_coordinates(x, simplex, coordinates);
        if (coordinates[least] > deepest) {
            deepest = coordinates[least];
            best = simplex;
        }
    }
    model_coordinates(x, best, coordinates);
    return best;
}

/* The simplicial map's label: the one whose corners have the most of x's coordinates. */
static int model_map(const float *x, int p) {
    double coordinates[MODEL_CORNERS], most = 0.0;
    const int simplex = model_locate(x, p, coordinates);
    int labels[MODEL_CORNERS], label = MODEL_UNKNOWN;
    for (int i = 0; i < MODEL_CORNERS; i++) {
        const int q = (int)model_simplices[simplex][i];
        labels[i] = q < MODEL_VERTICES ? model_class_of(q) : MODEL_UNKNOWN;
    }
    for (int i = 0; i < MODEL_CORNERS; i++) {
        double score = 0.0;
        for (int c = 0; c < MODEL_CORNERS; c++)
            if (labels[c] == labels[i] && coordinates[c] > 0.0) score += coordinates[c];
        if (score > most || (score >= most && labels[i] < label)) {
            most = score;
            label = labels[i];
        }
    }
    return label;
}

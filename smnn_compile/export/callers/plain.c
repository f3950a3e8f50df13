/* Runs the test vectors through C that emx-onnx-cgen generates, with no runtime at all.
 * Export with --batch 1. Never compile with -ffast-math, which lets NaN through.
 *
 *   emx-onnx-cgen compile model.onnx model.c --model-name model --large-weight-threshold 0
 *   cc -O2 plain.c -lm -o check && ./check
 */
#include <stdio.h>

#include "model.c"
#include "vectors.h"

#if PINNED_BATCH == 0
#error "export with --batch 1: the generated code needs a fixed batch"
#endif

int main(void) {
  static real X[PINNED_BATCH][FEATURES], probabilities[PINNED_BATCH][CLASSES + 1];
  static int64_t label[PINNED_BATCH];
  int right = 0;
  for (int start = 0; start < ROWS; start += PINNED_BATCH) {
    for (int i = 0; i < PINNED_BATCH; i++)
      for (int j = 0; j < FEATURES; j++) X[i][j] = TEST_X[(start + i) % ROWS][j];
#if HAS_EVIDENCE
    static real evidence[PINNED_BATCH][CLASSES];
#define EVIDENCE , evidence
#else
#define EVIDENCE
#endif
#if HAS_MARGIN
    static int64_t guess[PINNED_BATCH];
    static real margin[PINNED_BATCH];
    model(X, label, probabilities EVIDENCE, guess, margin);
#else
    model(X, label, probabilities EVIDENCE);
#endif
    for (int i = 0; i < PINNED_BATCH && start + i < ROWS; i++)
      right += row_is_right(start + i, label[i], probabilities[i]);
  }
  printf("%d of %d rows right\n", right, ROWS);
  return right != ROWS;
}

/* Runs the test vectors through onnxruntime's C API.
 *
 *   cc -I"$ORT/include" onnxruntime.c -L"$ORT/lib" -lonnxruntime -lm -o check
 *   ORT_DISABLE_TELEMETRY=1 ./check
 */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vectors.h"

static const OrtApi *ort;
static int wrong[ROWS];

static void must(OrtStatus *status) {
  if (status) {
    fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    exit(2);
  }
}

static void run_batch(OrtSession *session, int start, int batch) {
  OrtAllocator *allocator;
  OrtValue *input, *outputs[2] = {NULL, NULL};
  const int64_t shape[] = {batch, FEATURES};
  const char *input_names[] = {"X"}, *output_names[] = {"label", "probabilities"};
  ONNXTensorElementDataType type = sizeof(real) == 4 ? ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
                                                     : ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE;
  real *X, *probabilities;
  int64_t *label;

  must(ort->GetAllocatorWithDefaultOptions(&allocator));
  must(ort->CreateTensorAsOrtValue(allocator, shape, 2, type, &input));
  must(ort->GetTensorMutableData(input, (void **)&X));
  for (int i = 0; i < batch; i++)
    memcpy(X + (size_t)i * FEATURES, TEST_X[(start + i) % ROWS], sizeof TEST_X[0]);

  must(ort->Run(session, NULL, input_names, (const OrtValue *const *)&input, 1, output_names, 2,
                outputs));
  must(ort->GetTensorMutableData(outputs[0], (void **)&label));
  must(ort->GetTensorMutableData(outputs[1], (void **)&probabilities));
  for (int i = 0; i < batch; i++) {
    int row = (start + i) % ROWS;
    wrong[row] |= !row_is_right(row, label[i], probabilities + (size_t)i * (CLASSES + 1));
  }
  ort->ReleaseValue(input);
  ort->ReleaseValue(outputs[0]);
  ort->ReleaseValue(outputs[1]);
}

int main(void) {
  OrtEnv *env;
  OrtSessionOptions *options;
  OrtSession *session;
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
#ifndef _WIN32
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
#endif
  must(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "check", &env));
  must(ort->CreateSessionOptions(&options));
  must(ort->CreateSession(env, ORT_TSTR("model.onnx"), options, &session));

  int batch = PINNED_BATCH ? PINNED_BATCH : 1, right = 0;
  for (int start = 0; start < ROWS; start += batch) run_batch(session, start, batch);
  if (!PINNED_BATCH) run_batch(session, 0, ROWS);
  for (int row = 0; row < ROWS; row++) right += !wrong[row];
  printf("%d of %d rows right\n", right, ROWS);

  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort->ReleaseEnv(env);
  return right != ROWS;
}

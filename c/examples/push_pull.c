// Pushes frames through a running pipeline, and changes a parameter between them.
#include <planeflow.h>
#include <stdio.h>
#include <stdlib.h>

static planeflow_status check(planeflow_status status) {
  if (status < 0) {
    fprintf(stderr, "%s\n", planeflow_error());
    exit(1);
  }
  return status;
}

static void print_next(planeflow_pipeline *pipeline) {
  planeflow_result *result;
  const DLTensor *mask;
  check(planeflow_pull(pipeline, -1, &result));
  check(planeflow_result_tensor(result, NULL, &mask));
  for (int x = 0; x < mask->shape[1]; x++) {
    printf("%4d", ((const uint8_t *)mask->data)[x]);
  }
  printf("\n");
  planeflow_result_free(result);
}

int main(void) {
  uint8_t pixels[] = {10, 50, 90, 130, 10, 50, 90, 130};
  int64_t shape[] = {2, 4};
  DLTensor frame = {.data = pixels, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLUInt, 8, 1}, .shape = shape};

  planeflow_pipeline *pipeline;
  check(planeflow_load("threshold.toml", NULL, &pipeline));
  check(planeflow_start(pipeline));
  check(planeflow_push(pipeline, NULL, &frame, -1, -1));
  print_next(pipeline);

  check(planeflow_set(pipeline, "threshold.above", "40"));
  check(planeflow_push(pipeline, NULL, &frame, -1, -1));
  print_next(pipeline);

  check(planeflow_stop(pipeline));
  planeflow_free(pipeline);
  return 0;
}

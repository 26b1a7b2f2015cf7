// What planeflow.h promises, for wrong arguments too. It runs among the examples' pipeline files.
#include <planeflow.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(holds)                                                            \
  do {                                                                            \
    if (!(holds)) {                                                               \
      fprintf(stderr, "line %d: %s\n  %s\n", __LINE__, #holds, planeflow_error()); \
      exit(1);                                                                    \
    }                                                                             \
  } while (0)
#define OK(call) REQUIRE((call) == PLANEFLOW_OK)
#define REFUSED(call, words) REQUIRE((call) == PLANEFLOW_INVALID && strstr(planeflow_error(), words))

static uint8_t pixels[] = {10, 50, 90, 130, 10, 50, 90, 130};
static int64_t shape[] = {2, 4};
static const DLTensor FRAME = {pixels, {kDLCPU, 0}, 2, {kDLUInt, 8, 1}, shape, NULL, 0};

static planeflow_pipeline *load(const char *path, const char *const *settings, size_t count) {
  planeflow_options options = {.engine = "cpu", .threads = 1, .settings = settings, .setting_count = count};
  planeflow_pipeline *pipeline;
  OK(planeflow_load(path, &options, &pipeline));
  return pipeline;
}

static uint8_t *values(const planeflow_result *result) {
  const DLTensor *tensor;
  OK(planeflow_result_tensor(result, "sink", &tensor));
  return tensor->data;
}

static void nulls_are_errors(void) {
  planeflow_pipeline *pipeline = load("threshold.toml", NULL, 0);
  planeflow_pipeline *other = pipeline;
  planeflow_result *result;
  const DLTensor *tensor;
  const char *json;
  REFUSED(planeflow_load(NULL, NULL, &other), "`path` is NULL");
  REQUIRE(other == NULL);
  REFUSED(planeflow_load("threshold.toml", NULL, NULL), "`pipeline` is NULL");
  REFUSED(planeflow_load("threshold.toml", &(planeflow_options){.setting_count = 1}, &other), "`settings` is NULL");
  REFUSED(planeflow_call(NULL, &FRAME, 1, -1, &result), "`pipeline` is NULL");
  REFUSED(planeflow_call(pipeline, NULL, 1, -1, &result), "`frames` is NULL");
  REFUSED(planeflow_call(pipeline, &FRAME, 1, -1, NULL), "`result` is NULL");
  REFUSED(planeflow_start(NULL), "NULL");
  REFUSED(planeflow_push(NULL, NULL, &FRAME, -1, 0), "NULL");
  REFUSED(planeflow_pull(NULL, 0, &result), "NULL");
  REFUSED(planeflow_close(NULL, NULL), "NULL");
  REFUSED(planeflow_set(pipeline, NULL, "1"), "`key` is NULL");
  REFUSED(planeflow_set(pipeline, "threshold.above", NULL), "`value` is NULL");
  REFUSED(planeflow_join(NULL), "NULL");
  REFUSED(planeflow_stop(NULL), "NULL");
  REFUSED(planeflow_result_tensor(NULL, NULL, &tensor), "`result` is NULL");
  REFUSED(planeflow_result_list(NULL, NULL, &json, NULL), "`result` is NULL");
  REFUSED(planeflow_result_stamp(NULL, NULL, NULL), "`result` is NULL");
  OK(planeflow_start(pipeline));
  REFUSED(planeflow_push(pipeline, NULL, NULL, -1, 0), "`frame` is NULL");
  REFUSED(planeflow_pull(pipeline, 0, NULL), "`result` is NULL");
  planeflow_free(pipeline);
  planeflow_free(NULL);
  planeflow_result_free(NULL);
}

static void wrong_arguments_are_errors(void) {
  planeflow_pipeline *pipeline;
  planeflow_result *result;
  const DLTensor *tensor;
  const char *json;
  REQUIRE(planeflow_load("missing.toml", NULL, &pipeline) == PLANEFLOW_IO && strstr(planeflow_error(), "missing.toml"));
  REFUSED(planeflow_load("threshold.toml", &(planeflow_options){.engine = "npu"}, &pipeline), "npu");
  REFUSED(planeflow_load("threshold.toml", &(planeflow_options){.threads = -1}, &pipeline), "1 to 256");
  pipeline = load("threshold.toml", NULL, 0);
  REFUSED(planeflow_push(pipeline, NULL, &FRAME, -1, 0), "planeflow_start");
  REFUSED(planeflow_set(pipeline, "threshold.abov", "1"), "above");
  REFUSED(planeflow_set(pipeline, "\xff", "1"), "UTF-8");
  REFUSED(planeflow_call(pipeline, &FRAME, 0, -1, &result), "1 source(s), but got 0");
  REFUSED(planeflow_call(pipeline, &FRAME, (size_t)-1, -1, &result), "true count");

  DLTensor wrong[] = {FRAME, FRAME, FRAME, FRAME, FRAME, FRAME, FRAME, FRAME};
  const char *words[] = {"no data", "no shape", "no shape", "negative", "(2, 4) of uint8", "(2, 4) of uint8", "device 3", "GPU"};
  wrong[0].data = NULL;
  wrong[1].shape = NULL;
  wrong[2].ndim = -7;
  wrong[3].shape = (int64_t[]){-2, 4};
  wrong[4].shape = (int64_t[]){INT64_MAX, INT64_MAX};
  wrong[5].dtype = (DLDataType){kDLFloat, 0, 0};
  wrong[6].device = (DLDevice){kDLCUDA, 3};
  wrong[7].device = (DLDevice){kDLCUDA, 0};
  OK(planeflow_start(pipeline));
  for (size_t index = 0; index < sizeof wrong / sizeof *wrong; index++) {
    REFUSED(planeflow_call(pipeline, &wrong[index], 1, -1, &result), words[index]);
    REFUSED(planeflow_push(pipeline, NULL, &wrong[index], -1, 0), words[index]);
  }
  REFUSED(planeflow_push(pipeline, "sauce", &FRAME, -1, 0), "`source`");

  OK(planeflow_call(pipeline, &FRAME, 1, -1, &result));
  REFUSED(planeflow_start((planeflow_pipeline *)result), "is no pipeline");
  REFUSED(planeflow_result_stamp((planeflow_result *)pipeline, NULL, NULL), "is no result");
  REFUSED(planeflow_result_tensor(result, "sunk", &tensor), "\"sink\"");
  REFUSED(planeflow_result_list(result, NULL, &json, NULL), "planeflow_result_tensor");
  planeflow_result_free(result);
  planeflow_free(pipeline);
}

static void results_outlive_their_pipeline(void) {
  planeflow_pipeline *pipeline = load("threshold.toml", NULL, 0);
  planeflow_result *kept[200];
  OK(planeflow_start(pipeline));
  for (int index = 0; index < 200; index += 2) {
    OK(planeflow_call(pipeline, &FRAME, 1, -1, &kept[index]));
    OK(planeflow_push(pipeline, NULL, &FRAME, 1000 * index, -1));
    OK(planeflow_pull(pipeline, -1, &kept[index + 1]));
    values(kept[index])[0] = values(kept[index + 1])[0] = index;
  }
  planeflow_free(pipeline);
  for (int index = 0; index < 200; index++) {
    uint64_t sequence;
    int64_t time;
    OK(planeflow_result_stamp(kept[index], &sequence, &time));
    REQUIRE(sequence == (uint64_t)index / 2 && (index % 2 == 0 || time == 1000 * (index - 1)));
    REQUIRE(values(kept[index])[0] == index / 2 * 2 && values(kept[index])[3] == 255);
    planeflow_result_free(kept[index]);
  }
}

static void *pull_for_ever(void *pipeline) {
  planeflow_result *result;
  REQUIRE(planeflow_pull(pipeline, -1, &result) == PLANEFLOW_END && result == NULL);
  return NULL;
}

static void a_run_times_out_ends_and_stops(void) {
  planeflow_pipeline *pipeline = load("threshold.toml", (const char *[]){"threshold.every=2"}, 1);
  planeflow_result *result;
  const DLTensor *tensor;
  for (int index = 0; index < 4; index++) {
    OK(planeflow_call(pipeline, &FRAME, 1, -1, &result));
    REQUIRE(planeflow_result_tensor(result, NULL, &tensor) == (index % 2 ? PLANEFLOW_ABSENT : PLANEFLOW_OK));
    planeflow_result_free(result);
  }
  OK(planeflow_start(pipeline));
  REQUIRE(planeflow_pull(pipeline, 10, &result) == PLANEFLOW_TIMEOUT);
  OK(planeflow_push(pipeline, "source", &FRAME, -1, -1));
  OK(planeflow_close(pipeline, NULL));
  REQUIRE(planeflow_push(pipeline, NULL, &FRAME, -1, -1) == PLANEFLOW_CLOSED);
  OK(planeflow_pull(pipeline, -1, &result));
  planeflow_result_free(result);
  pull_for_ever(pipeline);
  OK(planeflow_join(pipeline));

  pthread_t thread;
  OK(planeflow_start(pipeline));
  REQUIRE(pthread_create(&thread, NULL, pull_for_ever, pipeline) == 0);
  OK(planeflow_stop(pipeline));
  pthread_join(thread, NULL);
  planeflow_free(pipeline);
}

static void a_list_is_json(void) {
  FILE *file = fopen("blobs.toml", "w");
  fputs("source = { uri = 'app:' }\nstage = { op = 'blobs', min_area = 1 }\nsink = { uri = 'app:' }\n", file);
  fclose(file);
  planeflow_pipeline *pipeline = load("blobs.toml", NULL, 0);
  planeflow_result *result;
  const char *json;
  size_t overflow = 7;
  OK(planeflow_call(pipeline, &FRAME, 1, -1, &result));
  OK(planeflow_result_list(result, NULL, &json, &overflow));
  REQUIRE(strstr(json, "[{\"x0\":0.0,\"y0\":0.0,\"x1\":4.0,\"y1\":2.0") && overflow == 0);
  planeflow_result_free(result);
  planeflow_free(pipeline);
}

int main(void) {
  REQUIRE(*planeflow_error() == 0 && *planeflow_version() != 0);
  nulls_are_errors();
  wrong_arguments_are_errors();
  results_outlive_their_pipeline();
  a_run_times_out_ends_and_stops();
  a_list_is_json();
  puts("passed");
  return 0;
}

// libplaneflow: camera pipelines for C and C++. Generated from the crate `planeflow-c`.
//
// Every pointer is NULL or valid, and every text ends with a zero. A NULL that is not allowed is an error. What a
// function gives through a pointer is NULL unless it returns PLANEFLOW_OK. Any thread may call any function.


#ifndef PLANEFLOW_H
#define PLANEFLOW_H

#include <stddef.h>
#include <stdint.h>

#if defined(__has_include)
#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif
#endif

// Where DLPack is not installed, the part of its ABI that is used here. Include your own copy before this file.
#ifndef DLPACK_DLPACK_H_
typedef enum { kDLCPU = 1, kDLCUDA = 2 } DLDeviceType;
typedef enum { kDLInt = 0, kDLUInt = 1, kDLFloat = 2 } DLDataTypeCode;
typedef struct { DLDeviceType device_type; int32_t device_id; } DLDevice;
typedef struct { uint8_t code; uint8_t bits; uint16_t lanes; } DLDataType;
typedef struct {
  void *data;
  DLDevice device;
  int32_t ndim;
  DLDataType dtype;
  int64_t *shape;
  // In values, not bytes. NULL if nothing lies between them.
  int64_t *strides;
  uint64_t byte_offset;
} DLTensor;
#endif

// How a call ended. Below zero is an error, and `planeflow_error` then says more.
typedef enum planeflow_status {
  // It did what was asked.
  PLANEFLOW_OK = 0,
  // The run has ended well, and has no more frames.
  PLANEFLOW_END = 1,
  // That sink skipped or dropped this frame.
  PLANEFLOW_ABSENT = 2,
  // A file, a parameter or an argument is wrong.
  PLANEFLOW_INVALID = -1,
  // An engine, a library, a program or a device is not there.
  PLANEFLOW_UNAVAILABLE = -2,
  // It needs more memory, or more of anything else, than there is.
  PLANEFLOW_LIMIT = -3,
  // A file or a device could not be read or written, or ended inside a frame.
  PLANEFLOW_IO = -4,
  // The time that was allowed has passed. Nothing is lost, and the call can be repeated.
  PLANEFLOW_TIMEOUT = -5,
  // The source or the run takes no more.
  PLANEFLOW_CLOSED = -6,
  // Work on a frame did not complete.
  PLANEFLOW_FAILED = -7,
  // A fault in planeflow.
  PLANEFLOW_INTERNAL = -8,
} planeflow_status;

// A pipeline file that has been read and checked.
typedef struct planeflow_pipeline planeflow_pipeline;

// What the sinks have of one frame. Any number may be kept, also after their pipeline is freed.
typedef struct planeflow_result planeflow_result;

// How a pipeline is to run. All zeros are the defaults.
typedef struct planeflow_options {
  // "cpu", "gpu" or "pva". By default the GPU if there is one, and else the CPU.
  const char *engine;
  // CPU threads for each kernel. By default one for each core.
  int32_t threads;
  // Where `planeflow_call` leaves its results: "cpu" or "cuda". By default where its frames are.
  const char *device;
  // Keys to set as if the file had them, each `NAME.KEY=VALUE`.
  const char *const *settings;
  // How many of those there are.
  size_t setting_count;
} planeflow_options;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Reads the pipeline file at `path`. `options` may be NULL. Nothing is opened or planned yet.
//
// The caller owns `*pipeline`, and gives it to `planeflow_free`. The other arguments are only borrowed.
enum planeflow_status planeflow_load(const char *path,
                                     const struct planeflow_options *options,
                                     struct planeflow_pipeline **pipeline);

// Stops the pipeline if it runs, and frees it. No other thread may be using it. Its results stay valid. NULL is ignored.
void planeflow_free(struct planeflow_pipeline *pipeline);

// Runs the stages on this thread, with one of `frames` in place of each source and the result in place of the sinks.
// This is the fastest way, and needs no `planeflow_start`. With a negative `timestamp_ns`, calls are one frame apart
// at the first source's `fps`, or at 30.
//
// The frames are only borrowed, and are read in place. On the GPU that follows the work which is on CUDA's default
// stream, and later work there follows it and the result; the host does not wait.
//
// The caller owns `*result`, and gives it to `planeflow_result_free`.
enum planeflow_status planeflow_call(struct planeflow_pipeline *pipeline,
                                     const DLTensor *frames,
                                     size_t frame_count,
                                     int64_t timestamp_ns,
                                     struct planeflow_result **result);

// Opens the sources and sinks, and runs the pipeline on threads of its own. The program pushes to the sources, and pulls
// from the sinks, whose `uri` is `app:`. An earlier run is stopped first.
enum planeflow_status planeflow_start(struct planeflow_pipeline *pipeline);

// Gives a frame on the host to the `app:` source of that name, or with NULL to the only one. With a negative
// `timestamp_ns` the frame is of now. It waits up to `timeout_ms` for room, or if that is negative, for ever.
//
// The frame is copied, so the caller may reuse it at once.
enum planeflow_status planeflow_push(struct planeflow_pipeline *pipeline,
                                     const char *source,
                                     const DLTensor *frame,
                                     int64_t timestamp_ns,
                                     int64_t timeout_ms);

// Says that the `app:` source of that name, or with NULL the only one, has no more frames. The name is only borrowed.
enum planeflow_status planeflow_close(struct planeflow_pipeline *pipeline, const char *source);

// Takes what the `app:` sinks have of the next frame. It waits up to `timeout_ms`, or if that is negative, for ever.
// After the last frame it gives `PLANEFLOW_END`, or the error that ended the run.
//
// The caller owns `*result`, which is on the host, and gives it to `planeflow_result_free`.
enum planeflow_status planeflow_pull(struct planeflow_pipeline *pipeline,
                                     int64_t timeout_ms,
                                     struct planeflow_result **result);

// Sets a stage's key, as in `planeflow_set(pipeline, "threshold.above", "40")`, for the run and for later calls. While
// it runs, a camera's control can be set too. The value is written as in the file. After an error nothing has changed.
//
// Both texts are only borrowed.
enum planeflow_status planeflow_set(struct planeflow_pipeline *pipeline, const char *key, const char *value);

// Closes the `app:` sources, and waits until the run has ended and its outputs are whole. It gives the run's error.
enum planeflow_status planeflow_join(struct planeflow_pipeline *pipeline);

// Ends the run within a second, and makes its outputs whole. It gives the run's error. Other threads' pushes and pulls
// return, and the pipeline can be started again.
enum planeflow_status planeflow_stop(struct planeflow_pipeline *pipeline);

// The picture or tensor of the sink called `name`, or with NULL of the only one. One of a sink's several tensors is
// `SINK/TENSOR`, and a slot of a batch is `SINK[0]`. It gives `PLANEFLOW_ABSENT` if the sink has none in this frame.
//
// The result owns `*tensor` and its values. The caller may write the values.
enum planeflow_status planeflow_result_tensor(const struct planeflow_result *result,
                                              const char *name,
                                              const DLTensor **tensor);

// The list of the sink called `name`, or with NULL of the only one, as a JSON array with an object for each item.
// `*overflow`, unless that is NULL, gets the number of items that did not fit.
//
// The result owns `*json`.
enum planeflow_status planeflow_result_list(const struct planeflow_result *result,
                                            const char *name,
                                            const char **json,
                                            size_t *overflow);

// The frame's number at its source, and its time. Either place may be NULL, and both are the caller's.
enum planeflow_status planeflow_result_stamp(const struct planeflow_result *result,
                                             uint64_t *sequence,
                                             int64_t *timestamp_ns);

// Frees a result, with its tensors and lists. Work on CUDA's default stream may still be reading them, and any other
// stream must have ended its work first. NULL is ignored.
void planeflow_result_free(struct planeflow_result *result);

// The cause and the cure of this thread's last error, as UTF-8, or "" if it has had none.
//
// The library owns the text. It is valid until the thread's next error.
const char *planeflow_error(void);

// The library's release, such as "0.1.0". The library owns the text, which is always valid.
const char *planeflow_version(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* PLANEFLOW_H */

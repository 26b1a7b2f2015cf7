// Calls a pipeline on part of a cv::Mat, in place, and holds the result against OpenCV's own.
#include <planeflow.h>

#include <iostream>
#include <memory>
#include <opencv2/imgproc.hpp>
#include <stdexcept>

using Pipeline = std::unique_ptr<planeflow_pipeline, decltype(&planeflow_free)>;
using Result = std::unique_ptr<planeflow_result, decltype(&planeflow_result_free)>;

static void check(planeflow_status status) {
  if (status < 0) throw std::runtime_error(planeflow_error());
}

static Pipeline load(const char *path) {
  planeflow_pipeline *pipeline;
  check(planeflow_load(path, nullptr, &pipeline));
  return {pipeline, planeflow_free};
}

static Result call(const Pipeline &pipeline, const cv::Mat &bytes) {
  int64_t shape[] = {bytes.rows, bytes.cols, bytes.channels()};
  int64_t strides[] = {static_cast<int64_t>(bytes.step1()), bytes.channels(), 1};
  DLTensor frame{bytes.data, {kDLCPU, 0}, 3, {kDLUInt, 8, 1}, shape, strides, 0};
  planeflow_result *result;
  check(planeflow_call(pipeline.get(), &frame, 1, -1, &result));
  return {result, planeflow_result_free};
}

// It is valid for as long as the result is.
static cv::Mat view(const Result &result) {
  const DLTensor *tensor;
  check(planeflow_result_tensor(result.get(), nullptr, &tensor));
  int channels = tensor->ndim == 3 ? tensor->shape[2] : 1;
  return cv::Mat(tensor->shape[0], tensor->shape[1], CV_8UC(channels), tensor->data, tensor->strides[0]);
}

int main() {
  cv::Mat picture(480, 640, CV_8UC3);
  cv::randu(picture, 0, 256);
  cv::Mat part = picture(cv::Rect(100, 50, 320, 240));

  Result blurred = call(load("blur.toml"), part);

  cv::Mat expected;
  cv::GaussianBlur(part, expected, {5, 5}, 0, 0, cv::BORDER_REPLICATE | cv::BORDER_ISOLATED);
  std::cout << "the largest difference is " << cv::norm(view(blurred), expected, cv::NORM_INF) << '\n';
}

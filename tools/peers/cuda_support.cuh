// Status checks, device memory and graph timing.
#pragma once

#include <cuda_runtime.h>
#include <npp.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

using Bytes = std::vector<uint8_t>;

inline void check_status(cudaError_t status, const char* call) {
    if (status != cudaSuccess) throw std::runtime_error(std::string(call) + ": " + cudaGetErrorString(status));
}

// Warnings fail too: NPP reports a call that did nothing as a warning.
inline void check_status(NppStatus status, const char* call) {
    if (status != NPP_SUCCESS) throw std::runtime_error(std::string(call) + ": NPP status " + std::to_string(status));
}

#define CHECK(...) check_status((__VA_ARGS__), #__VA_ARGS__)

// Never freed: a process times one job and exits.
template <typename T>
T* allocate(size_t count) {
    T* memory;
    CHECK(cudaMalloc(&memory, count * sizeof(T)));
    return memory;
}

template <typename T>
T* upload(const std::vector<T>& values) {
    T* memory = allocate<T>(values.size());
    CHECK(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    // A copy from pageable memory may return early, and the timed stream does not wait for the default one.
    CHECK(cudaDeviceSynchronize());
    return memory;
}

inline NppStreamContext create_stream_context(int device_id, const cudaDeviceProp& device) {
    NppStreamContext context{};
    CHECK(cudaStreamCreateWithFlags(&context.hStream, cudaStreamNonBlocking));
    CHECK(cudaStreamGetFlags(context.hStream, &context.nStreamFlags));
    context.nCudaDeviceId = device_id;
    context.nMultiProcessorCount = device.multiProcessorCount;
    context.nMaxThreadsPerMultiProcessor = device.maxThreadsPerMultiProcessor;
    context.nMaxThreadsPerBlock = device.maxThreadsPerBlock;
    context.nSharedMemPerBlock = device.sharedMemPerBlock;
    context.nCudaDevAttrComputeCapabilityMajor = device.major;
    context.nCudaDevAttrComputeCapabilityMinor = device.minor;
    return context;
}

// Everything is queued before the one wait, so the device never idles between two events.
inline std::vector<double> sorted_lap_us(cudaStream_t stream, int warm_ups, int laps,
                                         const std::function<void()>& enqueue_lap) {
    std::vector<cudaEvent_t> marks(laps + 1);
    for (cudaEvent_t& mark : marks) CHECK(cudaEventCreate(&mark));
    for (int i = 0; i < warm_ups; ++i) enqueue_lap();
    CHECK(cudaEventRecord(marks[0], stream));
    for (int i = 1; i <= laps; ++i) {
        enqueue_lap();
        CHECK(cudaEventRecord(marks[i], stream));
    }
    CHECK(cudaStreamSynchronize(stream));

    std::vector<double> lap_us;
    for (int i = 0; i < laps; ++i) {
        float ms;
        CHECK(cudaEventElapsedTime(&ms, marks[i], marks[i + 1]));
        lap_us.push_back(1000.0 * ms);
    }
    for (cudaEvent_t mark : marks) CHECK(cudaEventDestroy(mark));
    std::sort(lap_us.begin(), lap_us.end());
    return lap_us;
}

// A frame's time in each replay, in order of size. Capturing `frames` frames into one graph keeps the host's launch
// cost out of the figure.
inline std::vector<double> replayed_frame_us(cudaStream_t stream, int frames, int warm_ups, int replays,
                                             const std::function<void(int)>& enqueue_frame) {
    // A first call may load a module or allocate, which a capture does not allow.
    enqueue_frame(0);
    CHECK(cudaStreamSynchronize(stream));

    cudaGraph_t graph;
    cudaGraphExec_t replay;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int frame = 0; frame < frames; ++frame) enqueue_frame(frame);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&replay, graph));
    auto times = sorted_lap_us(stream, warm_ups, replays, [&] { CHECK(cudaGraphLaunch(replay, stream)); });
    CHECK(cudaGraphExecDestroy(replay));
    CHECK(cudaGraphDestroy(graph));
    for (double& time : times) time /= frames;
    return times;
}

inline double median_frame_us(cudaStream_t stream, int frames, const std::function<void(int)>& enqueue_frame) {
    constexpr int warm_ups = 3, replays = 15;
    return replayed_frame_us(stream, frames, warm_ups, replays, enqueue_frame)[replays / 2];
}

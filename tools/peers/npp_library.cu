// What npp_library.py needs beside NPP's own functions. Each returns null, or the reason for its failure.

#include <cstdio>

#include "cuda_support.cuh"

namespace {

NppStreamContext context;

const char* failure_of(const std::function<void()>& work) try {
    work();
    return nullptr;
} catch (const std::exception& error) {
    static std::string reason;
    cudaGetLastError();
    reason = error.what();
    return reason.c_str();
}

}  // namespace

extern "C" {

const char* open_device(NppStreamContext* opened, int* cache_bytes, char* description, int length) {
    return failure_of([&] {
        int id;
        cudaDeviceProp device;
        CHECK(cudaGetDevice(&id));
        CHECK(cudaGetDeviceProperties(&device, id));
        *opened = context = create_stream_context(id, device);
        *cache_bytes = device.l2CacheSize;
        const NppLibraryVersion* npp = nppGetLibVersion();
        std::snprintf(description, length, "%s; NPP %d.%d.%d", device.name, npp->major, npp->minor, npp->build);
    });
}

const char* allocate_bytes(uint8_t** memory, size_t bytes) {
    return failure_of([&] { *memory = allocate<uint8_t>(bytes); });
}

const char* copy_bytes(void* to, const void* from, size_t bytes) {
    return failure_of([&] {
        CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, context.hStream));
        CHECK(cudaStreamSynchronize(context.hStream));
    });
}

const char* best_frame_us(double* best, int frames, int timings, int as_graph, void (*enqueue_frame)(int)) {
    return failure_of([&] {
        const auto enqueue_all = [&] {
            for (int frame = 0; frame < frames; ++frame) enqueue_frame(frame);
        };
        *best = as_graph ? replayed_frame_us(context.hStream, frames, 1, timings, enqueue_frame).front()
                         : sorted_lap_us(context.hStream, 1, timings, enqueue_all).front() / frames;
    });
}
}

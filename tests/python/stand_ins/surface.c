// A stand-in for a Jetson's libnvbufsurface. Its buffers are in a GPU's memory if there is one. Misuse aborts.
//
// NVMM names the way that works: cuda or egl. With `stale`, EGL gives the GPU other memory than the buffer's.
// GOB=tegra or other changes the order of block-linear buffers from Turing's.
#include "surface.h"

#include <assert.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { LOG_GOBS = 1 };

typedef struct {
    Surface surface;
    Picture picture;
    Further further;
    Image image;
    uint8_t* on_host;
    uint64_t on_gpu[2];
} Whole;

static int is(const char* variable, const char* value) { return getenv(variable) && !strcmp(getenv(variable), value); }

// Calls the CUDA driver in the primary context. It fails if there is none.
static int cuda(const char* name, uint64_t first, uint64_t second, uint64_t third) {
    typedef int (*Call)(uint64_t, uint64_t, uint64_t);
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    uint64_t context;
    if (!driver || ((Call)dlsym(driver, "cuInit"))(0, 0, 0)) return -1;
    ((Call)dlsym(driver, "cuDevicePrimaryCtxRetain"))((uint64_t)&context, 0, 0);
    ((Call)dlsym(driver, "cuCtxSetCurrent"))(context, 0, 0);
    return ((Call)dlsym(driver, name))(first, second, third);
}

static size_t place(const Picture* picture, unsigned plane, size_t x, size_t y) {
    if (!picture->layout) return picture->offsets[plane] + y * picture->pitches[plane] + x;
    size_t gob = ((y >> (3 + LOG_GOBS)) * picture->pitches[plane] / 64 + x / 64 << LOG_GOBS) + y / 8 % (1 << LOG_GOBS);
    size_t within = is("GOB", "tegra")   ? (x & 15) | (y & 1) << 4 | (x & 16) << 1 | (y & 6) << 5 | (x & 32) << 3
                    : is("GOB", "other") ? (x & 7) | (y & 7) << 3 | (x & 56) << 3
                                         : (x & 15) | (y & 3) << 4 | (x & 16) << 2 | (y & 4) << 5 | (x & 32) << 3;
    return picture->offsets[plane] + gob * 512 + within;
}

int NvBufSurfaceAllocate(Surface** made, uint32_t count, uint32_t* parameters) {
    assert(count == 1 && parameters[GROWTH ? 19 : 10] == 0x1200);
    Whole* whole = calloc(1, sizeof *whole);
    Picture* picture = &whole->picture;
    *picture = (Picture){parameters[1], parameters[2], 0, parameters[5], parameters[6], .further = &whole->further};
    picture->planes = picture->color == 1 ? 1 : picture->color == 2 ? 3 : 2;
    for (unsigned plane = 0; plane < picture->planes; ++plane) {
        picture->widths[plane] = plane ? (picture->width + 1) / 2 : picture->width;
        picture->heights[plane] = plane ? (picture->height + 1) / 2 : picture->height;
        picture->pixel_bytes[plane] = plane && picture->planes == 2 ? 2 : 1;
        picture->pitches[plane] = (picture->widths[plane] * picture->pixel_bytes[plane] + 255) / 256 * 256;
        picture->offsets[plane] = picture->bytes;
        picture->plane_bytes[plane] = (picture->pitches[plane] * (picture->heights[plane] + 15) + 0x1FFFF) & ~0x1FFFF;
        picture->bytes += picture->plane_bytes[plane];
        whole->further.log_gobs[plane] = LOG_GOBS;
        whole->further.modifiers[plane] = 3ull << 56 | 0x10 | LOG_GOBS | (is("GOB", "tegra") ? 0 : 2 << 20 | 1 << 22);
    }
    whole->on_host = calloc(1, picture->bytes);
    cuda("cuMemAlloc_v2", (uint64_t)&whole->on_gpu[1], 2 * picture->bytes, 0);
    whole->image = (Image){picture, whole->on_gpu[1] + (is("NVMM", "stale") ? picture->bytes : 0)};
    whole->surface = (Surface){.size = 1, .memory = 4, .pictures = picture};
    return *made = &whole->surface, 0;
}

int NvBufSurfaceDestroy(Surface* surface) {
    Whole* whole = (Whole*)surface;
    assert(!whole->picture.egl_image && !whole->picture.cuda_buffer);
    cuda("cuMemFree_v2", whole->on_gpu[1], 0, 0);
    free(whole->on_host);
    free(whole);
    return 0;
}

static int exchange(Surface* surface, unsigned plane, unsigned width, unsigned height, uint8_t* rows, int writes) {
    Whole* whole = (Whole*)surface;
    Picture* picture = &whole->picture;
    assert(width == picture->widths[plane] && height == picture->heights[plane]);
    size_t start = picture->offsets[plane], bytes = picture->plane_bytes[plane];
    size_t row_bytes = width * picture->pixel_bytes[plane], run = picture->layout ? 1 : row_bytes;
    if (!writes) cuda("cuMemcpyDtoH_v2", (uint64_t)whole->on_host + start, whole->on_gpu[1] + start, bytes);
    for (size_t at = 0; at < row_bytes * height; at += run) {
        uint8_t* stored = whole->on_host + place(picture, plane, at % row_bytes, at / row_bytes);
        memcpy(writes ? stored : rows + at, writes ? rows + at : stored, run);
    }
    if (writes) cuda("cuMemcpyHtoD_v2", whole->on_gpu[1] + start, (uint64_t)whole->on_host + start, bytes);
    if (writes) cuda("cuStreamSynchronize", 0, 0, 0);
    return 0;
}

int NvBufSurface2Raw(Surface* surface, unsigned index, unsigned plane, unsigned width, unsigned height, uint8_t* to) {
    return exchange(surface, plane, width, height, to, 0);
}

int Raw2NvBufSurface(uint8_t* from, unsigned index, unsigned plane, unsigned width, unsigned height, Surface* surface) {
    return exchange(surface, plane, width, height, from, 1);
}

int NvBufSurfaceCopy(Surface* from, Surface* to) { return -1; }
int NvBufSurfaceMap(Surface* surface) { return surface->pictures->on_host[0] = ((Whole*)surface)->on_host, 0; }
int NvBufSurfaceUnMap(Surface* surface) { return surface->pictures->on_host[0] = 0, 0; }
int NvBufSurfaceSyncForCpu(Surface* surface) { return 0; }

int NvBufSurfaceMapCudaBuffer(Surface* surface) {
    if (!is("NVMM", "cuda")) return -1;
    assert(!surface->pictures->cuda_buffer);
    return surface->pictures->cuda_buffer = ((Whole*)surface)->on_gpu, 0;
}

int NvBufSurfaceUnMapCudaBuffer(Surface* surface) { return surface->pictures->cuda_buffer = 0, 0; }

int NvBufSurfaceMapEglImage(Surface* surface) {
    if (!is("NVMM", "egl") && !is("NVMM", "stale")) return -1;
    assert(!surface->pictures->egl_image);
    return surface->pictures->egl_image = &((Whole*)surface)->image, 0;
}

int NvBufSurfaceUnMapEglImage(Surface* surface) {
    assert(!((Whole*)surface)->image.registrations);
    return surface->pictures->egl_image = 0, 0;
}

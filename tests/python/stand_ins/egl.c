// The CUDA driver's calls for EGL images, for those of surface.c. It is built as libcuda.so, in front of the real one.
#include <stdlib.h>

#include "surface.h"

typedef struct {
    uint64_t planes[3];
    uint32_t width, height, depth, pitch, count, channels, kind, formats[2];
} Frame;

typedef struct {
    size_t x, y;
    int memory;
    const void* host;
    uint64_t device, array;
    size_t pitch;
} Side;

typedef struct {
    Side from, to;
    size_t row_bytes, rows;
} Copy;

int cuArrayCreate_v2(uint64_t* array, const size_t description[3]);
int cuMemcpy2D_v2(const Copy* copy);
int cuStreamSynchronize(void* stream);

// A real array is the buffer itself. These are copies, which are brought up to date when they are read.
static struct { uint64_t handle; Image* image; unsigned plane; } arrays[256];
static int array_count;

int cuGraphicsEGLRegisterImage(Image** resource, Image* image, unsigned flags) {
    ++image->registrations;
    return *resource = image, 0;
}

int cuGraphicsUnregisterResource(Image* image) { return --image->registrations; }

int cuGraphicsResourceGetMappedEglFrame(Frame* frame, Image* image, unsigned index, unsigned level) {
    Picture* picture = image->picture;
    *frame = (Frame){.pitch = picture->pitches[0], .count = picture->planes, .kind = !picture->layout};
    for (unsigned plane = 0; plane < picture->planes; ++plane) {
        frame->planes[plane] = image->start + picture->offsets[plane];
        if (!picture->layout) continue;
        size_t bytes_of_one_channel[3] = {picture->widths[plane], picture->heights[plane],
                                          1 | (size_t)picture->pixel_bytes[plane] << 32};
        if (cuArrayCreate_v2(&frame->planes[plane], bytes_of_one_channel)) return 1;
        arrays[array_count].handle = frame->planes[plane];
        arrays[array_count].image = image;
        arrays[array_count++].plane = plane;
    }
    return 0;
}

int cuMemcpy2DAsync_v2(const Copy* copy, void* stream) {
    for (int i = 0; i < array_count; ++i) {
        if (copy->from.memory != 3 || arrays[i].handle != copy->from.array) continue;
        Picture* picture = arrays[i].image->picture;
        unsigned plane = arrays[i].plane;
        uint8_t* rows = malloc(copy->row_bytes * copy->rows);
        NvBufSurface2Raw((Surface*)picture - 1, 0, plane, picture->widths[plane], picture->heights[plane], rows);
        cuMemcpy2D_v2(&(Copy){{.memory = 1, .host = rows, .pitch = copy->row_bytes}, copy->from, copy->row_bytes, copy->rows});
        free(rows);
    }
    return cuStreamSynchronize(stream) || cuMemcpy2D_v2(copy) || cuStreamSynchronize(0);
}

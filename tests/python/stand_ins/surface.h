// The fields of NVIDIA's NvBufSurface that are used here. With LAYOUT_2026 it has that year's sizes.
#include <stdint.h>

#ifdef LAYOUT_2026
enum { GROWTH = 1 };
#else
enum { GROWTH = 0 };
#endif

typedef struct {
    uint8_t before[16 + 8 * GROWTH];
    uint32_t fields[8], log_gobs[4], addresses[4];
    uint64_t flags[4], modifiers[4];
} Further;

typedef struct {
    uint32_t width, height, pitch, color, layout;
    uint64_t descriptor;
    uint32_t bytes;
    uint64_t address;
    uint32_t planes, widths[4], heights[4], pitches[4], offsets[4], plane_bytes[4], pixel_bytes[4];
    void *reserved[16], *on_host[4], *egl_image, *nvmm, *cuda_buffer, *more[2 + 2 * GROWTH];
    Further* further;
    void* rest[3 + 2 * GROWTH];
} Picture;

typedef struct {
    uint32_t gpu, size, filled, is_contiguous, memory;
    Picture* pictures;
    void* reserved[4 + GROWTH];
} Surface;

_Static_assert(sizeof(Surface) == (GROWTH ? 72 : 64) && sizeof(Picture) == (GROWTH ? 416 : 384), "as published");

// What a stand-in's EGL image points to.
typedef struct {
    Picture* picture;
    uint64_t start;
    int registrations;
} Image;

int NvBufSurfaceAllocate(Surface** made, uint32_t count, uint32_t* parameters);
int NvBufSurfaceDestroy(Surface* surface);
int NvBufSurface2Raw(Surface* surface, unsigned index, unsigned plane, unsigned width, unsigned height, uint8_t* to);
int Raw2NvBufSurface(uint8_t* from, unsigned index, unsigned plane, unsigned width, unsigned height, Surface* surface);

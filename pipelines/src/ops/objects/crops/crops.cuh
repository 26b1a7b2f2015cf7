// As cutting.rs and rows.rs. A thread makes one column of ROWS rows, so that a warp reads and writes neighbours.

struct Color {
    float weights[3], offset, black, white;
};

struct Cutting {
    Color colors[3];
    float scale[2], shift[2], margin;
    u32 keeps_aspect, picture[2], crop[2];
};

struct Span {
    u32 start, pixels, first, length;
};

struct Tap {
    u32 sample, weight;
};

__device__ __forceinline__ bool find_spans(const Cutting& cutting, float4 box, Span* spans) {
    const float edges[4] = {box.x, box.y, box.z, box.w};
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
        const float one = edges[axis] * cutting.scale[axis] + cutting.shift[axis];
        const float other = edges[axis + 2] * cutting.scale[axis] + cutting.shift[axis];
        const float more = fabsf(one - other) * cutting.margin, start = fminf(one, other) - more, end = fmaxf(one, other) + more;
        const u32 side = cutting.picture[axis], first = min(__float2uint_rz(start + 0.5f), side - 1);
        if (!(edges[axis] < edges[axis + 2] && end > 0 && start < side)) return false;
        spans[axis] = {first, min(max(__float2uint_rz(end + 0.5f), first + 1), side) - first, 0, axis == 0 ? (u32)WIDTH : (u32)HEIGHT};
    }
    if (!cutting.keeps_aspect) return true;
    const Span whole[2] = {spans[0], spans[1]};
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
        const Span own = whole[axis], other = whole[1 - axis];
        spans[axis].length = min(max((own.pixels * other.length + other.pixels / 2) / other.pixels, 1u), own.length);
        spans[axis].first = (own.length - spans[axis].length) / 2;
    }
    return true;
}

__device__ __forceinline__ Tap pixel_tap(Span span, float ratio, u32 at) {
    const u32 fixed = min(__float2uint_rz((((float)at + 0.5f) * ratio - 0.5f) * 256 + 0.5f), (span.pixels - 1) * 256);
    return {span.start + (fixed >> 8), fixed & 255};
}

__device__ __forceinline__ Tap shared(Tap tap, int by) { return by == 1 ? tap : Tap{tap.sample / 2, tap.sample % 2 * tap.weight}; }

// The samples of one component, or of two that lie side by side, in the halves of a word.
template <int LANES, bool IS_PAIR>
__device__ __forceinline__ void blend(Plane plane, int lane, Tap x, Tap y, float* samples) {
    const u8* corner = plane.start + (y.sample * (u32)plane.pitch + x.sample * LANES + lane);
    const u32 right = x.weight ? LANES : 0, below = y.weight ? (u32)plane.pitch : 0;
    const auto read = [&](u32 at) -> u32 { return IS_PAIR ? __byte_perm(__ldg((const u16*)(corner + at)), 0, 0x4140) : __ldg(corner + at); };
    const auto column = [&](u32 at) { return (read(at) * (256 - y.weight) + read(at + below) * y.weight) >> 1; };
    const u32 near = column(0), far = column(right);
    samples[0] = (float)((near & 0x7fff) * (256 - x.weight) + (far & 0x7fff) * x.weight);
    if (IS_PAIR) samples[1] = (float)((near >> 16) * (256 - x.weight) + (far >> 16) * x.weight);
}

__device__ __forceinline__ void store(u8* values, u32 at, float value) {
    if (IS_HALF) asm("cvt.rn.f16.f32 %0, %1;" : "=h"(((u16*)values)[at]) : "f"(value));
    else ((float*)values)[at] = value;
}

extern "C" __global__ void __launch_bounds__(THREADS) crops(const Surfaces s) {
    const Cutting cutting = *(const Cutting*)s.workspace;
    const Plane boxes = s.input(1), chosen = s.beside(0), batch = s.output();
    const float4 header = *boxes.row<float4>(0);
    const u32 slot = blockIdx.y, all = min((u32)header.x, (u32)boxes.rows - 1), count = min(all, gridDim.y);
    const u32 crop_bytes = COLORS * WIDTH * HEIGHT * (IS_HALF ? 2 : 4);
    if (blockIdx.x == 0) {
        for (u32 piece = threadIdx.x; piece < chosen.bytes / 16; piece += THREADS) {
            chosen.row<float4>(1 + slot)[piece] = slot < count ? boxes.row<float4>(1 + slot)[piece] : float4{};
            const float4 own = {(float)count, (float)(all - count + (u32)header.y), header.z, 0};
            if (slot == 0) chosen.row<float4>(0)[piece] = piece == 0 ? own : float4{};
        }
        for (long long at = (long long)gridDim.y * crop_bytes + threadIdx.x; slot == 0 && at < batch.pitch * batch.rows; at += THREADS) batch.start[at] = 0;
    }
    const u32 thread = blockIdx.x * THREADS + threadIdx.x, x = thread % WIDTH, top = thread / WIDTH * ROWS;
    Span spans[2] = {};
    const bool has_box = slot < count && find_spans(cutting, *boxes.row<float4>(1 + slot), spans);
    const float ratios[2] = {(float)spans[0].pixels / (float)spans[0].length, (float)spans[1].pixels / (float)spans[1].length};
    const Tap across = pixel_tap(spans[0], ratios[0], x - spans[0].first);
    const bool is_in_column = has_box && x - spans[0].first < spans[0].length;
    float values[ROWS][COLORS];
#pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
        const u32 y = top + row - spans[1].first;
        const bool is_filled = is_in_column && y < spans[1].length;
        const Tap along = is_filled ? across : Tap{}, down = is_filled ? pixel_tap(spans[1], ratios[1], y) : Tap{};
        float samples[3];
        BLEND_SAMPLES
#pragma unroll
        for (int index = 0; index < COLORS; index++) {
            const Color color = cutting.colors[index];
            float value = samples[IS_YUV ? 0 : index] * color.weights[IS_YUV ? 0 : index] + color.offset;
            if (IS_YUV && index != 0) value += samples[1] * color.weights[1];
            if (IS_YUV && index != 2) value += samples[2] * color.weights[2];
            values[row][IS_BGR ? COLORS - 1 - index : index] = is_filled ? fminf(fmaxf(value, color.black), color.white) : has_box ? color.black : 0;
        }
    }
    u8* crop = batch.start + slot * crop_bytes;
#pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
#pragma unroll
        for (int index = 0; index < COLORS; index++) {
            const u32 pixel = (top + row) * WIDTH + x;
            if (top + row < HEIGHT) store(crop, IS_PLANAR ? index * WIDTH * HEIGHT + pixel : pixel * COLORS + index, values[row][index]);
        }
    }
}

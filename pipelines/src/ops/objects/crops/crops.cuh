// As cutting.rs and rows.rs. A thread makes one column of ROWS rows, so that a warp reads and writes neighbours.

enum { VALUE_BYTES = IS_HALF ? 2 : 4, PIXEL_BYTES = VALUE_BYTES * (IS_PLANAR ? 1 : COLORS), CROP_BYTES = VALUE_BYTES * COLORS * WIDTH * HEIGHT };
enum { SAMPLE_BIAS = 1 << 23, LINES_AHEAD = 7 };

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

// The first of two neighbouring samples, and the second one's weight in 256ths.
struct Tap {
    u32 sample, weight;
};

// For the first component, and for the others.
struct __align__(16) Taps {
    Tap of[2];
};

// It has no early way out, which would put the reads of its numbers one after another.
__device__ __forceinline__ bool find_spans(const Cutting& cutting, float4 box, Span* spans) {
    const float edges[4] = {box.x, box.y, box.z, box.w};
    bool is_seen = true;
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
        const float one = edges[axis] * cutting.scale[axis] + cutting.shift[axis];
        const float other = edges[axis + 2] * cutting.scale[axis] + cutting.shift[axis];
        const float more = fabsf(one - other) * cutting.margin, start = fminf(one, other) - more, end = fmaxf(one, other) + more;
        const u32 side = axis == 0 ? PICTURE_WIDTH : PICTURE_HEIGHT, first = min(__float2uint_rz(start + 0.5f), side - 1);
        is_seen &= edges[axis] < edges[axis + 2] & end > 0 & start < side;
        spans[axis] = {first, min(max(__float2uint_rz(end + 0.5f), first + 1), side) - first, 0, axis == 0 ? (u32)WIDTH : (u32)HEIGHT};
    }
    if (!cutting.keeps_aspect) return is_seen;
    const Span whole[2] = {spans[0], spans[1]};
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
        const Span own = whole[axis], other = whole[1 - axis];
        spans[axis].length = min(max((own.pixels * other.length + other.pixels / 2) / other.pixels, 1u), own.length);
        spans[axis].first = (own.length - spans[axis].length) / 2;
    }
    return is_seen;
}

// At the picture's last sample a tap starts one earlier, so that both of its samples can always be read.
__device__ __forceinline__ Taps taps_at(Span span, u32 at, u32 side, u32 shared_by) {
    const float ratio = (float)span.pixels / (float)span.length;
    const u32 fixed = min(__float2uint_rz((((float)at + 0.5f) * ratio - 0.5f) * 256 + 0.5f), (span.pixels - 1) * 256);
    const Tap own = {span.start + (fixed >> 8), fixed & 255};
    const Tap shared = shared_by == 1 ? own : Tap{own.sample / 2, own.sample % 2 * own.weight};
    const auto inside = [](Tap tap, u32 count) { return count > 1 && tap.sample == count - 1 ? Tap{count - 2, 256} : tap; };
    return {{inside(own, side), inside(shared, (side + shared_by - 1) / shared_by)}};
}

// The samples of one component, or of two that lie side by side.
template <int LANES, bool IS_PAIR>
__device__ __forceinline__ void blend(Plane plane, int lane, Tap x, Tap y, float* samples) {
    const u8* corner = plane.start + (x.sample * LANES + lane) + (u64)y.sample * (u32)plane.pitch;
    const int right = plane.bytes > LANES ? LANES : 0;
    int sums[2] = {-SAMPLE_BIAS, -SAMPLE_BIAS};
#pragma unroll
    for (int row = 0; row < 2; row++) {
        const u8* near = corner + (plane.rows > 1 ? row * plane.pitch : 0);
        const u32 weight = row == 0 ? 256 - y.weight : y.weight;
        if (IS_PAIR) {
            const u32 bytes = __byte_perm(__ldg((const u16*)near), __ldg((const u16*)(near + right)), 0x5140);
            const u32 weights = x.weight * 0xffff + 256;
            u32 first, second;
            asm("dp2a.lo.u32.u32 %0, %1, %2, 0;" : "=r"(first) : "r"(weights), "r"(bytes));
            asm("dp2a.hi.u32.u32 %0, %1, %2, 0;" : "=r"(second) : "r"(weights), "r"(bytes));
            sums[0] += first * weight;
            sums[1] += second * weight;
        } else {
            sums[0] += (__ldg(near) * (256 - x.weight) + __ldg(near + right) * x.weight) * weight;
        }
    }
    samples[0] = (float)sums[0];
    if (IS_PAIR) samples[1] = (float)sums[1];
}

// Asks for the block's rows of a plane all at once. A thread would otherwise wait for each in turn.
template <int LANES>
__device__ __forceinline__ void look_ahead(Plane plane, Span across, u32 shared_by, const Taps* rows, int taps) {
    const u32 first = across.start / shared_by * LANES, last = (across.start + across.pixels - 1) / shared_by * LANES;
    for (u32 at = threadIdx.x; at < 2 * ROWS * LINES_AHEAD; at += THREADS) {
        const u32 row = at / LINES_AHEAD, byte = first / 128 * 128 + at % LINES_AHEAD * 128;
        const u8* line = plane.row<u8>(rows[row / 2].of[taps].sample + (plane.rows > 1 ? row % 2 : 0)) + byte;
        if (byte <= last) asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
    }
}

__device__ __forceinline__ void store(u8* crop, u32 pixel, int color, float value) {
    const int index = IS_BGR ? COLORS - 1 - color : color;
    const long long at = IS_PLANAR ? (long long)pixel + index * WIDTH * HEIGHT : (long long)pixel * COLORS + index;
    if (IS_HALF) asm("cvt.rn.f16.f32 %0, %1;" : "=h"(((u16*)crop)[at]) : "f"(value));
    else ((float*)crop)[at] = value;
}

// COUNT pixels of a column, from `pixel` down. All are read before any is written, so that the reads overlap.
template <int COUNT>
__device__ __forceinline__ void cut(const Surfaces& s, const Color* colors, Taps along, const Taps* rows, u8* crop, u32 pixel) {
    float all[COUNT][3];
#pragma unroll
    for (int row = 0; row < COUNT; row++) {
        const Taps down = rows[row];
        float* samples = all[row];
        BLEND_SAMPLES
    }
#pragma unroll
    for (int row = 0; row < COUNT; row++) {
#pragma unroll
        for (int index = 0; index < COLORS; index++) {
            const Color color = colors[index];
            float value = all[row][IS_YUV ? 0 : index] * color.weights[IS_YUV ? 0 : index] + color.offset;
            if (IS_YUV && index != 0) value += all[row][1] * color.weights[1];
            if (IS_YUV && index != 2) value += all[row][2] * color.weights[2];
            store(crop + (long long)pixel * PIXEL_BYTES, row * WIDTH, index, fminf(fmaxf(value, color.black), color.white));
        }
    }
}

// Lists the slot's box in `chosen`. The first slot also writes the header, and clears what follows the batch.
__device__ __forceinline__ void list_slot(const Surfaces& s, u32 slot, float4 header, u32 all, u32 count) {
    const Plane boxes = s.input(1), chosen = s.beside(0), batch = s.output();
    for (u32 piece = threadIdx.x; piece < chosen.bytes / 16; piece += THREADS) {
        chosen.row<float4>(1 + slot)[piece] = slot < count ? boxes.row<float4>(1 + slot)[piece] : float4{};
        const float4 own = {(float)count, (float)(all - count + (u32)header.y), header.z, 0};
        if (slot == 0) chosen.row<float4>(0)[piece] = piece == 0 ? own : float4{};
    }
    for (long long at = (long long)gridDim.y * CROP_BYTES + threadIdx.x; slot == 0 && at < batch.pitch * batch.rows; at += THREADS) batch.start[at] = 0;
}

extern "C" __global__ void __launch_bounds__(THREADS) crops(const Surfaces s) {
    __shared__ Taps rows[ROWS];
    const Cutting cutting = *(const Cutting*)s.workspace;
    const Plane boxes = s.input(1);
    const u32 slot = blockIdx.y;
    const float4 header = *boxes.row<float4>(0), box = *boxes.row<float4>(min(1 + slot, (u32)boxes.rows - 1));
    const u32 all = min((u32)header.x, (u32)boxes.rows - 1), count = min(all, gridDim.y);
    const u32 across = (WIDTH + THREADS - 1) / THREADS;
    const u32 x = blockIdx.x % across * THREADS + threadIdx.x, top = blockIdx.x / across * ROWS;
    Span spans[2];
    const bool has_box = find_spans(cutting, box, spans) & slot < count;
    if (has_box && threadIdx.x < ROWS) rows[threadIdx.x] = taps_at(spans[1], top + threadIdx.x - spans[1].first, PICTURE_HEIGHT, SHARED_DOWN);
    const bool is_filled = has_box && x - spans[0].first < spans[0].length;
    const Taps along = is_filled ? taps_at(spans[0], x - spans[0].first, PICTURE_WIDTH, SHARED_ACROSS) : Taps{};
    __syncthreads();
    if (has_box) {
        LOOK_AHEAD
    }
    u8* crop = s.output().start + (u64)slot * CROP_BYTES;
    if (is_filled && top >= spans[1].first && top + ROWS <= spans[1].first + spans[1].length) {
#pragma unroll 1
        for (u32 row = 0; row < ROWS; row += GROUP) cut<GROUP>(s, cutting.colors, along, rows + row, crop, (top + row) * WIDTH + x);
    } else if (x < WIDTH) {
#pragma unroll 1
        for (u32 y = top; y < min(top + ROWS, (u32)HEIGHT); y++) {
            if (is_filled && y - spans[1].first < spans[1].length) {
                cut<1>(s, cutting.colors, along, rows + (y - top), crop, y * WIDTH + x);
                continue;
            }
#pragma unroll
            for (int index = 0; index < COLORS; index++) store(crop, y * WIDTH + x, index, has_box ? cutting.colors[index].black : 0);
        }
    }
    if (blockIdx.x == 0) list_slot(s, slot, header, all, count);
}

// A warp gives a row of the list. The workspace holds the pattern.

const u32 ALL = ~0u;

INLINE float degrees(float cosine, float sine) {
    const float slope = fminf(fabsf(cosine), fabsf(sine)) / fmaxf(fabsf(cosine), fabsf(sine));
    float angle = slope * (45.0f + (1.0f - slope) * (14.02f + 3.8f * slope));
    if (fabsf(sine) > fabsf(cosine)) angle = 90.0f - angle;
    if (cosine < 0.0f) angle = 180.0f - angle;
    return sine < 0.0f ? 360.0f - angle : angle;
}

INLINE u32 blurred(const u8* taps) {
    const u32 weights[7] = BLUR;
    u32 sum = 128;
#pragma unroll
    for (int tap = 0; tap < 7; tap++) sum += taps[tap] * weights[tap];
    return sum >> 8;
}

// Blurs the columns around a place.
INLINE void blur_down(const Plane levels, int x, int y, u8* patch) {
    for (int column = threadIdx.x % 32; column < 2 * REACH + 7; column += 32) {
        u8 pixels[2 * REACH + 7];
#pragma unroll
        for (int row = 0; row < 2 * REACH + 7; row++) pixels[row] = __ldg(levels.row<const u8>(y - REACH - 3 + row) + x - REACH - 3 + column);
#pragma unroll
        for (int row = 0; row <= 2 * REACH; row++) patch[row * PITCH + column] = blurred(pixels + row);
    }
    __syncwarp();
}

// How many corners a level has chosen.
INLINE int count_of(const Plane chosen, int level) {
    int low = 0, high = LEVEL[level].quota;
    // Most levels fill their quota.
    for (int middle = high - 1; low < high; middle = (low + high) / 2) {
        if (chosen.row<const uint2>(level)[middle].x != 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

extern "C" __global__ void describe(const Surfaces s) {
    const int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= s.output().rows) return;
    const int own_count = lane < LEVELS ? count_of(s.input(1), lane) : 0;
    int total = 0, index = -1, rank = 0;
    for (int level = 0; level < LEVELS; level++) {
        const int count = __shfl_sync(ALL, own_count, level);
        if (row > total && row <= total + count) {
            index = level;
            rank = row - 1 - total;
        }
        total += count;
    }
    u32 cell = row == 0 && lane == 0 ? __float_as_uint((float)total) : 0;
    if (index >= 0) {
        const uint2 best = s.input(1).row<const uint2>(index)[rank];
        const int x = ~best.y >> 16, y = ~best.y & 0xffff, offset = lane - RADIUS;
        int across = 0, down = 0;
#pragma unroll
        for (int step = -RADIUS; step <= RADIUS; step++) {
            const int room = max(256 - offset * offset - step * step, 0);
            const int pixel = s.input(0).row<const u8>(y + step)[x + offset] * (room * room >> 10);
            across += pixel * offset;
            down += pixel * step;
        }
        for (int step = 16; step > 0; step /= 2) {
            across += __shfl_xor_sync(ALL, across, step);
            down += __shfl_xor_sync(ALL, down, step);
        }
        const float length = sqrtf((float)across * (float)across + (float)down * (float)down);
        const float cosine = length > 0.0f ? (float)across / length : 1.0f, sine = length > 0.0f ? (float)down / length : 0.0f;
        __shared__ u8 patches[WARPS][(2 * REACH + 1) * PITCH];
        blur_down(s.input(0), x, y, patches[threadIdx.x / 32]);
        const auto turned = [&](float u, float v) {
            const int column = u * cosine - v * sine + (REACH + 0.5f), line = u * sine + v * cosine + (REACH + 0.5f);
            return blurred(patches[threadIdx.x / 32] + line * PITCH + column);
        };
#pragma unroll
        for (int word = 0; word < 8; word++) {
            const char4 pair = ((const char4*)s.workspace)[32 * word + lane];
            const u32 bits = __ballot_sync(ALL, turned(pair.x, pair.y) < turned(pair.z, pair.w));
            if (lane == NUMBERS + word) cell = bits;
        }
        const Level level = LEVEL[index];
        if (lane < 2) cell = __float_as_uint(((float)(lane == 0 ? x - level.x : y - level.y) + 0.5f) * level.scale - 0.5f);
        if (lane == 2) cell = best.x;
        if (lane == 3) cell = __float_as_uint(degrees(cosine, sine));
        if (lane == 4) cell = __float_as_uint((float)index);
    }
    if (lane < s.output().bytes / 4) s.output().row<u32>(row)[lane] = cell;
}

// A thread gives four pixels of a row.

INLINE u32 mix(u32 a, u32 b, u32 share) { return (a * (256 - share) + b * share + 128) >> 8; }

extern "C" __global__ void level0(const Surfaces s) {
    const int word = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, room = LEVEL[0].width - 4 * word;
    if (4 * word >= WIDTH) return;
    const u32 pixels = room > 0 && y < LEVEL[0].height ? s.input(0).row<const u32>(y)[word] : 0;
    s.output().row<u32>(y)[word] = room > 0 && room < 4 ? pixels & ~(~0u << 8 * room) : pixels;
}

INLINE void shrink(const Surfaces& s, const Level from, const Level to) {
    const int first = 4 * (blockIdx.x * blockDim.x + threadIdx.x), y = blockIdx.y;
    if (first >= to.width) return;
    const u8* above = s.output().row<const u8>(from.y + y * 6 / 5) + from.x;
    const u8* below = above + s.output().pitch;
    const u32 down = SHARES[y % 5];
    u32 pixels = 0;
#pragma unroll
    for (int at = 0; at < 4; at++) {
        const int x = min(first + at, to.width - 1), tap = x * 6 / 5;
        const u32 pixel = mix(mix(above[tap], below[tap], down), mix(above[tap + 1], below[tap + 1], down), SHARES[x % 5]);
        if (x == first + at) pixels |= pixel << 8 * at;
    }
    s.output().row<u32>(to.y + y)[(to.x + first) / 4] = pixels;
}

#define KERNEL(INDEX) \
    extern "C" __global__ void level##INDEX(const Surfaces s) { if (INDEX < LEVELS) shrink(s, LEVEL[INDEX - 1], LEVEL[INDEX]); }
KERNEL(1) KERNEL(2) KERNEL(3) KERNEL(4) KERNEL(5) KERNEL(6) KERNEL(7)

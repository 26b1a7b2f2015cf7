// A thread gives four columns of ROWS rows. The pyramid is never a sink's, so its rows are aligned as an input's are.

INLINE int mirrored(int at, int length) { return max(length - 1 - abs(length - 1 - abs(at)), 0); }

// `sum` and the products of four bytes.
INLINE u32 weigh(u32 bytes, u32 weights, u32 sum) {
    asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(bytes), "r"(weights));
    return sum;
}

// Four sums across, in halves of words, from the eight pixels at column `x`, the two before them and the one after.
// The edges take no branch, so that all rows wait for memory together.
INLINE uint2 blur_across(const u8* row, int x, int width, uint2 middle) {
    const int room = width - x;
    const u32 left = x > 0 ? *(const u32*)(row + x - 4) : (middle.x & 0xff0000) | middle.x >> 8 << 24;
    const u32 right = row[mirrored(x + 8, width)];
    const u64 past = room < 8 ? row[width - 2] | row[width - 3] << 8 : 0, inside = (u64)middle.y << 32 | middle.x;
    const u64 pixels = room < 8 ? (inside & ~(~0ull << 8 * room)) | past << 8 * room : inside;
    middle = make_uint2(pixels, pixels >> 32);
    const u32 START = 0x04010000u, END = 0x00010406u, WHOLE = 0x04060401u;
    const u32 first = weigh(left, START, weigh(middle.x, END, 0)), second = weigh(middle.x, WHOLE, middle.y & 255);
    const u32 third = weigh(middle.x, START, weigh(middle.y, END, 0)), fourth = weigh(middle.y, WHOLE, right);
    return make_uint2(first | third << 16, second | fourth << 16);
}

template <int INDEX>
INLINE void halve(const Surfaces& s) {
    const Level from = LEVEL[INDEX - 1], to = LEVEL[INDEX];
    const Plane finer = INDEX == 1 ? s.input(0) : s.output();
    const int x = 4 * (blockIdx.x * 32 + threadIdx.x % 32), top = ROWS * (blockIdx.y * 4 + threadIdx.x / 32);
    if (INDEX >= LEVELS || x >= to.width || top >= to.height) return;
    // All loads come before any store, which might otherwise be to the same place.
    uint2 middles[2 * ROWS + 3], sums[2 * ROWS + 3];
#pragma unroll
    for (int at = 0; at < 2 * ROWS + 3; at++) {
        const u8* row = finer.row<const u8>(from.y + mirrored(2 * top - 2 + at, from.height)) + from.x;
        middles[at] = *(const uint2*)(row + 2 * x);
        sums[at] = blur_across(row, 2 * x, from.width, middles[at]);
    }
#pragma unroll
    for (int y = 0; y < 2 * ROWS; y++) {
        if (INDEX == 1 && 2 * top + y < from.height) s.output().row<uint2>(2 * top + y)[x / 4] = middles[y + 2];
    }
#pragma unroll
    for (int y = 0; y < ROWS; y++) {
        const uint2* five = sums + 2 * y;
        const u32 even = five[0].x + five[4].x + 4 * (five[1].x + five[3].x) + 6 * five[2].x + 0x00800080;
        const u32 odd = five[0].y + five[4].y + 4 * (five[1].y + five[3].y) + 6 * five[2].y + 0x00800080;
        if (top + y < to.height) s.output().row<u32>(to.y + top + y)[(to.x + x) / 4] = (even >> 8 & 0x00ff00ff) | (odd & 0xff00ff00);
    }
}

// For a pyramid of one level.
extern "C" __global__ void copy(const Surfaces s) {
    const int word = blockIdx.x * 32 + threadIdx.x % 32, top = ROWS * (blockIdx.y * 4 + threadIdx.x / 32);
    for (int y = top; y < min(top + ROWS, LEVEL[0].height) && 4 * word < LEVEL[0].width; y++) {
        s.output().row<u32>(y)[word] = s.input(0).row<const u32>(y)[word];
    }
}

#define KERNEL(INDEX) extern "C" __global__ void __launch_bounds__(128) level##INDEX(const Surfaces s) { if (INDEX < LEVELS) halve<INDEX>(s); }
KERNEL(1) KERNEL(2) KERNEL(3) KERNEL(4) KERNEL(5) KERNEL(6) KERNEL(7)

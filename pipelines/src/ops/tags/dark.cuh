// A thread takes a square of 4 by 4 pixels, and eight of them make a word. The workspace holds the least contrast.

#define INLINE static __device__ __forceinline__

// The picture's last column and row repeat.
INLINE u32 four_pixels(const Plane picture, int square, int y) {
    const int within = min(max(square, 0), (WIDTH - 1) / 4), room = WIDTH - 4 * within;
    const u32 pixels = picture.row<const u32>(min(max(y, 0), HEIGHT - 1))[within];
    return room < 4 ? __byte_perm(pixels, 0, room == 1 ? 0x0000 : room == 2 ? 0x1110 : 0x2210) : pixels;
}

extern "C" __global__ void mark(const Surfaces s) {
    const int thread = blockIdx.x * blockDim.x + threadIdx.x, square = thread - 8, top = 4 * blockIdx.y;
    // Two lanes of 16 bits have instructions of their own on more GPUs than four of 8.
    u32 high = 0, low = ~0u;
#pragma unroll
    for (int at = 0; at < 36; at++) {
        const u32 pixels = four_pixels(s.input(0), square + at % 3 - 1, top + at / 3 - 4);
        high = __vmaxu2(high, __vmaxu2(pixels, pixels << 8));
        low = __vminu2(low, __vminu2(pixels, pixels << 8));
    }
    high = max(high >> 24, high >> 8 & 255);
    low = min(low >> 24, low >> 8 & 255);
    const u32 limit = high - low >= *s.workspace ? high - (high - low) / 2 : 0;
    const bool is_writer = thread % 8 == 0 && thread / 2 < s.output().bytes;
    for (int y = top; y < min(top + 4, HEIGHT); y++) {
        const u32 pixels = four_pixels(s.input(0), square, y);
        u32 bits = 0;
        for (int at = 0; at < 4; at++) bits |= (square >= 0 && 4 * square + at < WIDTH && (pixels >> 8 * at & 255) < limit) << at;
        bits <<= 4 * (thread % 8);
        for (int step = 1; step < 8; step *= 2) bits |= __shfl_xor_sync(~0u, bits, step);
        if (!is_writer) continue;
        s.output().row<u32>(y + 1)[thread / 8] = bits;
        if (y == 0) s.output().row<u32>(0)[thread / 8] = 0;
        if (y == HEIGHT - 1) s.output().row<u32>(HEIGHT + 1)[thread / 8] = 0;
    }
}

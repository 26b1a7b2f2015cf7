// The primitives' arithmetic, which generated kernels call. Every sample is an `int`; a float is held as its bits.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
#define INLINE static __device__ __forceinline__

struct Surfaces {
    const u8* inputs[4];
    u8* output;
    const u8* tables;
    u8* beside[4];
};

// ---- Coordinates

INLINE int clamp(int value, int low, int high) { return min(max(value, low), high); }

// NVRTC 13 can lose a shift that follows a mask and a clamp which it finds needless, so this mask is hidden from it.
INLINE int masked(int value, int mask) { asm("and.b32 %0, %0, %1;" : "+r"(value) : "r"(mask)); return value; }

INLINE int replicate(int index, int length) { return clamp(index, 0, length - 1); }

// Right up to 128 pixels outside, which covers every filter, and inside the picture for any index.
INLINE int mirror(int index, int length) {
    if (length == 1) return 0;
    int period = 2 * (length - 1), distance = max(index, -index), folded = length > 128 ? distance : distance % period;
    return max(min(folded, period - folded), 0);
}

// `row`, but not before `earlier` is known. The compiler cannot tell that a surface's address is even.
INLINE int after(int row, int earlier, const u8* surface) { return row | earlier & ((int)(long long)surface & 1); }

// The offset of byte `x` of row `y` in a block-linear plane.
template <typename Offset, int LOG_GOBS, int BLOCKS_ACROSS, bool IS_TURING>
INLINE Offset tiled(int x, int y) {
    int gob = (((y >> (3 + LOG_GOBS)) * BLOCKS_ACROSS + (x >> 6)) << LOG_GOBS) + ((y >> 3) & ((1 << LOG_GOBS) - 1));
    int middle = IS_TURING ? (y & 3) << 4 | (x & 16) << 2 | (y & 4) << 5 : (y & 1) << 4 | (x & 16) << 1 | (y & 6) << 5;
    return (Offset)gob * 512 + ((x & 15) | middle | (x & 32) << 3);
}

// Fills the cells of a shared window that lie up to RX and RY outside the picture. BORDER is 0 for replicate, 1 for
// mirror and 2 for zero. It reads only cells inside the picture, so the threads do not race.
template <typename Cell, int BORDER, int RX, int RY, int COLUMNS, int ROWS, int PITCH, int THREADS>
INLINE void extend(Cell* window, int left, int top, int width, int height) {
    if (left >= 0 && top >= 0 && left + COLUMNS <= width && top + ROWS <= height) return;
    __syncthreads();
    const int SIDES = 2 * RX * ROWS;
#pragma unroll 1
    for (int item = threadIdx.x; item < SIDES + 2 * RY * COLUMNS; item += THREADS) {
        int x, y;
        if (item < SIDES) {
            int strip = item / ROWS - RX;
            x = strip < 0 ? strip : width + strip, y = top + item % ROWS;
            if (y < -RY || y >= height + RY) continue;
        } else {
            int strip = (item - SIDES) / COLUMNS - RY;
            x = left + (item - SIDES) % COLUMNS, y = strip < 0 ? strip : height + strip;
            if (x < 0 || x >= width) continue;
        }
        if ((u32)(x - left) >= COLUMNS || (u32)(y - top) >= ROWS) continue;
        int column = (BORDER == 0 ? replicate(x, width) : mirror(x, width)) - left;
        int row = (BORDER == 0 ? replicate(y, height) : mirror(y, height)) - top;
        Cell cell = {};
        if (BORDER != 2 && (u32)column < COLUMNS && (u32)row < ROWS) cell = window[row * PITCH + column];
        window[(y - top) * PITCH + x - left] = cell;
    }
}

// ---- Integers

// Kept as one sum, which the compiler would otherwise take apart.
INLINE u32 add_three(u32 a, u32 b, u32 c) {
    u32 sum;
    asm("{ .reg .b32 t; add.s32 t, %1, %2; add.s32 %0, t, %3; }" : "=r"(sum) : "r"(a), "r"(b), "r"(c));
    return sum;
}

// `sum` plus four unsigned bytes times four signed weights.
INLINE int dot4(int bytes, int weights, int sum) {
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(bytes), "r"(weights));
    return sum;
}

// `sum` plus two 16-bit weights times the low or the high two bytes. NVRTC 11 cannot link `__dp2a_lo` and `__dp2a_hi`.
template <int HIGH>
INLINE u32 dot2(u32 weights, u32 bytes, u32 sum) {
    u32 result;
    if (HIGH) asm("dp2a.hi.u32.u32 %0, %1, %2, %3;" : "=r"(result) : "r"(weights), "r"(bytes), "r"(sum));
    else asm("dp2a.lo.u32.u32 %0, %1, %2, %3;" : "=r"(result) : "r"(weights), "r"(bytes), "r"(sum));
    return result;
}

template <int HIGH>
INLINE int signed_dot2(int weights, u32 bytes, int sum) {
    if (HIGH) asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(bytes));
    else asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(bytes));
    return sum;
}

// Of two small numbers at once, each in half of a word. As half-precision floats they are in the same order.
#if __CUDA_ARCH__ >= 800
INLINE int min_pairs(int a, int b) { int c; asm("min.f16x2 %0, %1, %2;" : "=r"(c) : "r"(a), "r"(b)); return c; }
INLINE int max_pairs(int a, int b) { int c; asm("max.f16x2 %0, %1, %2;" : "=r"(c) : "r"(a), "r"(b)); return c; }
#else
INLINE int min_pairs(int a, int b) { return __vminu2(a, b); }
INLINE int max_pairs(int a, int b) { return __vmaxu2(a, b); }
#endif

// Of two half-precision floats at once.
INLINE int add_halves(int a, int b) { int c; asm("add.rn.f16x2 %0, %1, %2;" : "=r"(c) : "r"(a), "r"(b)); return c; }
INLINE int subtract_halves(int a, int b) { int c; asm("sub.rn.f16x2 %0, %1, %2;" : "=r"(c) : "r"(a), "r"(b)); return c; }
INLINE int abs_halves(int a) { int c; asm("abs.f16x2 %0, %1;" : "=r"(c) : "r"(a)); return c; }

// Four bytes, of all ones where a half is negative. They come from `even` and `odd` in turn.
INLINE int spread_signs(int even, int odd) { int c; asm("prmt.b32 %0, %1, %2, 0xfbd9;" : "=r"(c) : "r"(even), "r"(odd)); return c; }

// Four values saturated to bytes, the first lowest.
INLINE int pack_saturated(int a, int b, int c, int d) {
#if __CUDA_ARCH__ >= 720
    int high, word;
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, 0;" : "=r"(high) : "r"(d), "r"(c));
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(b), "r"(a), "r"(high));
    return word;
#else
    return clamp(a, 0, 255) | clamp(b, 0, 255) << 8 | clamp(c, 0, 255) << 16 | clamp(d, 0, 255) << 24;
#endif
}

// Word `place` of four pixels of three bytes, which four threads in a row hold.
INLINE int traded(int pixel, int place) {
    return __byte_perm(pixel, __shfl_down_sync(~0u, pixel, 1), place == 0 ? 0x4210 : place == 1 ? 0x5421 : 0x6542);
}

INLINE int gain(int sample, int black, u32 fraction, u32 whole, u32 top) {
    u32 above = max(sample - black, 0);
    return min(above * whole + (u32)(((unsigned long long)above * fraction + 0x80000000ull) >> 32), top);
}

// A bilinear tap's weights for one row, as two 16-bit halves. The one weight that does not fit, 65536, becomes 65535,
// which still rounds every byte to itself.
INLINE u32 lower_weights(u32 fx, u32 fy) { return (fx * 0xffff + 256) * fy; }
INLINE u32 upper_weights(u32 fx, u32 fy) { return (fx | fy) == 0 ? 0xffff : (fx * 0xffff + 256) * (256 - fy); }

// Byte LANE of four cells, blended. The result is byte 2.
template <int LANE>
INLINE int blend_bytes(u32 top_left, u32 top_right, u32 bottom_left, u32 bottom_right, u32 upper, u32 lower) {
    const int PAIRS = LANE < 2 ? 0x5140 : 0x7362;
    u32 top = __byte_perm(top_left, top_right, PAIRS), bottom = __byte_perm(bottom_left, bottom_right, PAIRS);
    return dot2<LANE % 2>(upper, top, dot2<LANE % 2>(lower, bottom, 32768u));
}

// ---- Means

INLINE u32 add_over_warp(u32 value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(~0u, value);
#else
    for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
#endif
}

// Adds a block's sums to `totals`, after which come the blocks that have. The last block leaves all of them zero.
template <int THREADS, int ROWS>
INLINE void give_means(const u32 (&sums)[ROWS], u64* totals, const double* divisors, u8* column, int pitch) {
    __shared__ u64 of_warp[ROWS][THREADS / 32];
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        const u64 sum = ((u64)add_over_warp(sums[row] >> 16) << 16) + add_over_warp(sums[row] & 0xffff);
        if (threadIdx.x % 32 == 0) of_warp[row][threadIdx.x / 32] = sum;
    }
    __syncthreads();
    if (threadIdx.x < 32) {
        const u32 row = threadIdx.x;
        if (row < ROWS) {
            u64 sum = 0;
            for (int warp = 0; warp < THREADS / 32; warp++) sum += of_warp[row][warp];
            atomicAdd(totals + row, sum);
            __threadfence();
        }
        __syncwarp();
        const u32 last = gridDim.x * gridDim.y - 1;
        const u32 earlier = __shfl_sync(~0u, row == 0 ? atomicInc((u32*)(totals + ROWS), last) : 0, 0);
        if (earlier == last && row < ROWS) {
            __threadfence();
            *(float*)(column + row * pitch) = __ddiv_rn(atomicExch(totals + row, 0ull), divisors[row]);
        }
    }
    // The kernel's next means use the same shared memory.
    __syncthreads();
}

// ---- Floats: each step rounds, and every NaN that is computed becomes one NaN.

INLINE int canonical(int bits) { return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fc00000 : bits; }

// `sum` plus `sample * weight / 2^shift`. A zero weight is skipped, so that it does not turn an infinity into a NaN.
INLINE int add_weighted(int sum, int sample, int weight, int shift) {
    float term = __fmul_rn(__fmul_rn((float)weight, __int_as_float((127 - shift) << 23)), __int_as_float(sample));
    return weight == 0 ? sum : __float_as_int(__fadd_rn(__int_as_float(sum), term));
}

INLINE int scale(int sample, int factor, int offset) {
    return __float_as_int(__fadd_rn(__fmul_rn((float)sample, __int_as_float(factor)), __int_as_float(offset)));
}

INLINE int hypotenuse(int a, int b) {
    float x = a, y = b;
    return (int)__fadd_rn(__fsqrt_rn(__fadd_rn(__fmul_rn(x, x), __fmul_rn(y, y))), 0.5f);
}

INLINE int to_half(int bits) {
    u16 half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(__int_as_float(bits)));
    return (half & 0x7fff) > 0x7c00 ? 0x7e00 : half;
}

INLINE int from_half(int bits) {
    float single;
    asm("cvt.f32.f16 %0, %1;" : "=f"(single) : "h"((u16)bits));
    return canonical(__float_as_int(single));
}

INLINE float as_float(int bits) { return __int_as_float(bits); }
INLINE int as_bits(float value) { return __float_as_int(value); }
INLINE int add_floats(int a, int b) { return as_bits(__fadd_rn(as_float(a), as_float(b))); }
INLINE int subtract_floats(int a, int b) { return as_bits(__fsub_rn(as_float(a), as_float(b))); }
INLINE int multiply_floats(int a, int b) { return as_bits(__fmul_rn(as_float(a), as_float(b))); }
INLINE int divide_floats(int a, int b) { return as_bits(__fdiv_rn(as_float(a), as_float(b))); }
INLINE int add_product(int sum, int a, int b) { return add_floats(sum, multiply_floats(a, b)); }
INLINE int gap(int a, int b) { return as_bits(fabsf(as_float(subtract_floats(a, b)))); }

// For up to 22 bits. Two additions are several times as fast as a conversion.
INLINE int small_to_float(int value) { return subtract_floats(0x4b400000 + value, 0x4b400000); }

// Rounds halves up and saturates. A NaN becomes `low`.
INLINE int to_integer(int bits, int low, int high) {
    float above = fminf(fmaxf(__fadd_rn(as_float(bits), 0.5f - low), 0.0f), (float)(high - low));
    return as_bits(__fadd_rz(above, 8388608.0f)) - 0x4b000000 + low;
}

INLINE int bilateral_weight(int power, int least) {
    int bits = (int)fmaxf(as_float(power), as_float(least)), mantissa = bits & 0x7fffff | 0x3f800000;
    return multiply_floats(bits & ~0x7fffff, add_product(as_bits(2.0f), mantissa, mantissa));
}

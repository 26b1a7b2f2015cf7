#define INLINE static __device__ __forceinline__

// `visit(channel, value)` for the samples of some words. Hexadecimal digit `lane` of MAP is that lane's channel.
template <int LANES, int MAP, int WORDS, bool IS_WHOLE, typename Visit>
INLINE void walk_words(const u32 (&words)[WORDS], int count, Visit visit) {
    const int PER_WORD = 4 / sizeof(Sample);
#pragma unroll
    for (int at = 0; at < WORDS * PER_WORD; at++) {
        Sample value = words[at / PER_WORD] >> (at % PER_WORD * 8 * sizeof(Sample));
        if (IS_WHOLE || at < count) visit(MAP >> (at % LANES * 4) & 15, (u32)value);
    }
}

// The grid shares a plane out in runs of 16-byte pieces that hold whole pixels, so that every channel is a constant.
template <int LANES, int EVEN, int ODD, typename Visit>
INLINE void walk_plane(const Plane plane, Visit visit) {
    const int PIECES = LANES == 3 ? 3 : 1, across = (plane.bytes + 16 * PIECES - 1) / (16 * PIECES);
    for (int run = blockIdx.x * THREADS + threadIdx.x; run < across * plane.rows; run += gridDim.x * THREADS) {
        const int y = run / across, first = run % across * PIECES, left = plane.bytes - 16 * first;
        u32 words[4 * PIECES];
#pragma unroll
        for (int piece = 0; piece < PIECES; piece++) {
            uint4 got = 16 * piece < left ? __ldg(plane.row<const uint4>(y) + first + piece) : make_uint4(0, 0, 0, 0);
            words[4 * piece] = got.x, words[4 * piece + 1] = got.y, words[4 * piece + 2] = got.z, words[4 * piece + 3] = got.w;
        }
        const bool is_whole = plane.bytes % (16 * PIECES) == 0 || left >= 16 * PIECES, is_odd = EVEN != ODD && y % 2;
        const int count = left / sizeof(Sample);
        if (is_whole && is_odd) walk_words<LANES, ODD, 4 * PIECES, true>(words, count, visit);
        else if (is_whole) walk_words<LANES, EVEN, 4 * PIECES, true>(words, count, visit);
        else if (is_odd) walk_words<LANES, ODD, 4 * PIECES, false>(words, count, visit);
        else walk_words<LANES, EVEN, 4 * PIECES, false>(words, count, visit);
    }
}

// True in the block that comes here last, which then sees what all the others added to the workspace. That saves a
// second launch. The count wraps back to zero for the next frame.
INLINE bool is_last_block(const Surfaces& s) {
    __syncthreads();
    u32 before = 0;
    if (threadIdx.x == 0) {
#if __CUDA_ARCH__ >= 700
        asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;" : "=r"(before) : "l"(s.workspace), "r"(gridDim.x - 1) : "memory");
#else
        __threadfence();
        before = atomicInc((u32*)s.workspace, gridDim.x - 1);
        __threadfence();
#endif
    }
    return __syncthreads_or(threadIdx.x == 0 && before == gridDim.x - 1);
}

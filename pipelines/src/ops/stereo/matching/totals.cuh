// The workspace, and the arithmetic of a path. LANES threads share a pixel, each with PER_LANE of its disparities.

#define INLINE static __device__ __forceinline__
#define UNROLL _Pragma("unroll")

const int PAIRS = PER_LANE / 2, WORDS = PER_LANE / 4;
const u32 BOTH = 0x10001, WHOLE_WARP = 0xffffffff;

// Pair j has a thread's disparities j and j + PAIRS in its halves, so that its neighbours are the pairs beside it.
struct Totals { u32 pairs[PAIRS]; };
// The same in bytes, two pairs to a word.
struct alignas(WORDS == 3 ? 4 : 4 * WORDS) Packed { u32 words[WORDS]; };
struct alignas(16) Quad { u32 words[4]; };

struct Workspace {
    // The downward path's totals, and then the rightward path's are added.
    Packed sums[ROWS][COLUMNS][LANES];
    // The census, then 7 bits of the penalty for a jump from the left, then whether the window has any feature.
    Quad left[ROWS][COLUMNS / 4];
    // The census of column x - MINIMUM is word DEPTH + x. Outside the picture it is 0.
    Quad right[ROWS][(DEPTH + COLUMNS) / 4];
    // The result's code in 16 bits, its confidence, and its whole disparity.
    u32 winners[ROWS][COLUMNS];
    // For each pixel of the right picture, the least total and disparity that chose it.
    u32 claims[ROWS][COLUMNS];
    // 7 bits of the penalty for a jump from above, then whether the window is other than black.
    u32 from_above[ROWS][COLUMNS / 4];
};
static_assert(sizeof(Workspace) == WORKSPACE_BYTES && RUN == 4, "the host lays it out otherwise");

INLINE Workspace& workspace(const Surfaces& s) { return *(Workspace*)s.workspace; }

// The lesser of each half. Both are under 2^14.
INLINE u32 lesser(u32 a, u32 b) {
#if __CUDA_ARCH__ >= 800 && __CUDA_ARCH__ < 900
    // These have no instruction for it, but such integers are in the same order as half-precision floats.
    u32 result;
    asm("min.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    return result;
#else
    return __vminu2(a, b);
#endif
}

INLINE u32 lesser_half(u32 pair) { return lesser(pair, __byte_perm(pair, 0, 0x1032)); }

// 255 in each half of a thread's pair whose disparity is past the range.
INLINE u32 barred(int lane, int pair) {
    if (RANGE == DEPTH) return 0;
    int disparity = lane * PER_LANE + pair;
    return (disparity >= RANGE ? 0xff : 0) | (disparity + PAIRS >= RANGE ? 0xff0000 : 0);
}

// Word `index` of the low bytes of `totals`.
INLINE u32 pack(const Totals& totals, int index) {
    return __byte_perm(totals.pairs[2 * index], totals.pairs[2 * index + 1], 0x6240);
}

INLINE u32 unpack(u32 word, int odd) { return __byte_perm(word, 0, odd ? 0x4341 : 0x4240); }

// Which of a pixel's packed bytes is a disparity's.
INLINE int place(int disparity) {
    int own = disparity % PER_LANE, pair = own % PAIRS;
    return disparity - own + pair / 2 * 4 + pair % 2 + own / PAIRS * 2;
}

INLINE int disparity_at(int place) {
    int own = place % PER_LANE;
    return place - own + own / 4 * 2 + own % 2 + own / 2 % 2 * PAIRS;
}

// The censuses that a thread needs for RUN pixels.
struct Run {
    Quad left, right[WORDS + 1];

    __device__ __forceinline__ void load(const Workspace& w, int x, int y, int lane) {
        left = w.left[y][x / 4];
        UNROLL for (int i = 0; i <= WORDS; i++) right[i] = w.right[y][(DEPTH + x) / 4 - (lane + 1) * WORDS + i];
    }

    __device__ __forceinline__ u32 jump(int pixel) const { return left.words[pixel] >> 24 & 127; }

    __device__ __forceinline__ u32 cost(int pixel, int disparity) const {
        int at = PER_LANE + pixel - disparity;
        u32 own = left.words[pixel], counted = (u32)((int)own >> 31) >> 8;
        return __popc((own ^ right[at / 4].words[at % 4]) & counted);
    }
};

// Takes a path's totals on to a pixel of `run`. It starts from totals of zero, or afresh with a `jump` of 0.
INLINE void advance(Totals& totals, const Run& run, int pixel, u32 jump, int lane) {
    const Totals old = totals;
    u32 least = old.pairs[0];
    UNROLL for (int j = 1; j < PAIRS; j++) least = lesser(least, old.pairs[j]);
    least = lesser_half(least);
    // The halves are equal, so a whole word compares as they do.
    UNROLL for (int far = 1; far < LANES; far *= 2) least = min(least, __shfl_xor_sync(WHOLE_WARP, least, far));
    u32 before = __shfl_up_sync(WHOLE_WARP, old.pairs[PAIRS - 1], 1);
    u32 after = __shfl_down_sync(WHOLE_WARP, old.pairs[0], 1);
    before = __byte_perm(lane == 0 ? 255 * BOTH : before, old.pairs[PAIRS - 1], 0x5432);
    after = __byte_perm(old.pairs[0], lane == LANES - 1 ? 255 * BOTH : after, 0x5432);
    UNROLL for (int j = 0; j < PAIRS; j++) {
        u32 beside = lesser(j > 0 ? old.pairs[j - 1] : before, j + 1 < PAIRS ? old.pairs[j + 1] : after);
        u32 way = lesser(lesser(beside + STEP * BOTH, old.pairs[j]), least + jump * BOTH);
        u32 cost = run.cost(pixel, j) + (run.cost(pixel, j + PAIRS) << 16);
        totals.pairs[j] = (cost | (barred(lane, j) & BARRED * BOTH)) + way - least;
    }
}


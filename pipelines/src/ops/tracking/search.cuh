// A block searches GROUP x GROUP cells, in squares of PIECE pixels. Scores are those of `scores.rs`.

const int MARGIN = REACH + 1, READ = PIECE + 2 * MARGIN, SCORED = PIECE + 2, SLOPED = PIECE + 4;
// A row of whole words that holds READ pixels from any column.
const int WORDS = (READ + 6) / 4, PITCH = 4 * WORDS;

// The greatest value that all nine pixels of some arc reach.
INLINE int brightest_arc(const int (&ring)[16]) {
    int twos[8], fours[8], best = -255;
#pragma unroll
    for (int at = 0; at < 8; at++) twos[at] = min(ring[2 * at], ring[2 * at + 1]);
#pragma unroll
    for (int at = 0; at < 8; at++) fours[at] = min(twos[at], twos[(at + 1) % 8]);
#pragma unroll
    for (int at = 0; at < 8; at++) {
        const int ninth = max(ring[(2 * at + 15) % 16], ring[(2 * at + 8) % 16]);
        best = max(best, min(min(fours[at], fours[(at + 2) % 8]), ninth));
    }
    return best;
}

INLINE u32 fast_score(const u8* middle) {
    const int ROWS[16] = {-3, -3, -2, -1, 0, 1, 2, 3, 3, 3, 2, 1, 0, -1, -2, -3};
    const int up = middle[-3 * PITCH], down = middle[3 * PITCH], left = middle[-3], right = middle[3];
    const int margins[2] = {min(max(up, down), max(left, right)) - *middle, *middle - max(min(up, down), min(left, right))};
    // At most one sign has an arc, and few pixels need to try both.
    int untried = (margins[0] > (int)THRESHOLD) | (margins[1] > (int)THRESHOLD) << 1;
    for (; untried; untried &= untried - 1) {
        const int flip = untried & 1 ? 0 : 255;
        int ring[16];
#pragma unroll
        for (int at = 0; at < 16; at++) ring[at] = middle[ROWS[at] * PITCH + ROWS[(at + 4) % 16]] ^ flip;
        const int contrast = brightest_arc(ring) - (*middle ^ flip);
        if (contrast > (int)THRESHOLD) return __float_as_uint(contrast - 1);
    }
    return 0;
}

INLINE float2 sobel(const u8* middle) {
    const int falling = middle[PITCH + 1] - middle[-PITCH - 1], rising = middle[1 - PITCH] - middle[PITCH - 1];
    return make_float2(falling + rising + 2 * (middle[1] - middle[-1]), falling - rising + 2 * (middle[PITCH] - middle[-PITCH]));
}

INLINE u32 structure_score(float xx, float xy, float yy) {
    const float score = IS_HARRIS ? (xx * yy - xy * xy - HARRIS_K * (xx + yy) * (xx + yy)) * (UNIT * UNIT)
                                  : (xx + yy - sqrtf((xx - yy) * (xx - yy) + 4.0f * xy * xy)) * (0.5f * UNIT);
    return score >= THRESHOLD ? __float_as_uint(score) : 0;
}

INLINE bool is_scored(int x, int y) { return x >= REACH && x < WIDTH - REACH && y >= REACH && y < HEIGHT - REACH; }

// Scores the piece at `left` and `top` with a margin of one. Its pixels start a MARGIN before it.
INLINE void score_piece(const u8* pixels, int left, int top, u32* scores) {
    if (IS_FAST) {
        for (int at = threadIdx.x; at < SCORED * SCORED; at += THREADS) {
            const int x = at % SCORED, y = at / SCORED;
            scores[at] = is_scored(left - 1 + x, top - 1 + y) ? fast_score(pixels + (y + REACH) * PITCH + x + REACH) : 0;
        }
        return;
    }
    __shared__ float2 slopes[SLOPED * SLOPED];
    for (int at = threadIdx.x; at < SLOPED * SLOPED; at += THREADS) {
        slopes[at] = sobel(pixels + (at / SLOPED + REACH - 1) * PITCH + at % SLOPED + REACH - 1);
    }
    __syncthreads();
    // A thread goes down part of a column, so that each row's sums serve three scores. They are exact in any order.
    const int BANDS = THREADS / SCORED, BAND = (SCORED + BANDS - 1) / BANDS;
    const int x = threadIdx.x % SCORED, first = threadIdx.x / SCORED * BAND;
    float one[3] = {}, two[3] = {};
#pragma unroll
    for (int row = 0; row < BAND + 2; row++) {
        if (first + row >= SLOPED) break;
        float sums[3] = {};
#pragma unroll
        for (int column = 0; column < 3; column++) {
            const float2 slope = slopes[(first + row) * SLOPED + x + column];
            sums[0] = fmaf(slope.x, slope.x, sums[0]), sums[1] = fmaf(slope.x, slope.y, sums[1]);
            sums[2] = fmaf(slope.y, slope.y, sums[2]);
        }
        if (row >= 2) {
            const int y = first + row - 2;
            const u32 score = structure_score(two[0] + sums[0], two[1] + sums[1], two[2] + sums[2]);
            scores[y * SCORED + x] = is_scored(left - 1 + x, top - 1 + y) ? score : 0;
        }
#pragma unroll
        for (int at = 0; at < 3; at++) two[at] = one[at] + sums[at], one[at] = sums[at];
    }
}

// Of equal neighbours, the first wins.
INLINE bool is_peak(const u32* own) {
    if (*own == 0) return false;
    const u32 earlier = max(max(own[-SCORED - 1], own[-SCORED]), max(own[1 - SCORED], own[-1]));
    return *own > earlier && *own >= max(max(own[1], own[SCORED - 1]), max(own[SCORED], own[SCORED + 1]));
}

// Marks the cells that have a track, in the workspace. `search` takes the marks back.
extern "C" __global__ void claim(const Surfaces s) {
    const int track = blockIdx.x * THREADS + threadIdx.x;
    if (track >= TRACKS) return;
    const float4 move = move_of(s, track);
    if (is_found(move)) s.workspace[cell_of(move.y) * ACROSS + cell_of(move.x)] = 1;
}

extern "C" __global__ void __launch_bounds__(THREADS) search(const Surfaces s) {
    const int SIDE = GROUP * CELL, own = threadIdx.x;
    __shared__ u32 words[READ * WORDS], scores[SCORED * SCORED];
    __shared__ Best bests[GROUP * GROUP];
    const int column = blockIdx.x * GROUP + own % GROUP, row = blockIdx.y * GROUP + own / GROUP;
    const bool has_cell = own < GROUP * GROUP && column < ACROSS && row < DOWN;
    const bool is_taken = TRACKS && has_cell && s.workspace[row * ACROSS + column];
    if (is_taken) s.workspace[row * ACROSS + column] = 0;
    if (own < GROUP * GROUP) bests[own] = 0;
    const int pieces = __syncthreads_or(has_cell && !is_taken) ? (SIDE + PIECE - 1) / PIECE : 0;

    for (int piece = 0; piece < pieces * pieces; piece++) {
        const int start_x = piece % pieces * PIECE, start_y = piece / pieces * PIECE;
        const int left = blockIdx.x * SIDE + start_x, top = blockIdx.y * SIDE + start_y;
        for (int at = own; at < READ * WORDS; at += THREADS) {
            const int word = ((left - MARGIN) >> 2) + at % WORDS, y = top - MARGIN + at / WORDS;
            words[at] = word >= 0 && 4 * word < WIDTH && y >= 0 && y < HEIGHT ? s.input(0).row<const u32>(y)[word] : 0;
        }
        __syncthreads();
        score_piece((const u8*)words + ((left - MARGIN) & 3), left, top, scores);
        __syncthreads();
        for (int at = own; at < PIECE * PIECE; at += THREADS) {
            const int x = at % PIECE, y = at / PIECE;
            const u32* score = scores + (y + 1) * SCORED + x + 1;
            if (start_x + x >= SIDE || start_y + y >= SIDE || !is_peak(score)) continue;
            Best* cell = bests + (start_y + y) / CELL * GROUP + (start_x + x) / CELL;
            const Best best = best_of(*score, left + x, top + y);
            if (best > *(volatile Best*)cell) atomicMax(cell, best);
        }
    }
    __syncthreads();
    if (!has_cell) return;
    const Best best = is_taken ? 0 : bests[own];
    u32* cell = s.output().row<u32>(row) + 2 * column;
    cell[0] = best >> 32, cell[1] = best;
}

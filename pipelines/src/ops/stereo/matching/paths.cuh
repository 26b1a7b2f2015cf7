// The three paths, a warp to a block. Each loads its next run while it works on this one.

// Two real totals fit a byte. Those past the range are left out, since they would carry into their neighbours.
INLINE u32 pack_real(const Totals& totals, int index, int lane) {
    return pack(totals, index) & ~(barred(lane, 2 * index) | barred(lane, 2 * index + 1) << 8);
}

extern "C" __global__ void __launch_bounds__(32) downward(const Surfaces s) {
    Workspace& w = workspace(s);
    const int lane = threadIdx.x % LANES, x = (blockIdx.x * 32 + threadIdx.x) / LANES * RUN;
    const int band = blockIdx.y * BAND, top = max(band - LEAD_IN, 0), end = min(band + BAND, HEIGHT);
    Totals totals[RUN] = {};
    Run next;
    next.load(w, x, top, lane);
    u32 next_jumps = w.from_above[top][x / 4];
    for (int y = top; y < end; y++) {
        const Run run = next;
        const u32 jumps = next_jumps;
        next.load(w, x, min(y + 1, end - 1), lane);
        next_jumps = w.from_above[min(y + 1, end - 1)][x / 4];
        UNROLL for (int pixel = 0; pixel < RUN; pixel++) {
            advance(totals[pixel], run, pixel, jumps >> 8 * pixel & 127, lane);
            Packed packed;
            UNROLL for (int i = 0; i < WORDS; i++) packed.words[i] = pack_real(totals[pixel], i, lane);
            if (y >= band) w.sums[y][x + pixel][lane] = packed;
        }
    }
}

// A run with the sums so far.
struct SummedRun : Run {
    Packed sums[RUN];

    __device__ __forceinline__ void load(const Workspace& w, int x, int y, int lane) {
        Run::load(w, x, y, lane);
        UNROLL for (int pixel = 0; pixel < RUN; pixel++) sums[pixel] = w.sums[y][x + pixel][lane];
    }
};

// How many runs are on their way from memory. A row has too few threads to hide the wait otherwise.
const int AHEAD = 4;

extern "C" __global__ void __launch_bounds__(32) rightward(const Surfaces s) {
    Workspace& w = workspace(s);
    const int lane = threadIdx.x % LANES, y = (blockIdx.x * 32 + threadIdx.x) / LANES;
    Totals totals = {};
    SummedRun runs[AHEAD];
    UNROLL for (int turn = 0; turn < AHEAD; turn++) runs[turn].load(w, turn * RUN, y, lane);
    for (int first = 0; first < COLUMNS; first += AHEAD * RUN) {
        UNROLL for (int turn = 0; turn < AHEAD; turn++) {
            const int x = first + turn * RUN;
            const SummedRun run = runs[turn];
            runs[turn].load(w, min(x + AHEAD * RUN, COLUMNS - RUN), y, lane);
            UNROLL for (int pixel = 0; pixel < RUN; pixel++) {
                advance(totals, run, pixel, run.jump(pixel), lane);
                Packed sum = run.sums[pixel];
                UNROLL for (int i = 0; i < WORDS; i++) sum.words[i] += pack_real(totals, i, lane);
                w.sums[y][x + pixel][lane] = sum;
            }
        }
    }
}

// A pixel's final sums. The padding puts each thread's in other banks.
union Sums {
    Packed packed[LANES];
    Quad quads[DEPTH / 16 | 1];
    u8 bytes[DEPTH];
};

// One thread finds a pixel's winner, and claims its partner in the right picture.
INLINE void decide(Workspace& w, Sums& sums, int x, int y, bool is_lit) {
    u32 keys = 0xffffffff;
    UNROLL for (int i = 0; i < DEPTH / 16; i++) {
        const Quad quad = sums.quads[i];
        UNROLL for (int j = 0; j < 4; j++) {
            u32 numbers = 0;
            UNROLL for (int byte = 0; byte < 4; byte++) numbers |= (u32)disparity_at(16 * i + 4 * j + byte) << 8 * byte;
            keys = __vminu2(keys, __byte_perm(quad.words[j], numbers, 0x1504));
            keys = __vminu2(keys, __byte_perm(quad.words[j], numbers, 0x3726));
        }
    }
    const int key = min(keys & 0xffff, keys >> 16), total = key >> 8, winner = key & 255;
    u8 &below = sums.bytes[place(max(winner - 1, 0))], &above = sums.bytes[place(min(winner + 1, RANGE - 1))];
    const int fall = below - total, rise = above - total;
    below = above = sums.bytes[place(winner)] = 255;
    u32 rivals = 255 * BOTH;
    UNROLL for (int i = 0; i < DEPTH / 16; i++) {
        const Quad quad = sums.quads[i];
        UNROLL for (int j = 0; j < 4; j++) rivals = lesser(lesser(rivals, unpack(quad.words[j], 0)), unpack(quad.words[j], 1));
    }
    const int rival = lesser_half(rivals) & 255, partner = x - MINIMUM - winner;
    const int confidence = (rival - total) * 255 / max(rival, 1);
    const int fraction = winner > 0 && winner < RANGE - 1 ? (fall - rise) * (PARTS / 2) / max(max(fall, rise), 1) : 0;
    const bool is_known = confidence >= LEAST_CONFIDENCE && is_lit && (u32)partner < WIDTH && x < WIDTH && y < HEIGHT;
    w.winners[y][x] = is_known ? (1 + winner * PARTS + fraction) | confidence << 16 | (u32)winner << 24 : 0;
    if (is_known) atomicMin(&w.claims[y][partner], (u32)key);
}

extern "C" __global__ void __launch_bounds__(32) leftward(const Surfaces s) {
    // The threads of a row gather LANES pixels here, and then take one each.
    __shared__ Sums gathered[32];
    const int BATCH = LANES > AHEAD * RUN ? LANES : AHEAD * RUN;
    Workspace& w = workspace(s);
    const int lane = threadIdx.x % LANES, y = (blockIdx.x * 32 + threadIdx.x) / LANES;
    Totals totals = {};
    u32 jump = 0, is_lit = 0;
    SummedRun runs[AHEAD];
    UNROLL for (int turn = 0; turn < AHEAD; turn++) runs[turn].load(w, COLUMNS - (turn + 1) * RUN, y, lane);
    for (int end = COLUMNS; end > 0; end -= BATCH) {
        UNROLL for (int turn = 0; turn < BATCH / RUN; turn++) {
            const int x = end - (turn + 1) * RUN;
            const SummedRun run = runs[turn % AHEAD];
            runs[turn % AHEAD].load(w, max(x - AHEAD * RUN, 0), y, lane);
            if (turn * RUN % LANES == 0) is_lit = ((const u8*)w.from_above[y])[x + RUN - LANES + lane];
            UNROLL for (int pixel = RUN - 1; pixel >= 0; pixel--) {
                advance(totals, run, pixel, jump, lane);
                jump = run.jump(pixel);
                Totals sum;
                UNROLL for (int j = 0; j < PAIRS; j++) {
                    u32 both = totals.pairs[j] + unpack(run.sums[pixel].words[j / 2], j % 2);
                    sum.pairs[j] = (3 * (24 + JUMP) > 255 ? lesser(both, 255 * BOTH) : both) | barred(lane, j);
                }
                Packed packed;
                UNROLL for (int i = 0; i < WORDS; i++) packed.words[i] = pack(sum, i);
                gathered[threadIdx.x - lane + (BATCH - (turn + 1) * RUN + pixel) % LANES].packed[lane] = packed;
            }
            if ((turn + 1) * RUN % LANES == 0) {
                __syncwarp();
                decide(w, gathered[threadIdx.x], x + lane, y, is_lit >> 7);
                __syncwarp();
            }
        }
    }
}

// The left-right check: a winner stays if the best claim on its partner is of nearly the same disparity.
extern "C" __global__ void __launch_bounds__(THREADS) check(const Surfaces s) {
    const Workspace& w = workspace(s);
    const int x = blockIdx.x * THREADS + threadIdx.x, y = blockIdx.y;
    if (x >= WIDTH) return;
    u32 found = w.winners[y][x];
    const int winner = found >> 24;
    if (found && abs((int)(w.claims[y][x - MINIMUM - winner] & 255) - winner) > TOLERANCE) found = 0;
    u16* pixel = s.output().row<u16>(y) + x * SAMPLES;
    UNROLL for (int i = 0; i < SAMPLES; i++) pixel[i] = i == 0 ? found & 0xffff : i == 1 ? found >> 16 & 255 : 0;
}

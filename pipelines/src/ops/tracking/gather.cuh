// As `gather.rs`. Only the choosing and the order need one block; the rest is spread over the GPU.

const int CELLS = ACROSS * DOWN;

struct Workspace {
    // The tracks that were found, chained by cell. Links are a track's number plus one, and `list` clears `first`.
    u32 first[CELLS], next[CAPACITY];
    // Whether each track goes on, and each cell's score, or 0 if its corner is crowded out.
    u32 goes_on[CAPACITY], scores[CELLS];
    // The track or the cell for each item.
    u32 chosen[CAPACITY], carried, count;
};

INLINE Workspace& workspace(const Surfaces& s) { return *(Workspace*)s.workspace; }

INLINE Best best_at(const Surfaces& s, int x, int y) {
    const uint2 words = s.input(0).row<const uint2>(y)[x];
    return (u64)words.x << 32 | words.y;
}

INLINE u32& chain_of(const Surfaces& s, float4 move) { return workspace(s).first[cell_of(move.y) * ACROSS + cell_of(move.x)]; }

INLINE bool is_near(float2 a, float x, float y, float distance) {
    return (a.x - x) * (a.x - x) + (a.y - y) * (a.y - y) < distance * distance;
}

// `visit(x, y)` for the cell of `point` and those next to it. At the grid's edge, some come twice.
template <typename Visit>
INLINE void around(float2 point, Visit visit) {
#pragma unroll
    for (int at = 0; at < 9; at++) {
        visit(max(min(cell_of(point.x) + at % 3 - 1, ACROSS - 1), 0), max(min(cell_of(point.y) + at / 3 - 1, DOWN - 1), 0));
    }
}

// Whether a track before number `end` is near `point`.
INLINE bool has_near(const Surfaces& s, float2 point, float distance, int end) {
    int links[9], count = 0;
    around(point, [&](int x, int y) { links[count++] = workspace(s).first[y * ACROSS + x]; });
    bool found = false;
    // The chains are walked in step, so that they wait for memory together.
    for (int rest = 1; rest;) {
        rest = 0;
#pragma unroll
        for (int& link : links) {
            const int track = max(link - 1, 0), next = workspace(s).next[track];
            const float4 other = move_of(s, track);
            found |= (link > 0) & (track < end) & is_near(point, other.x, other.y, distance);
            link = link ? next : 0, rest |= link;
        }
    }
    return found;
}

extern "C" __global__ void chain(const Surfaces s) {
    const int track = blockIdx.x * SIFT_THREADS + threadIdx.x;
    if (track >= TRACKS || !is_found(move_of(s, track))) return;
    workspace(s).next[track] = atomicExch(&chain_of(s, move_of(s, track)), track + 1);
}

extern "C" __global__ void sift(const Surfaces s) {
    const int track = blockIdx.x * SIFT_THREADS + threadIdx.x, cell = track - TRACKS;
    if (track < TRACKS) {
        const float4 move = move_of(s, track);
        workspace(s).goes_on[track] = is_found(move) && !has_near(s, make_float2(move.x, move.y), 0.5f * MIN_DISTANCE, track);
    } else if (cell < CELLS) {
        const Best best = best_at(s, cell % ACROSS, cell / ACROSS);
        const float2 point = point_of(best);
        bool is_out = best == 0;
        if (!is_out) around(point, [&](int x, int y) {
            const Best other = best_at(s, x, y);
            is_out |= (other > best) & is_near(point, point_of(other).x, point_of(other).y, MIN_DISTANCE);
        });
        workspace(s).scores[cell] = is_out || (TRACKS && has_near(s, point, MIN_DISTANCE, TRACKS)) ? 0 : best >> 32;
    }
}

INLINE u32 running_in_warp(u32 value) {
    for (int step = 1; step < 32; step *= 2) {
        const u32 lower = __shfl_up_sync(~0u, value, step);
        if (threadIdx.x % 32 >= step) value += lower;
    }
    return value;
}

// The sum of `value` over the threads before this one, and over all.
INLINE u32 sum_before(u32 value, u32& total) {
    __shared__ u32 of_warp[32];
    const u32 running = running_in_warp(value);
    __syncthreads();
    if (threadIdx.x % 32 == 31) of_warp[threadIdx.x / 32] = running;
    __syncthreads();
    const u32 own = of_warp[threadIdx.x % 32], warps = running_in_warp(own);
    total = __shfl_sync(~0u, warps, 31);
    return __shfl_sync(~0u, warps - own, threadIdx.x / 32) + running - value;
}

// `visit(index, value)` for the values that are not 0 in this thread's run of `COUNT`.
template <int COUNT, typename Visit>
INLINE void own_run(const u32* values, Visit visit) {
    const int RUN = (COUNT + THREADS - 1) / THREADS;
    for (int at = threadIdx.x * RUN; at < min((int)threadIdx.x * RUN + RUN, COUNT); at++) {
        if (values[at]) visit(at, values[at]);
    }
}

// The score that has `equals` before it when the strongest come first, found a byte at a time. `equals` becomes how many of
// those are as strong as it.
INLINE u32 score_at(const u32* scores, u32& equals) {
    __shared__ u32 counts[256], found[2];
    u32 bar = 0, total;
    for (int shift = 24; shift >= 0; shift -= 8) {
        if (threadIdx.x < 256) counts[threadIdx.x] = 0;
        __syncthreads();
        for (int cell = threadIdx.x; cell < CELLS; cell += THREADS) {
            const u32 score = scores[cell];
            if (score && (score ^ bar) >> shift < 256) atomicAdd(counts + 255 - (score >> shift & 255), 1u);
        }
        __syncthreads();
        const u32 own = threadIdx.x < 256 ? counts[threadIdx.x] : 0, stronger = sum_before(own, total);
        if (stronger <= equals && equals < stronger + own) found[0] = 255 - threadIdx.x, found[1] = equals - stronger;
        __syncthreads();
        bar |= found[0] << shift, equals = found[1];
    }
    return bar;
}

INLINE u64 read_serial(const float* cells) { return (u64)cells[ID] | (u64)cells[ID + 1] << SERIAL_BITS; }

INLINE void write_serial(float* cells, u64 serial) { cells[ID] = serial % (1 << SERIAL_BITS), cells[ID + 1] = serial >> SERIAL_BITS; }

extern "C" __global__ void __launch_bounds__(THREADS) choose(const Surfaces s) {
    Workspace& w = workspace(s);
    u32 own = 0, carried = 0, offered, total;
    if (TRACKS) {
        own_run<TRACKS>(w.goes_on, [&](int, u32) { own++; });
        u32 item = sum_before(own, carried);
        own_run<TRACKS>(w.goes_on, [&](int track, u32) { w.chosen[item++] = track; });
    }
    own = 0;
    own_run<CELLS>(w.scores, [&](int, u32) { own++; });
    u32 item = sum_before(own, offered), bar = 0, equals = CAPACITY - carried, equal = 0;
    const u32 added = min(offered, equals);
    if (0 < added && added < offered) {
        bar = score_at(w.scores, equals), own = 0;
        own_run<CELLS>(w.scores, [&](int, u32 score) { own += score > bar, equal += score == bar; });
        equal = sum_before(equal, total), item = sum_before(own, total) + min(equal, equals);
    }
    if (added) own_run<CELLS>(w.scores, [&](int cell, u32 score) {
        if (score > bar || (score == bar && equal++ < equals)) w.chosen[carried + item++] = cell;
    });
    if (threadIdx.x > 0) return;
    w.carried = carried, w.count = carried + added;
    float* head = s.output().row<float>(0);
    for (int at = 2; at < s.output().bytes / 4; at++) head[at] = 0;
    head[0] = carried + added, head[1] = offered - added;
    if (TRACKS) write_serial(head, read_serial(s.input(2).row<const float>(0)) + added);
}

extern "C" __global__ void list(const Surfaces s) {
    const Workspace& w = workspace(s);
    const int item = blockIdx.x * SIFT_THREADS + threadIdx.x;
    if (item >= CAPACITY) return;
    const int chosen = w.chosen[item];
    float cells[12] = {};
    if (TRACKS && item < w.carried) {
        const float* old = s.input(2).row<const float>(chosen + 1);
        const float4 move = move_of(s, chosen);
        cells[X] = move.x, cells[X + 1] = move.y, cells[DX] = move.x - old[X], cells[DX + 1] = move.y - old[X + 1];
        cells[SCORE] = old[SCORE], cells[ID] = old[ID], cells[ID + 1] = old[ID + 1], cells[AGE] = old[AGE] + 1, cells[ERROR] = move.z;
    } else if (item < w.count) {
        const Best best = best_at(s, chosen % ACROSS, chosen / ACROSS);
        cells[X] = point_of(best).x, cells[X + 1] = point_of(best).y, cells[SCORE] = __uint_as_float(best >> 32);
        if (TRACKS) write_serial(cells, read_serial(s.input(2).row<const float>(0)) + item - w.carried);
    }
#ifdef HAS_LENS
    if (item < w.count) {
        const float2 point = undistort(make_float2(cells[X], cells[X + 1]));
        cells[UNDISTORTED] = point.x, cells[UNDISTORTED + 1] = point.y;
    }
#endif
#pragma unroll
    for (int at = 0; at < 12; at++) {
        if (at < s.output().bytes / 4) s.output().row<float>(item + 1)[at] = cells[at];
    }
    if (TRACKS && is_found(move_of(s, item))) chain_of(s, move_of(s, item)) = 0;
}

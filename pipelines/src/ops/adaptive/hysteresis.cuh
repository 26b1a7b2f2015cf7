// Most weak pixels are settled within a tile. The rest are listed, and joined into trees.
// Label 0 stands for all edges, and is always a root. Which trees arise depends on timing, but which pixels end in tree 0 does not.

#define INLINE static __device__ __forceinline__
// A warp holds 64 by 32 pixels as bits, a row in each thread. It settles those inside a margin.
const int MARGIN_X = (64 - TILE_WIDTH) / 2, MARGIN_Y = (32 - TILE_HEIGHT) / 2;
const u8 UNSETTLED = 1, EDGE = 255;

struct Workspace {
    // How long the list is while it grows, and once it is whole.
    u32 growing, listed;
    u32 list[PIXELS], parents[1 + PIXELS];
};

INLINE Workspace& workspace(const Surfaces& s) { return *(Workspace*)s.workspace; }

INLINE u64 bits_of_bytes(u32 word) { return (word & 0x01010101) * 0x10204080 >> 28; }

INLINE u32 bytes_of_bits(u32 bits) { return (bits & 15) * 0x00204081 & 0x01010101; }

// `reached`, and the pixels of `open` that touch it.
INLINE u64 grown(u64 reached, u64 open) {
    const u64 column = reached | __shfl_up_sync(~0u, reached, 1) | __shfl_down_sync(~0u, reached, 1);
    const u64 touched = (column | column << 1 | column >> 1) & open;
    // The carry runs on to the end of each run that is touched.
    return reached | touched | ((open + touched) ^ open) & open;
}

// Where in the list this thread's `count` entries start. The warp takes its place with one atomic operation.
INLINE u32 reserve(const Surfaces& s, u32 count) {
    u32 up_to = count, first = 0;
    for (int step = 1; step < 32; step *= 2) {
        const u32 before = __shfl_up_sync(~0u, up_to, step);
        if (threadIdx.x % 32 >= step) up_to += before;
    }
    if (threadIdx.x % 32 == 31 && up_to > 0) first = atomicAdd(&workspace(s).growing, up_to);
    return __shfl_sync(~0u, first, 31) + up_to - count;
}

extern "C" __global__ void settle(const Surfaces s) {
    const Plane marks = s.input(0), output = s.output();
    const int tile = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
    const int across = (marks.bytes + TILE_WIDTH - 1) / TILE_WIDTH;
    const int left = tile % across * TILE_WIDTH, y = tile / across * TILE_HEIGHT - MARGIN_Y + lane;
    u64 weak = 0, strong = 0;
#pragma unroll
    for (int piece = 0; piece < 8; piece++) {
        const int x = left - MARGIN_X + 8 * piece;
        const bool is_inside = (u32)x < marks.bytes && (u32)y < marks.rows;
        const uint2 got = is_inside ? __ldg(marks.row<const uint2>(y) + x / 8) : make_uint2(0, 0);
        weak |= (bits_of_bytes(got.x) | bits_of_bytes(got.y) << 4) << 8 * piece;
        strong |= (bits_of_bytes(got.x >> 7) | bits_of_bytes(got.y >> 7) << 4) << 8 * piece;
    }
    const u64 inside = ~0ull >> max(left - MARGIN_X + 64 - marks.bytes, 0);
    // Edges spread from the strong pixels, and doubt from the rim, where a chain may lead on to a strong one.
    u64 reached = strong & inside, leaving = weak & inside & (lane % 31 == 0 ? ~0ull : 1 | 1ull << 63);
    for (u64 open = weak & inside, changed = 1; __any_sync(~0u, changed != 0);) {
        const u64 further = grown(grown(reached, open), open), doubtful = grown(grown(leaving, open), open) & ~further;
        changed = further ^ reached | doubtful ^ leaving;
        reached = further, leaving = doubtful, open &= ~further;
    }
    const bool is_own = lane >= MARGIN_Y && lane < 32 - MARGIN_Y && y < marks.rows;
    const u64 edges = reached >> MARGIN_X;
    u64 unsettled = is_own ? leaving >> MARGIN_X & (1ull << TILE_WIDTH) - 1 : 0;
    u32 at = reserve(s, __popcll(unsettled));
    if (!is_own) return;

#pragma unroll
    for (int piece = 0; piece < TILE_WIDTH / 16; piece++) {
        const int x = left + 16 * piece;
        u32 words[4];
#pragma unroll
        for (int word = 0, bit = 16 * piece; word < 4; word++, bit += 4) {
            words[word] = bytes_of_bits(edges >> bit) * EDGE | bytes_of_bits(unsettled >> bit) * UNSETTLED;
        }
        if (output.pitch % 16 == 0 && x + 16 <= output.bytes) {
            output.row<uint4>(y)[x / 16] = make_uint4(words[0], words[1], words[2], words[3]);
            continue;
        }
#pragma unroll
        for (int byte = 0; byte < 16; byte++) {
            if (x + byte < output.bytes) output.row<u8>(y)[x + byte] = words[byte / 4] >> byte % 4 * 8;
        }
    }
    for (; unsettled; unsettled &= unsettled - 1) {
        const u32 label = y * marks.bytes + left + __ffsll(unsettled);
        workspace(s).list[at++] = workspace(s).parents[label] = label;
    }
}

// Shortens the path as it goes. Racing with that is harmless, as any ancestor will do for a parent.
INLINE u32 root(const Surfaces& s, u32 node) {
    volatile u32* parents = workspace(s).parents;
    for (u32 parent = node ? parents[node] : 0; parent != node;) {
        const u32 above = parent ? parents[parent] : 0;
        if (above != parent) parents[node] = above;
        node = parent, parent = above;
    }
    return node;
}

// Roots are ordered as if at random, which keeps the trees of long chains shallow. Label 0 still comes first.
INLINE void unite(const Surfaces& s, u32 a, u32 b) {
    while (a != b) {
        const bool is_first = a * 0x9e3779b1 < b * 0x9e3779b1;
        const u32 upper = is_first ? a : b, lower = is_first ? b : a;
        // Where `lower` is no root, this steps up to its parent.
        const u32 parent = atomicCAS(workspace(s).parents + lower, lower, upper);
        if (parent == lower) return;
        a = upper, b = parent;
    }
}

// A thread takes one neighbour of a listed pixel.
extern "C" __global__ void join(const Surfaces s) {
    const Plane output = s.output();
    const u32 listed = workspace(s).growing, first = blockIdx.x * blockDim.x + threadIdx.x;
    if (first == 0) workspace(s).listed = listed;
    for (u32 at = first; at / 8 < listed; at += gridDim.x * blockDim.x) {
        const u32 label = workspace(s).list[at / 8];
        const int tap = at % 8 + at % 8 / 4, x = (label - 1) % output.bytes + tap % 3 - 1, y = (label - 1) / output.bytes + tap / 3 - 1;
        const int mark = (u32)x < output.bytes && (u32)y < output.rows ? output.row<u8>(y)[x] : 0;
        if (mark == EDGE || mark == UNSETTLED && tap < 4) unite(s, label, mark == EDGE ? 0 : 1 + y * output.bytes + x);
    }
}

extern "C" __global__ void decide(const Surfaces s) {
    const Plane output = s.output();
    const u32 listed = workspace(s).listed, first = blockIdx.x * blockDim.x + threadIdx.x;
    if (first == 0) workspace(s).growing = 0;
    for (u32 at = first; at < listed; at += gridDim.x * blockDim.x) {
        const u32 label = workspace(s).list[at];
        output.row<u8>((label - 1) / output.bytes)[(label - 1) % output.bytes] = root(s, label) == 0 ? EDGE : 0;
    }
}

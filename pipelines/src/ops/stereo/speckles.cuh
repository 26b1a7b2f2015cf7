// A thread takes a pixel. Which trees arise depends on timing, but which pixels share one does not.

#define INLINE static __device__ __forceinline__

struct Workspace {
    u32 parents[PIXELS], areas[PIXELS];
};

INLINE Workspace& workspace(const Surfaces& s) { return *(Workspace*)s.workspace; }

INLINE int code_at(const Surfaces& s, u32 pixel) { return s.input(0).row<const u16>(pixel / WIDTH)[pixel % WIDTH]; }

INLINE bool are_joined(const Surfaces& s, u32 one, u32 other) {
    const int own = code_at(s, one), theirs = code_at(s, other);
    return own != 0 && theirs != 0 && abs(own - theirs) <= MOST_STEP;
}

INLINE bool goes_on_left(const Surfaces& s, u32 pixel) { return pixel % WIDTH != 0 && are_joined(s, pixel, pixel - 1); }

// Shortens the path as it goes. Racing with that is harmless, as any ancestor will do for a parent.
INLINE u32 root(const Surfaces& s, u32 node) {
    volatile u32* parents = workspace(s).parents;
    for (u32 parent = parents[node]; parent != node;) {
        const u32 above = parents[parent];
        if (above != parent) parents[node] = above;
        node = parent, parent = above;
    }
    return node;
}

INLINE void unite(const Surfaces& s, u32 a, u32 b) {
    while ((a = root(s, a)) != (b = root(s, b))) {
        const u32 upper = min(a, b), lower = max(a, b);
        if (atomicCAS(workspace(s).parents + lower, lower, upper) == lower) return;
    }
}

// A pixel's first parent is the start of its run within the warp.
extern "C" __global__ void start(const Surfaces s) {
    const u32 pixel = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
    const u32 starts = __ballot_sync(~0u, pixel >= PIXELS || !goes_on_left(s, pixel)) | 1;
    if (pixel >= PIXELS) return;
    workspace(s).parents[pixel] = pixel - __clz(starts << (31 - lane));
    workspace(s).areas[pixel] = 0;
}

extern "C" __global__ void join(const Surfaces s) {
    const u32 pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= PIXELS) return;
    const bool has_left = goes_on_left(s, pixel);
    if (has_left && threadIdx.x % 32 == 0) unite(s, pixel, pixel - 1);
    if (pixel < WIDTH || !are_joined(s, pixel, pixel - WIDTH)) return;
    // Otherwise the pixel to its left joins the same two runs.
    if (!has_left || !goes_on_left(s, pixel - WIDTH) || !are_joined(s, pixel - 1, pixel - 1 - WIDTH)) {
        unite(s, pixel, pixel - WIDTH);
    }
}

extern "C" __global__ void measure(const Surfaces s) {
    const u32 pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= PIXELS || code_at(s, pixel) == 0) return;
    u32* area = workspace(s).areas + root(s, pixel);
    if (*(volatile u32*)area <= MOST_PIXELS) atomicAdd(area, 1u);
}

extern "C" __global__ void keep(const Surfaces s) {
    const u32 pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= PIXELS) return;
    const bool is_kept = workspace(s).areas[root(s, pixel)] > MOST_PIXELS;
    s.output().row<u16>(pixel / WIDTH)[pixel % WIDTH] = is_kept ? code_at(s, pixel) : 0;
}

// Weak pixels are joined into trees whose root has the least label. Label 0 stands for all strong pixels. Which trees
// arise depends on timing, but which pixels end in tree 0 does not.

#define INLINE static __device__ __forceinline__
const u32 WEAK = 1, STRONG = 128;

// A thread's four pixels.
struct Quad {
    int x, y;
    // A byte for each. Zero past the picture.
    u32 marks;
};

INLINE Quad own_quad(const Surfaces& s) {
    const Plane marks = s.input(0);
    const int across = (marks.bytes + 3) / 4, at = blockIdx.x * blockDim.x + threadIdx.x;
    const int x = at % across * 4, y = at / across, inside = min(marks.bytes - x, 4);
    return {x, y, y < marks.rows ? __ldg(marks.row<const u32>(y) + x / 4) & ~0u >> (32 - 8 * inside) : 0};
}

INLINE u32 mark(const Surfaces& s, int x, int y) {
    const Plane marks = s.input(0);
    return (u32)x < marks.bytes && (u32)y < marks.rows ? __ldg(marks.row<const u8>(y) + x) : 0;
}

INLINE u32 label(const Surfaces& s, int x, int y) { return 1 + y * s.input(0).bytes + x; }

// Shortens the path as it goes. Racing with that is harmless, as any ancestor will do for a parent.
INLINE u32 root(const Surfaces& s, u32 node) {
    volatile u32* parents = (volatile u32*)s.workspace;
    for (u32 parent = parents[node]; parent != node;) {
        const u32 above = parent ? parents[parent] : 0;
        if (above != parent) parents[node] = above;
        node = parent, parent = above;
    }
    return node;
}

INLINE void unite(const Surfaces& s, u32 a, u32 b) {
    while ((a = root(s, a)) != (b = root(s, b))) {
        const u32 low = min(a, b), high = max(a, b);
        a = low, b = atomicCAS((u32*)s.workspace + high, high, low);
        if (b == high) return;
    }
}

// The weak pixels of a quad, one after another.
#define FOR_WEAK(quad, x) \
    for (u32 left = quad.marks & WEAK * 0x01010101, x; x = quad.x + (__ffs(left) - 1) / 8, left; left &= left - 1)

// Each weak pixel starts under the strong ones if it touches one, and else alone.
extern "C" __global__ void seed(const Surfaces s) {
    const Quad quad = own_quad(s);
    FOR_WEAK(quad, x) {
        u32 around = 0;
#pragma unroll
        for (int tap = 0; tap < 9; tap++) around |= mark(s, x + tap % 3 - 1, quad.y + tap / 3 - 1);
        ((u32*)s.workspace)[label(s, x, quad.y)] = around & STRONG ? 0 : label(s, x, quad.y);
    }
}

// A weak pixel above touches the other three earlier neighbours, and one to the left touches the one above that.
extern "C" __global__ void join(const Surfaces s) {
    const Quad quad = own_quad(s);
    const int y = quad.y;
    FOR_WEAK(quad, x) {
        const bool up = mark(s, x, y - 1) & WEAK, before = mark(s, x - 1, y) & WEAK;
        const bool up_before = mark(s, x - 1, y - 1) & WEAK, up_after = mark(s, x + 1, y - 1) & WEAK;
        if (up || before || up_before) unite(s, label(s, x, y), label(s, up ? x : x - 1, up || !before ? y - 1 : y));
        if (up_after && !up) unite(s, label(s, x, y), label(s, x + 1, y - 1));
    }
}

extern "C" __global__ void decide(const Surfaces s) {
    const Quad quad = own_quad(s);
    const Plane output = s.output();
    if (quad.y >= output.rows) return;
    u32 edges = (quad.marks / STRONG & 0x01010101) * 255;
    FOR_WEAK(quad, x) {
        if (root(s, label(s, x, quad.y)) == 0) edges |= 255u << 8 * (x - quad.x);
    }
    if (output.pitch % 4 == 0 && quad.x + 4 <= output.bytes) {
        output.row<u32>(quad.y)[quad.x / 4] = edges;
    } else {
        for (int x = quad.x; x < min(quad.x + 4, output.bytes); x++) output.row<u8>(quad.y)[x] = edges >> 8 * (x - quad.x);
    }
}

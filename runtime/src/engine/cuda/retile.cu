// Copies planes between any two layouts. A warp moves whole GOBs: 512 bytes in a row on a block-linear side, and full
// sectors on a pitch-linear one.

typedef unsigned char u8;

struct Side {
    u8* start;
    int pitch;
    short log_gobs;  // Negative if pitch-linear.
    u8 x_shift, y_shift;  // How far bit 4 of x and bit 1 of y move, which is all that the GOB orders differ in.
    int left, top;
};

struct PlaneCopy {
    Side from, to;
    int row_bytes, rows;
    int is_aligned;  // Both sides allow 16-byte accesses.
    int unused;
};

struct Copies {
    PlaneCopy planes[4];
};

static __device__ __forceinline__ u8* address(const Side& side, int x, int y) {
    if (side.log_gobs < 0) return side.start + (long long)y * side.pitch + x;
    x += side.left, y += side.top;
    int block = (y >> (3 + side.log_gobs)) * (side.pitch >> 6) + (x >> 6);
    int gob = (block << side.log_gobs) + ((y >> 3) & ((1 << side.log_gobs) - 1));
    int moved = (x & 16) << side.x_shift | (y & 2) << side.y_shift;
    return side.start + (long long)gob * 512 + ((x & 15) | (y & 1) << 4 | moved | (y & 4) << 5 | (x & 32) << 3);
}

// A block of 128 threads moves 256 bytes by 32 rows.
extern "C" __global__ void __launch_bounds__(128) retile(const Copies copies) {
    // Indexing the argument with a variable would copy it to local memory.
    const PlaneCopy copy = blockIdx.z == 0 ? copies.planes[0] : blockIdx.z == 1 ? copies.planes[1]
                         : blockIdx.z == 2 ? copies.planes[2] : copies.planes[3];
    const int lane = threadIdx.x % 32;
    const int x = blockIdx.x * 256 + threadIdx.x / 32 * 64 + lane % 4 * 16, top = blockIdx.y * 32 + lane / 4;
    if (copy.is_aligned && x + 16 <= copy.row_bytes) {
        int4 runs[4];
#pragma unroll
        for (int i = 0; i < 4; ++i)
            if (top + 8 * i < copy.rows) runs[i] = __ldg((const int4*)address(copy.from, x, top + 8 * i));
#pragma unroll
        for (int i = 0; i < 4; ++i)
            if (top + 8 * i < copy.rows) *(int4*)address(copy.to, x, top + 8 * i) = runs[i];
        return;
    }
    for (int y = top; y < min(top + 32, copy.rows); y += 8)
        for (int column = x; column < min(x + 16, copy.row_bytes); ++column)
            *address(copy.to, column, y) = *address(copy.from, column, y);
}

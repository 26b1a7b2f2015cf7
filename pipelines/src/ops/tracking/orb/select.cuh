// A block takes a level. It shortlists the scores that the quota reaches into, and ranks those corners by counting.

const int SCORES = 256;

INLINE int inner_cells(int side) { return max((side - MARGIN) / CELL - MARGIN / CELL, 0); }

INLINE u64 order(uint2 corner) { return (u64)corner.x << 32 | corner.y * SCATTER; }

template <typename Take>
INLINE void each_corner(const Plane cells, const Level level, Take take) {
    const int across = inner_cells(level.width), down = inner_cells(level.height);
    for (int column = threadIdx.x % 64; column < across; column += 64) {
#pragma unroll 4
        for (int row = threadIdx.x / 64; row < down; row += 16) {
            const uint2 corner = __ldg(cells.row<const uint2>((level.y + MARGIN) / CELL + row) + (level.x + MARGIN) / CELL + column);
            if (corner.x != 0) take(corner, (int)__uint_as_float(corner.x));
        }
    }
    __syncthreads();
}

extern "C" __global__ void __launch_bounds__(1024) choose(const Surfaces s) {
    __shared__ int counts[SCORES], least, listed;
    const Level level = LEVEL[blockIdx.x];
    uint2* shortlist = (uint2*)s.workspace;
    for (int index = 0; index < blockIdx.x; index++) shortlist += inner_cells(LEVEL[index].width) * inner_cells(LEVEL[index].height);
    if (threadIdx.x < SCORES) counts[threadIdx.x] = 0;
    if (threadIdx.x == 0) least = listed = 0;
    __syncthreads();
    each_corner(s.input(0), level, [&](uint2, int score) { atomicAdd(counts + score, 1); });
    if (threadIdx.x < SCORES) {
        int reaching = 0;
#pragma unroll 16
        for (int score = 0; score < SCORES; score++) reaching += score >= threadIdx.x ? counts[score] : 0;
        if (reaching >= level.quota) atomicMax(&least, (int)threadIdx.x);
    }
    __syncthreads();
    each_corner(s.input(0), level, [&](uint2 corner, int score) {
        if (score >= least) shortlist[atomicAdd(&listed, 1)] = corner;
    });
    uint2* output = s.output().row<uint2>(blockIdx.x);
    for (int index = threadIdx.x; index < listed; index += blockDim.x) {
        const uint2 own = shortlist[index];
        int rank = 0;
#pragma unroll 8
        for (int other = 0; other < listed; other++) rank += order(shortlist[other]) > order(own);
        if (rank < level.quota) output[rank] = own;
    }
    for (int rank = min(listed, level.quota) + threadIdx.x; rank < s.output().bytes / 8; rank += blockDim.x) {
        output[rank] = make_uint2(0, 0);
    }
}

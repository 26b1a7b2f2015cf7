// The workspace holds the most distance, and then for each point of each list its least distance above the other's index.

#define INLINE static __device__ __forceinline__

struct Features {
    int capacity, x, y, descriptor;
};

__constant__ const Features LISTS[2] = FEATURES;
const u32 ALL = ~0u, FAR = 255;
const int WORDS = 8, BATCH = 256;

INLINE Plane list_of(const Surfaces& s, int side) { return side == 0 ? s.input(0) : s.input(1); }

INLINE int count_of(const Surfaces& s, int side) { return min((int)list_of(s, side).row<const float>(0)[0], LISTS[side].capacity); }

INLINE u32* nearest_of(const Surfaces& s, int side) { return (u32*)s.workspace + 1 + side * LISTS[0].capacity; }

// A warp takes a point, and its block shares each batch of the other list.
extern "C" __global__ void nearest(const Surfaces s) {
    __shared__ u32 batch[BATCH][WORDS + 1];
    const int side = blockIdx.y, first = blockIdx.x * blockDim.x / 32, index = first + threadIdx.x / 32, lane = threadIdx.x % 32;
    const int count = count_of(s, side), others = count_of(s, 1 - side);
    if (first >= count) return;
    u32 own[WORDS], best = FAR << 16;
    for (int word = 0; word < WORDS; word++) own[word] = list_of(s, side).row<const u32>(min(index, count - 1) + 1)[LISTS[side].descriptor + word];
    for (int start = 0; start < others; start += BATCH) {
        __syncthreads();
#pragma unroll
        for (int at = threadIdx.x; at < BATCH * WORDS; at += 256) {
            const u32* row = list_of(s, 1 - side).row<const u32>(min(start + at / WORDS, others - 1) + 1);
            batch[at / WORDS][at % WORDS] = row[LISTS[1 - side].descriptor + at % WORDS];
        }
        __syncthreads();
        for (int other = lane; other < min(BATCH, others - start); other += 32) {
            u32 distance = 0;
            for (int word = 0; word < WORDS; word++) distance += __popc(own[word] ^ batch[other][word]);
            best = min(best, distance << 16 | (start + other));
        }
    }
    for (int step = 16; step > 0; step /= 2) best = min(best, __shfl_xor_sync(ALL, best, step));
    if (lane == 0 && index < count) nearest_of(s, side)[index] = best;
}

extern "C" __global__ void __launch_bounds__(1024) pair(const Surfaces s) {
    __shared__ int counts[32];
    const int count = count_of(s, 0), lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    int total = 0;
    for (int start = 0; start < count; start += blockDim.x) {
        const int index = start + threadIdx.x;
        const u32 best = index < count ? nearest_of(s, 0)[index] : ALL, other = best & 0xffff;
        const bool is_match = best >> 16 <= *(const u32*)s.workspace && (nearest_of(s, 1)[other] & 0xffff) == index;
        const u32 matched = __ballot_sync(ALL, is_match);
        __syncthreads();
        if (lane == 0) counts[warp] = __popc(matched);
        __syncthreads();
        int row = 1 + total + __popc(matched & ~(ALL << lane));
        for (int earlier = 0; earlier < 32; earlier++) {
            row += earlier < warp ? counts[earlier] : 0;
            total += counts[earlier];
        }
        if (!is_match) continue;
        const float *own = s.input(0).row<const float>(index + 1), *from = s.input(1).row<const float>(other + 1);
        const float x = own[LISTS[0].x], y = own[LISTS[0].y];
        const float cells[8] = {x, y, x - from[LISTS[1].x], y - from[LISTS[1].y], (float)(best >> 16), (float)index, (float)other, 0.0f};
        for (int cell = 0; cell < 8; cell++) s.output().row<float>(row)[cell] = cells[cell];
    }
    for (int at = threadIdx.x; at < 8 * s.output().rows; at += blockDim.x) {
        if (at < 8 || at / 8 > total) s.output().row<float>(at / 8)[at % 8] = at == 0 ? total : 0;
    }
}
